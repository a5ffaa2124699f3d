#include "cuda/instructions/cooperation.h"

#include <array>

#include "cuda/instructions/convert.h"
#include "cuda/instructions/elementwise.h"
#include "support/fail.h"
#include "target/target.h"

namespace frit::cuda {
namespace {

using graph::Op;

constexpr std::string_view kTeamMask = R"(
// The lanes of the warp that are in this thread's aligned run of `size`.
unsigned team_mask(int size) { return ((1u << size) - 1) << (threadIdx.x & (32 - size)); })";

constexpr std::string_view kSwapLoop = R"(
void {0}({1}* p, $T x) {{
  {2}* const word = ({2}*)p;
  for ({2} seen = *(volatile {2}*)word;;) {{
    const $T old = {3};
    const {2} expected = seen, desired = {4};
    if (desired == expected || (seen = atomicCAS(word, expected, desired)) == expected) return;
  }}
}})";

constexpr std::string_view kByteSwapLoop = R"(
// No atomic is a byte wide, so this swaps the aligned word around it.
void {0}({1}* p, $T x) {{
  const int place = (unsigned long long)p % 4, shift = 8 * place;
  unsigned* const word = (unsigned*)(p - place);
  for (unsigned seen = *(volatile unsigned*)word;;) {{
    const $T old = ({1})(seen >> shift);
    const unsigned char byte = {2};
    const unsigned expected = seen, desired = (seen & ~(0xffu << shift)) | (unsigned)byte << shift;
    if (desired == expected || (seen = atomicCAS(word, expected, desired)) == expected) return;
  }}
}})";

// A subnormal is under half a unit in the last place of such an `x`, and a sum that cancels is a
// multiple of 2^-124.
constexpr std::string_view kFloatAdd = R"(
// atomicAdd flushes subnormals, which cannot change a sum unless `x` is tiny.
void atomic_add(float* p, float x) {
  if (fabsf(x) < 0x1p-100f) {
    swap_add_float32(p, x);
  } else {
    atomicAdd(p, x);
  }
})";

constexpr std::string_view kProduct = R"ptx(
void mma_{0}(float* c, const int* a, const int* b) {{
  asm volatile("{1} "
      "{{%0, %1, %2, %3}}, {{%4, %5, %6, %7}}, {{%8, %9}}, {{%0, %1, %2, %3}};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}})ptx";

constexpr std::string_view kProductInHalves = R"ptx(
// Turing's instruction has a K of 8.
void mma_{0}(float* c, const int* a, const int* b) {{
  #pragma unroll
  for (int k = 0; k < 2; ++k) {{
    asm volatile("{1} "
        "{{%0, %1, %2, %3}}, {{%4, %5}}, {{%6}}, {{%0, %1, %2, %3}};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[2 * k]), "r"(a[2 * k + 1]), "r"(b[k]));
  }}
}})ptx";

Expression team_mask(Prelude& prelude, int team) {
  if (team == kWarpThreads) return {"0xffffffff"};
  return call(prelude.define(kTeamMask), {{std::to_string(team)}});
}

std::string define_swap_loop(Prelude& prelude, Op combiner, DType dtype) {
  const std::string name = strformat("swap_{}_{}", combiner, dtype);
  const Expression combined = write_combination(prelude, combiner, dtype, {"old"}, {"x"});
  if (size_of(dtype) == 1) {
    return prelude.define(strformat(kByteSwapLoop, name, element_name(dtype), combined), dtype);
  }
  const bool is_short = size_of(dtype) == 2;
  const DType bits = is_short ? dtype : size_of(dtype) == 4 ? DType::Int32 : DType::Int64;
  return prelude.define(
      strformat(kSwapLoop, name, element_name(dtype),
                is_short ? "unsigned short" : unsigned_name(dtype),
                write_bitcast({"seen"}, bits, dtype), write_bitcast(combined, dtype, bits)),
      dtype);
}

/// CUDA's function, if it has one that is exact; else empty.
std::string_view native_atomic(Op combiner, DType dtype) {
  if (dtype == DType::Float64 && combiner == Op::Add) return "atomicAdd";
  if (dtype != DType::Int32 && dtype != DType::Int64) return "";
  switch (combiner) {
    case Op::Add: return "atomicAdd";
    case Op::Min: return "atomicMin";
    case Op::Max: return "atomicMax";
    case Op::And: return "atomicAnd";
    case Op::Or: return "atomicOr";
    default: return "";
  }
}

}  // namespace

Expression write_exchange(Prelude& prelude, const kernel::Exchange& exchange, DType dtype,
                          const Expression& value) {
  constexpr std::array kFunctions = {"__shfl_xor_sync", "__shfl_up_sync", "__shfl_sync"};
  std::vector<Expression> arguments = {
      team_mask(prelude, exchange.team), value, {std::to_string(exchange.distance)}};
  if (exchange.team != kWarpThreads) arguments.push_back({std::to_string(exchange.team)});
  const Expression result = call(kFunctions[static_cast<size_t>(exchange.partner)], arguments);
  return size_of(dtype) < 4 ? c_cast(type_name(dtype), result) : result;
}

Expression write_barrier(Prelude& prelude, const kernel::Barrier& barrier) {
  if (barrier.team > kWarpThreads) return call("__syncthreads", {});
  if (barrier.team == kWarpThreads) return call("__syncwarp", {});
  return call("__syncwarp", {team_mask(prelude, barrier.team)});
}

Expression write_atomic(Prelude& prelude, Op combiner, DType dtype, const Expression& pointer,
                        const Expression& value) {
  if (const std::string_view native = native_atomic(combiner, dtype); !native.empty()) {
    const bool is_unsigned_only =
        dtype == DType::Int64 && combiner != Op::Min && combiner != Op::Max;
    return call(native,
                {is_unsigned_only ? c_cast("unsigned long long*", pointer) : pointer, value});
  }
  std::string function = define_swap_loop(prelude, combiner, dtype);
  if (dtype == DType::Float32 && combiner == Op::Add) function = prelude.define(kFloatAdd);
  return call(function, {pointer, value});
}

std::string define_matrix_product(Prelude& prelude, DType dtype) {
  const MatrixInstruction* mma = tensor_core_instruction(prelude.architecture(), dtype);
  ensure(mma != nullptr, "the GPU's tensor cores take the dtype");
  return prelude.define(mma->k == 16 ? strformat(kProduct, dtype, mma->name)
                                     : strformat(kProductInHalves, dtype, mma->name));
}

}  // namespace frit::cuda
