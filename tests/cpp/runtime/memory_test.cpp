#include "runtime/memory.h"

#include <gtest/gtest.h>

#include <cstddef>

#include "frit/array.h"

namespace frit::runtime {
namespace {

TEST(MemoryPool, KeepsAFreedBlockUntilItIsReleased) {
  constexpr size_t kBytes = size_t{1} << 20;
  release_memory();
  const std::byte* block = allocate(kBytes).get();
  EXPECT_EQ(allocate(kBytes).get(), block);
  EXPECT_EQ(release_memory(), kBytes);
  EXPECT_EQ(release_memory(), 0);
}

}  // namespace
}  // namespace frit::runtime
