#include "runtime/fixed_memory.h"

#include <algorithm>

#include "support/fail.h"

namespace frit::runtime {

FixedMemory::~FixedMemory() {
  for (const Block& block : blocks_) device_.free(block.memory, block.bytes, stream_);
}

void* FixedMemory::allocate_temporary(size_t bytes) {
  const auto fitting = std::ranges::lower_bound(blocks_, bytes, {}, &Block::bytes);
  auto found = std::ranges::find(fitting, blocks_.end(), false, &Block::is_taken);
  if (found == blocks_.end()) {
    found = blocks_.insert(fitting, {device_.allocate(bytes, stream_), bytes, false});
  }
  found->is_taken = true;
  return found->memory;
}

void FixedMemory::free_temporary(void* memory) noexcept {
  std::ranges::find(blocks_, memory, &Block::memory)->is_taken = false;
}

void* FixedMemory::allocate(const Layout& /*layout*/) { unreachable(); }

}  // namespace frit::runtime
