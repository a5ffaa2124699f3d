#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "graph/op.h"
#include "support/literal.h"

// What each back end's elementwise operators are tried on.

namespace frit {

using Column = std::vector<Literal>;

/// Those that a kernel or a literal can have: all but the complex ones.
inline constexpr auto kRealDTypes = [] {
  std::array<DType, kAllDTypes.size() - std::ranges::count_if(kAllDTypes, is_complex)> real{};
  std::ranges::remove_copy_if(kAllDTypes, real.begin(), is_complex);
  return real;
}();

/// One operator at one set of dtypes and one vector width.
struct Operation {
  graph::Op op;
  DType result;
  std::vector<DType> operands;
  int lanes;
};

/// "add(int8, int8) -> int8 x 16"
std::string to_string(const Operation& operation);

/// The operator on operands of `dtype`, with each dtype of result that it has.
std::vector<Operation> every_typing(const graph::OpInfo& info, DType dtype, int lanes);

/// Keeps as many low bits as the dtype has.
Literal from_bits(uint64_t bits, DType dtype);

/// The edges of every dtype's range and of every rounding rule, and some random bits.
Column awkward_values(DType dtype);

/// Every combination of awkward operands on which the operation is defined.
std::vector<Column> awkward_operands(const Operation& operation);

Column every_half(DType half);
/// The floats at and beside the ties between neighbouring halves.
Column floats_around_ties(DType half);

/// Fails at the first result that is over `ulps` from what is expected. Any NaN is as good as
/// another.
void expect_results(const Operation& operation, const std::vector<Column>& operands,
                    const Column& results, const Column& expected, int ulps = 0);

}  // namespace frit
