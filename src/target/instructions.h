#pragma once

#include <array>
#include <string_view>

#include "frit/dtype.h"

namespace frit {

/// An instruction that adds an [m, k] by [k, n] product to float32 accumulators. A CPU's does so in
/// each lane of a vector, and a GPU's across a warp.
struct MatrixInstruction {
  /// LLVM's intrinsic, or PTX's opcode.
  std::string_view name;
  DType operands;
  int m, n, k;
  /// LLVM's name for the feature of the CPUs that have it.
  std::string_view cpu_feature;
  /// The first GPU that has it, as in `Gpu`; 0 for none.
  int gpu_architecture = 0;
};

/// A machine uses the first row that it has for a dtype.
inline constexpr auto kMatrixInstructions = std::to_array<MatrixInstruction>({
    {"llvm.x86.avx512bf16.dpbf16ps", DType::BFloat16, 1, 1, 2, "avx512bf16"},
    {"mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32", DType::BFloat16, 16, 8, 16, "", 80},
    {"mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", DType::Float16, 16, 8, 16, "", 80},
    {"mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32", DType::Float16, 16, 8, 8, "", 75},
});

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
