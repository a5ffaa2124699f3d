#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "target/target.h"

namespace frit::cpu {

/// A CPU that code can be generated for.
struct Machine {
  Target target;

  // What LLVM calls it.
  std::string triple;
  std::string cpu;
  std::string features;

  bool is_x86 = false;
  bool has_fma = false;
  /// At most one of these.
  bool has_avx2 = false;
  bool has_avx512 = false;
  /// The instructions that this CPU has. With "like-NAME", `target` may name others.
  std::vector<const MatrixInstruction*> dot_products;
  bool converts_float16 = false;
  /// Whether an instruction narrows to bfloat16 and keeps subnormals, as x86's does not.
  bool converts_bfloat16 = false;
  /// Whether this process can run its code.
  bool is_runnable = false;
};

/// The CPU that LLVM calls `name`, such as "x86-64-v3" or "neoverse-n1". "aarch64" is the baseline
/// of that family, and an empty name is this machine. "like-NAME" is this machine with the `Target`
/// of another, whose schedules it then runs with its own instructions. An unknown name is an error.
const Machine& find_machine(std::string_view name);

}  // namespace frit::cpu
