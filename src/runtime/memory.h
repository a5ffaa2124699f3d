#pragma once

#include <cstddef>
#include <memory>

namespace frit::runtime {

struct ReturnToPool {
  /// As many as were asked for.
  size_t bytes = 0;
  void operator()(std::byte* memory) const noexcept;
};

using Memory = std::unique_ptr<std::byte, ReturnToPool>;

/// Uninitialised memory on a cache-line boundary. Fresh pages cost more than the kernel that fills
/// them, so large blocks are kept for reuse when they are freed, up to a bound.
Memory allocate(size_t bytes);

/// See `release_memory`.
size_t release_pool();

/// Asks the system to back a large buffer with huge pages. Does nothing for a small one.
void prefer_huge_pages(void* data, size_t bytes);

}  // namespace frit::runtime
