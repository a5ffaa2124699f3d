#pragma once

#include <set>
#include <string>
#include <string_view>

#include "frit/dtype.h"

namespace frit::cuda {

/// What comes before the kernels: the declarations that they use, once each, and no others.
class Prelude {
 public:
  explicit Prelude(int architecture) : architecture_(architecture) {}

  int architecture() const { return architecture_; }
  /// From Ampere on, a GPU rounds to bfloat16, rounds pairs, and has a minimum that keeps NaN.
  bool is_ampere_or_later() const { return architecture_ >= 80; }

  void declare(std::string_view declaration);
  /// Declares the name of a half.
  void declare(DType dtype);

  /// Adds an inline device function, after any comment that it starts with, and gives its name. In
  /// it, `$T` is the dtype's type, `$U` the unsigned type for its arithmetic, and `$N` its bits.
  std::string define(std::string_view function, DType dtype = DType::Int32);

  const std::string& text() const { return text_; }

 private:
  int architecture_;
  std::set<std::string, std::less<>> declared_;
  std::string text_;
};

}  // namespace frit::cuda
