#pragma once

#include <cstddef>
#include <vector>

#include "frit/array.h"
#include "runtime/device.h"

namespace frit::runtime {

/// Temporaries whose addresses stay valid for as long as it lives. One that is freed is handed out
/// again, so the work that uses them must run in the order in which they were asked for.
class FixedMemory final : public OutputAllocator {
 public:
  /// It allocates and frees in the order of `stream`.
  FixedMemory(Device& device, Stream stream) : device_(device), stream_(stream) {}
  ~FixedMemory() override;
  FixedMemory(const FixedMemory&) = delete;
  FixedMemory& operator=(const FixedMemory&) = delete;

  void* allocate_temporary(size_t bytes) override;
  void free_temporary(void* memory) noexcept override;

 private:
  struct Block {
    std::byte* memory;
    size_t bytes;
    bool is_taken;
  };

  void* allocate(const Layout& layout) override;

  Device& device_;
  Stream stream_;
  /// Smallest first.
  std::vector<Block> blocks_;
};

}  // namespace frit::runtime
