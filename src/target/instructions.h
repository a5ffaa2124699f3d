#pragma once

#include <array>
#include <string_view>

#include "frit/dtype.h"

namespace frit {

/// An instruction that adds an [m, k] by [k, n] product to float32 or int32 accumulators. A CPU's
/// does so in each lane of a vector, and a GPU's across a warp.
struct MatrixInstruction {
  /// LLVM's intrinsic, or PTX's opcode.
  std::string_view name;
  /// The dtype of the GEMMs that it serves, and the one in which it takes their elements.
  DType operands;
  DType factors = operands;
  int m = 1;
  int n = 1;
  int k = 1;
  /// LLVM's name for the feature of the CPUs that have it.
  std::string_view cpu_feature;
  int lanes = 1;
  /// If not, an addition follows. With VNNI, LLVM makes the two into `vpdpwssd`.
  bool accumulates = true;
  /// The first GPU that has it, as in `Gpu`; 0 for none.
  int gpu_architecture = 0;
};

/// A machine uses the first row that it has for a dtype.
inline constexpr auto kMatrixInstructions = [] {
  using enum DType;
  const auto dot = [](std::string_view name, DType dtype, int k, std::string_view feature,
                      int lanes) {
    return MatrixInstruction{
        .name = name, .operands = dtype, .k = k, .cpu_feature = feature, .lanes = lanes};
  };
  // x86's instructions for bytes take one operand as unsigned, and some saturate.
  const auto widened = [](std::string_view name, std::string_view feature, int lanes) {
    return MatrixInstruction{.name = name,
                             .operands = Int8,
                             .factors = Int16,
                             .k = 2,
                             .cpu_feature = feature,
                             .lanes = lanes,
                             .accumulates = false};
  };
  const auto mma = [](std::string_view name, DType dtype, int k, int architecture) {
    return MatrixInstruction{
        .name = name, .operands = dtype, .m = 16, .n = 8, .k = k, .gpu_architecture = architecture};
  };
  return std::array{
      dot("llvm.x86.avx512bf16.dpbf16ps.512", BFloat16, 2, "avx512bf16", 16),
      dot("llvm.x86.avx512bf16.dpbf16ps.256", BFloat16, 2, "avx512bf16", 8),
      dot("llvm.x86.avx512bf16.dpbf16ps.128", BFloat16, 2, "avx512bf16", 4),
      widened("llvm.x86.avx512.pmaddw.d.512", "avx512bw", 16),
      widened("llvm.x86.avx2.pmadd.wd", "avx2", 8),
      widened("llvm.x86.sse2.pmadd.wd", "sse2", 4),
      dot("llvm.aarch64.neon.sdot.v4i32.v16i8", Int8, 4, "dotprod", 4),
      mma("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32", BFloat16, 16, 80),
      mma("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", Float16, 16, 80),
      mma("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32", Float16, 8, 75),
  };
}();

/// Null if the tensor cores of that architecture do not take the dtype.
constexpr const MatrixInstruction* tensor_core_instruction(int architecture, DType operands) {
  for (const MatrixInstruction& row : kMatrixInstructions) {
    if (row.operands == operands && row.gpu_architecture != 0 &&
        row.gpu_architecture <= architecture)
      return &row;
  }
  return nullptr;
}

}  // namespace frit
