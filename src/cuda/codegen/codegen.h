#pragma once

#include <string>
#include <vector>

#include "kernel/ir/ir.h"
#include "target/target.h"

namespace frit::cuda {

/// One `extern "C" __global__` function, and what a launch passes to it, in this order:
///   - the `slots` that it uses, each as a parameter of its own type; or, if it `reads_table`, the
///     address of device memory that holds them as 64-bit words;
///   - the address of the launch's scratch memory, if it `uses_scratch`;
///   - the address of its GPU's `FailureRecord`, if it `may_fail`.
///
/// Blocks and threads are numbered along x. A launch of more than 2^31 - 1 blocks wraps them into
/// rows along y, and then has some to spare, which the kernel ignores. Shared memory is dynamic.
struct Entry {
  std::string name;
  int threads = 0;
  std::vector<int> slots;
  bool reads_table = false;
  bool uses_scratch = false;
  bool may_fail = false;
};

struct Source {
  /// CUDA C++ that includes no header.
  std::string text;
  /// One for each of the kernel's nests.
  std::vector<Entry> entries;
};

Source generate(const kernel::Kernel& kernel, const Gpu& gpu);

}  // namespace frit::cuda
