#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "cpu/host/jit.h"
#include "elementwise_cases.h"
#include "support/literal.h"

namespace frit::cpu {

/// A module whose function `run` applies the operation to arrays.
std::string write_module(const Operation& operation, const Machine& machine);

/// An operation, compiled and loaded.
class ElementwiseKernel {
 public:
  ElementwiseKernel(const Operation& operation, const Machine& machine);

  /// `count` is a positive multiple of the lanes. Bools are bytes.
  void run(void* result, std::span<const void* const> operands, int64_t count) const;

  /// Takes a column of any length for each operand.
  std::vector<Literal> run(const std::vector<std::vector<Literal>>& columns) const;

 private:
  Operation operation_;
  LoadedObject object_;
};

/// The names of this machine and of the older ones whose code it can run.
std::vector<std::string> runnable_machines();

}  // namespace frit::cpu
