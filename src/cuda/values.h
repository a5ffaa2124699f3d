#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "cuda/expression.h"
#include "cuda/lines.h"
#include "cuda/placement.h"
#include "kernel/ir.h"

namespace frit::cuda {

/// The body of one function so far, and how it spells each value. A vector is an array that only
/// unrolled loops index.
class Values {
 public:
  Values(const kernel::Kernel& kernel, const Placements& placements)
      : kernel_(kernel), placements_(placements), spellings_(kernel.instructions.size()) {}

  Lines& lines() { return lines_; }
  kernel::Type type(kernel::Id id) const { return kernel_.instructions[id].type; }

  /// Numbered in order of appearance, so that equal programs read the same.
  std::string new_name(std::string_view stem = "v");

  /// A scalar, or lane `k` of a vector.
  Expression lane(kernel::Id id, const Expression& k = {"k"}) const;
  /// Whether `lane` is the same for every `k`.
  bool is_uniform(kernel::Id id) const { return spellings_[id].kind == Spelling::Kind::Scalar; }
  /// All the lanes of a vector, which are first copied if no array holds them.
  Expression array(kernel::Id id);

  /// These give a value its spelling, and write nothing.
  void set(kernel::Id id, Expression expression);
  void set_same(kernel::Id id, kernel::Id other) { spellings_[id] = spellings_[other]; }
  void set_lane_numbers(kernel::Id id) { spellings_[id] = {Spelling::Kind::LaneNumbers}; }

  /// Declares the array that the caller will fill with a vector.
  Expression declare_array(kernel::Id id, std::string_view stem = "v");
  /// Declares it with its lanes.
  void define_array(kernel::Id id, const std::vector<Expression>& lanes);
  /// Computes a scalar, or the current lane of a vector, as its placement says.
  void define(kernel::Id id, const Expression& expression);

  /// Starts a loop over lanes, which gathers statements until `end_lanes`.
  void begin_lanes(int lanes) { loop_lanes_ = lanes; }
  void statement(std::string text);
  void end_lanes();

 private:
  struct Spelling {
    enum class Kind : uint8_t { Scalar, Lane, Array, LaneNumbers };
    Kind kind = Kind::Scalar;
    Expression expression;
  };

  std::string array_declaration(kernel::Id id, std::string_view name) const;

  const kernel::Kernel& kernel_;
  const Placements& placements_;
  std::vector<Spelling> spellings_;
  std::map<std::string, int, std::less<>> names_used_;
  Lines lines_{1};
  int loop_lanes_ = 1;
  std::vector<std::string> loop_body_;
};

}  // namespace frit::cuda
