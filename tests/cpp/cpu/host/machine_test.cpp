#include "cpu/host/machine.h"

#include <gmock/gmock.h>

#include "frit/error.h"

namespace frit::cpu {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Machine, DescribesEachVectorUnit) {
  const struct {
    const char* name;
    int vector_bytes;
    int narrowest_masked_bytes;
    bool is_x86;
    bool has_fma;
  } rows[] = {
      {"x86-64", 16, 0, true, false},        {"x86-64-v3", 32, 4, true, true},
      {"skylake-avx512", 64, 1, true, true}, {"aarch64", 16, 0, false, true},
      {"neoverse-n1", 16, 0, false, true},
  };
  for (const auto& row : rows) {
    SCOPED_TRACE(row.name);
    const Machine& machine = find_machine(row.name);
    EXPECT_EQ(machine.target.name, std::string("cpu:") + row.name);
    EXPECT_EQ(machine.target.vector_bytes, row.vector_bytes);
    EXPECT_EQ(machine.target.narrowest_masked_bytes, row.narrowest_masked_bytes);
    EXPECT_EQ(machine.target.has_streaming_stores, row.is_x86);
    EXPECT_EQ(machine.is_x86, row.is_x86);
    EXPECT_EQ(machine.has_fma, row.has_fma);
  }
}

TEST(Machine, RunsItsOwnFamilysBaselineAndNotTheOthers) {
  const Machine& host = find_machine("");
  EXPECT_TRUE(host.is_runnable);
  EXPECT_EQ(find_machine("x86-64").is_runnable, host.is_x86);
  EXPECT_EQ(find_machine("aarch64").is_runnable, !host.is_x86);
}

TEST(Machine, OneThatIsLikeAnotherHasItsTargetAndTheHostsInstructions) {
  const Machine& machine = find_machine("like-znver5");
  EXPECT_TRUE(machine.is_runnable);
  EXPECT_EQ(machine.cpu, find_machine("").cpu);
  EXPECT_EQ(machine.target.vector_bytes, 64);
  EXPECT_EQ(machine.target.vector_registers, 32);
  EXPECT_NE(machine.target.dot_product(DType::BFloat16), nullptr);
}

TEST(Machine, UnknownAnd32BitNamesAreErrors) {
  EXPECT_THAT([] { find_machine("zen9"); }, ThrowsMessage<Error>(HasSubstr("unknown CPU 'zen9'")));
  EXPECT_THAT([] { find_machine("i386"); }, ThrowsMessage<Error>(HasSubstr("64-bit")));
}

}  // namespace
}  // namespace frit::cpu
