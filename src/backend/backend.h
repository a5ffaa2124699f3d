#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "frit/report.h"
#include "kernel/ir/ir.h"
#include "runtime/kernel.h"
#include "target/target.h"

// All that the compiler knows of the CPU's back end and of CUDA's.

namespace frit::backend {

/// A kernel's machine code. Any thread may use it.
class Code {
 public:
  explicit Code(std::string source) : source_(std::move(source)) {}
  virtual ~Code() = default;

  const std::string& source() const { return source_; }

  /// Null if no device of this process could run it.
  virtual const runtime::Kernel* kernel() const = 0;

  /// Fills in what a report says of the machine code, and of how it is launched.
  virtual void describe(const runtime::Launch& launch, KernelReport& report) const = 0;

 private:
  std::string source_;
};

/// What code is wanted for first. Either way it serves for both.
enum class Purpose : uint8_t { Run, Report };

/// Gives the bytes that `make` gives, which may be from an earlier process. The key has all that
/// they depend on, but for Frit itself.
using Remember =
    std::function<std::string(std::string_view key, const std::function<std::string()>& make)>;

/// A kernel as text, which is quick to write and tells whether it has been compiled before.
struct Source {
  std::string text;
  /// The slow part, given the text. A back end may name functions after the kernel's `label`, which
  /// is not in the text, so that it does not keep equal kernels apart.
  std::function<std::shared_ptr<const Code>(std::string text, std::string_view label,
                                            Purpose purpose, const Remember& remember)>
      compile;
};

/// The kernel for a `graph::Sort` of dense rows, which is written by hand.
struct Sorter {
  /// The integers of its launch, in order.
  struct Sizes {
    int64_t rows = 0;
    int64_t length = 0;
    int64_t count = 0;

    static Sizes of(const runtime::Launch& launch) {
      return {launch.integers.at(0), launch.integers.at(1), launch.integers.at(2)};
    }
  };

  DType dtype = DType::Float32;
  bool is_descending = false;
};

/// Makes code for one kind of machine. There is one of each, for as long as the process lives.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual const Target& target() const = 0;

  /// `kernel` was lowered for that target.
  virtual Source generate(const kernel::Kernel& kernel) const = 0;
  virtual Source generate(const Sorter& sorter) const = 0;

  /// All that its target and its sources depend on, but for Frit itself. Empty if it cannot restore
  /// a source.
  virtual std::string fingerprint() const { return {}; }
  /// What `generate` gave in an earlier process, for a kernel of so many nests.
  virtual Source restore(std::string_view /*text*/, size_t /*nest_count*/) const { return {}; }
};

}  // namespace frit::backend
