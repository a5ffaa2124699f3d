#pragma once

#include <cstdint>
#include <vector>

#include "elementwise_cases.h"
#include "frit/array.h"
#include "kernel/ir/ir.h"

namespace frit::cuda {

Array array_of(const Column& column);
Column column_of(const Array& array);

/// The numbers `first`, `first + 1`, ... as a dtype has them.
Column counting(int count, DType dtype = DType::Float32, int64_t first = 0);

struct HandLaunch {
  std::vector<Column> inputs;
  /// What they hold beforehand.
  std::vector<Column> outputs;
  std::vector<int64_t> integers;
  /// The code is for this architecture, or for the GPU's if that is older.
  int architecture = 90;
};

/// The GPU of FRIT_CUDA_DRIVER, if that is set; else a real one; else the emulator's.
frit::Device first_gpu();

/// Runs a kernel on the first GPU, gives its outputs, and raises its failure if it has one.
std::vector<Column> run(const kernel::Kernel& kernel, const HandLaunch& launch);

}  // namespace frit::cuda
