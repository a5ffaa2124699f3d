#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "cuda/codegen/placement.h"
#include "cuda/instructions/expression.h"
#include "cuda/instructions/lines.h"
#include "kernel/ir/ir.h"

namespace frit::cuda {

/// The body of one function so far, and how it spells each value. A vector is an array that only
/// unrolled loops index.
class Values {
 public:
  Values(const kernel::Kernel& kernel, const Placements& placements)
      : kernel_(kernel), placements_(placements), spellings_(kernel.instructions.size()) {}

  /// For what goes after the statements so far, and outside any loop over lanes.
  Lines& lines();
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

  /// Says for how many lanes the next statements are. A run of them for as many shares a loop.
  void set_lanes(int lanes) { next_lanes_ = lanes; }
  void statement(std::string text);
  /// Declares a variable ahead of the loop that the next statement is in.
  void declare(DType dtype, std::string declarator);
  /// Ends the loop, so that what follows sees all that it has done to memory.
  void end_lanes();

 private:
  struct Spelling {
    enum class Kind : uint8_t { Scalar, Lane, Array, LaneNumbers };
    Kind kind = Kind::Scalar;
    Expression expression;
  };

  void enter_lanes();

  const kernel::Kernel& kernel_;
  const Placements& placements_;
  std::vector<Spelling> spellings_;
  std::map<std::string, int, std::less<>> names_used_;
  Lines lines_{1};
  int next_lanes_ = 1;
  /// The loop that is being gathered.
  int loop_lanes_ = 1;
  std::map<DType, std::vector<std::string>> loop_declarators_;
  std::vector<std::string> loop_body_;
};

}  // namespace frit::cuda
