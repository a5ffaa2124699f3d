#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace frit::fuzz {

/// Memory between two pages that fault on any access. All of it starts as `kFill`.
class GuardedBuffer {
 public:
  static constexpr std::byte kFill{0xa5};

  enum class Side : uint8_t { Start, End };

  /// The buffer lies `gap` bytes from the guard page at its `side`.
  GuardedBuffer(size_t bytes, Side side, size_t gap = 0);

  std::span<std::byte> bytes() const { return bytes_; }

  /// From now on a write faults.
  void make_read_only() const;

  /// Whether all that lies between the buffer and its guard pages is still `kFill`.
  bool margins_are_intact() const;

 private:
  struct Unmap {
    size_t length;
    void operator()(std::byte* mapping) const;
  };

  std::unique_ptr<std::byte, Unmap> mapping_;
  /// Everything between the guard pages.
  std::span<std::byte> pages_;
  std::span<std::byte> bytes_;
};

}  // namespace frit::fuzz
