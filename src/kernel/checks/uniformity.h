#pragma once

#include <vector>

#include "kernel/ir/ir.h"

namespace frit::kernel {

/// Finds which values of a nest are the same in all the threads of a team, by following how many of
/// each value's low bits may differ. In teams of 8:
///
///   thread                        3 bits
///   block * 256 + thread          3 bits, as nothing carries out of them
///   (block * 256 + thread) / 8    none
class Uniformity {
 public:
  Uniformity(const Kernel& kernel, const Nest& nest, int team);

  bool is_uniform(Id value) const { return bits_[value].differing == 0; }
  /// Whether the whole team takes a branch or not, or makes as many trips of a loop.
  bool stays_together(Id branch_or_loop) const;

 private:
  /// Counts of low bits.
  struct Bits {
    int differing = 0;
    int zero = 0;
  };

  static Bits add(Bits a, Bits b);
  static bool cannot_tell_apart(Bits bound, Bits value);
  static Bits divide(Bits dividend, int64_t divisor);
  Bits follow(Id id) const;
  Bits follow(Id id, const Apply& apply) const;
  Bits mix_operands(Id id) const;

  const Kernel& kernel_;
  int team_;
  std::vector<Bits> bits_;
};

}  // namespace frit::kernel
