#include "runtime/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <mutex>

#include "support/fail.h"
#include "target/target.h"

namespace frit::runtime {
namespace {

constexpr size_t kHugePageBytes = size_t{2} << 20;
/// Below this, malloc recycles memory well enough.
constexpr size_t kSmallestPooled = size_t{128} << 10;
constexpr size_t kPoolBytes = size_t{512} << 20;
constexpr size_t kPoolBlocks = 64;

size_t round_up(size_t value, size_t unit) { return (value + unit - 1) / unit * unit; }

size_t alignment_for(size_t bytes) {
  return bytes >= 2 * kHugePageBytes ? kHugePageBytes : kCacheLineBytes;
}

size_t block_for(size_t bytes) {
  return round_up(std::max<size_t>(bytes, 1), alignment_for(bytes));
}

/// Freed blocks, oldest first. It is only ever tried, never waited for: malloc is the fallback,
/// and a child that was forked while another thread held the lock still runs.
class Pool {
 public:
  std::byte* take(size_t bytes) {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return nullptr;
    const auto found = std::ranges::find(blocks_, bytes, &Block::bytes);
    if (found == blocks_.end()) return nullptr;
    std::byte* memory = found->memory;
    held_ -= bytes;
    blocks_.erase(found);
    return memory;
  }

  bool keep(std::byte* memory, size_t bytes) {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock || bytes > kPoolBytes) return false;
    while (held_ + bytes > kPoolBytes || blocks_.size() == kPoolBlocks) free_oldest();
    blocks_.push_back({memory, bytes});
    held_ += bytes;
    return true;
  }

  size_t release() {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return 0;
    const size_t bytes = held_;
    while (!blocks_.empty()) free_oldest();
    return bytes;
  }

 private:
  struct Block {
    std::byte* memory;
    size_t bytes;
  };

  void free_oldest() {
    held_ -= blocks_.front().bytes;
    std::free(blocks_.front().memory);
    blocks_.pop_front();
  }

  std::mutex mutex_;
  std::deque<Block> blocks_;
  size_t held_ = 0;
};

Pool& pool() {
  // Never destroyed: an interpreter frees its arrays after static destructors have run.
  static Pool& instance = *new Pool;
  return instance;
}

}  // namespace

void ReturnToPool::operator()(std::byte* memory) const noexcept {
  if (bytes < kSmallestPooled || !pool().keep(memory, block_for(bytes))) std::free(memory);
}

Memory allocate(size_t bytes) {
  const size_t rounded = block_for(bytes);
  std::byte* memory = bytes >= kSmallestPooled ? pool().take(rounded) : nullptr;
  if (memory == nullptr) {
    const auto fresh = [&] {
      return static_cast<std::byte*>(std::aligned_alloc(alignment_for(bytes), rounded));
    };
    memory = fresh();
    if (memory == nullptr && release_pool() > 0) memory = fresh();
    if (memory == nullptr) fail("out of memory: cannot allocate {} bytes", bytes);
    prefer_huge_pages(memory, rounded);
  }
  return {memory, ReturnToPool{bytes}};
}

size_t release_pool() { return pool().release(); }

void prefer_huge_pages(void* data, size_t bytes) {
  if (bytes < 2 * kHugePageBytes) return;
  const auto address = reinterpret_cast<uintptr_t>(data);
  const size_t skipped = round_up(address, kHugePageBytes) - address;
  const size_t whole = (bytes - skipped) / kHugePageBytes * kHugePageBytes;
  // Only advice: a system without huge pages refuses it, and nothing is lost.
  madvise(static_cast<std::byte*>(data) + skipped, whole, MADV_HUGEPAGE);
}

}  // namespace frit::runtime
