#include "cpu/codegen/lanes.h"

#include <array>
#include <numeric>
#include <set>
#include <vector>

#include "cpu/codegen/elementwise.h"
#include "cpu/codegen/operators.h"
#include "support/text.h"

namespace frit::cpu {
namespace {

Value half_of(const Value& vector, int which) {
  const int lanes = vector.type.lanes / 2;
  if (lanes > 1) {
    return shuffle(vector, vector, lanes, [&](int lane) { return which * lanes + lane; });
  }
  return vector.writer->define({vector.type.dtype},
                               strformat("extractelement {}, i64 {}", vector, which));
}

}  // namespace

Value lane_numbers(Writer& writer, Type type) {
  std::vector<int> numbers(type.lanes);
  std::iota(numbers.begin(), numbers.end(), 0);
  const auto spell = [&](int number) { return strformat("{} {}", Type{type.dtype}, number); };
  return {&writer, type, "<" + join(numbers, ", ", spell) + ">"};
}

Value write_splat(const Value& scalar, int lanes) {
  if (scalar.type.lanes == lanes) return scalar;
  const Type type{scalar.type.dtype, lanes};
  const Value first =
      scalar.writer->define(type, strformat("insertelement {} poison, {}, i64 0", type, scalar));
  return scalar.writer->define(
      type,
      strformat("shufflevector {}, {} poison, <{} x i32> zeroinitializer", first, type, lanes));
}

// Folds in one source at a time, since machines shuffle two registers at once.
Value write_shuffle(std::span<const Value> sources, std::span<const int> picks) {
  const auto lanes = static_cast<int>(picks.size());
  std::set<int> used;
  for (const int pick : picks) used.insert(pick / lanes);
  const int first = *used.begin();
  if (used.size() > 1) used.erase(first);

  Value result = sources[first];
  std::vector<int> places(lanes, -1);
  for (int lane = 0; lane < lanes; ++lane) {
    if (picks[lane] / lanes == first) places[lane] = picks[lane] % lanes;
  }
  for (const int source : used) {
    for (int lane = 0; lane < lanes; ++lane) {
      if (picks[lane] / lanes == source) places[lane] = lanes + picks[lane] % lanes;
    }
    result = shuffle(result, sources[source], lanes, [&](int lane) { return places[lane]; });
    for (int lane = 0; lane < lanes; ++lane) places[lane] = places[lane] < 0 ? -1 : lane;
  }
  return result;
}

Value combine_lanes(graph::Op combiner, Value value) {
  const Type scalar{value.type.dtype};
  if (scalar.dtype == DType::Bool && value.type.lanes > 1) {
    const std::string name = strformat("llvm.vector.reduce.{}.{}", combiner, mangled(value.type));
    return value.writer->call(scalar, name, {value});
  }
  while (value.type.lanes > 1) {
    const std::array halves = {half_of(value, 0), half_of(value, 1)};
    value = write_elementwise(combiner, scalar.dtype, halves);
  }
  return value;
}

}  // namespace frit::cpu
