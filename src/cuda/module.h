#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "cuda/codegen/codegen.h"
#include "cuda/driver/device.h"
#include "runtime/kernel.h"

namespace frit::cuda {

/// Blocks along x and y, laid out as `Entry` says.
struct Blocks {
  unsigned x = 1;
  unsigned y = 1;

  /// Raises an error if no grid has as many as `count`, which is positive.
  static Blocks holding(int64_t count);
};

/// A kernel's functions, loaded on one GPU. Any thread may launch them.
class Module {
 public:
  /// `image` is a cubin or PTX.
  Module(Device& device, const std::string& image, std::span<const Entry> entries);

  const Device& device() const { return *handle_.get_deleter().device; }

  /// Keeps it loaded until the work on `stream` is done. Only one thread may call this at a time.
  void add_user(Stream stream) { handle_.get_deleter().users.insert(stream); }

  /// `parameters` has the address of each argument.
  void launch(size_t entry, const runtime::Grid& grid, void** parameters, Stream stream) const;

 private:
  struct Retire {
    Device* device;
    std::set<Stream> users;
    void operator()(Handle module) noexcept { device->retire(module, std::move(users)); }
  };

  struct Function {
    Handle handle = nullptr;
    int threads = 0;
    mutable std::atomic<bool> may_use_all_shared = false;
  };

  std::unique_ptr<void, Retire> handle_;
  std::vector<Function> functions_;
};

}  // namespace frit::cuda
