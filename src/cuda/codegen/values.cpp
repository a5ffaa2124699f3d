#include "cuda/codegen/values.h"

#include <utility>

#include "support/text.h"

namespace frit::cuda {
namespace {

using Form = Placement::Form;
using kernel::Id;

/// A longer expression reads better with a name.
constexpr size_t kLongestInline = 48;

}  // namespace

Lines& Values::lines() {
  end_lanes();
  return lines_;
}

std::string Values::new_name(std::string_view stem) {
  return strformat("{}{}", stem, names_used_[std::string(stem)]++);
}

Expression Values::lane(Id id, const Expression& k) const {
  const auto& [kind, expression] = spellings_[id];
  if (kind == Spelling::Kind::LaneNumbers) {
    return type(id).dtype == DType::Int32 ? k : c_cast(type_name(type(id).dtype), k);
  }
  return kind == Spelling::Kind::Array ? subscript(expression, k) : expression;
}

Expression Values::array(Id id) {
  if (spellings_[id].kind == Spelling::Kind::Array) return spellings_[id].expression;
  const std::string name = new_name();
  const auto [dtype, lanes] = type(id);
  lines().add(strformat("{} {}[{}];", type_name(dtype), name, lanes));
  lines().unrolled(lanes, 1, {strformat("{}[k] = {};", name, lane(id))});
  return {name};
}

void Values::set(Id id, Expression expression) {
  spellings_[id] = {Spelling::Kind::Scalar, std::move(expression)};
}

Expression Values::declare_array(Id id, std::string_view stem) {
  spellings_[id] = {Spelling::Kind::Array, {new_name(stem)}};
  declare(type(id).dtype, strformat("{}[{}]", spellings_[id].expression, type(id).lanes));
  return spellings_[id].expression;
}

void Values::define_array(Id id, const std::vector<Expression>& lanes) {
  spellings_[id] = {Spelling::Kind::Array, {new_name()}};
  statement(strformat("const {} {}[{}] = {{{}}};", type_name(type(id).dtype),
                      spellings_[id].expression, lanes.size(), join(lanes)));
}

void Values::define(Id id, const Expression& expression) {
  const Form form = placements_[id].form;
  if (form == Form::Array) {
    statement(strformat("{}[k] = {};", declare_array(id), expression));
    return;
  }
  Spelling& spelling = spellings_[id];
  spelling = {type(id).lanes > 1 ? Spelling::Kind::Lane : Spelling::Kind::Scalar, expression};
  if (form == Form::Inline && expression.text.size() <= kLongestInline) return;
  spelling.expression = {new_name()};
  statement(
      strformat("const {} {} = {};", type_name(type(id).dtype), spelling.expression, expression));
}

void Values::enter_lanes() {
  if (next_lanes_ != loop_lanes_) end_lanes();
  loop_lanes_ = next_lanes_;
}

void Values::statement(std::string text) {
  enter_lanes();
  loop_body_.push_back(std::move(text));
  if (loop_lanes_ == 1) end_lanes();
}

void Values::declare(DType dtype, std::string declarator) {
  enter_lanes();
  loop_declarators_[dtype].push_back(std::move(declarator));
}

void Values::end_lanes() {
  for (const auto& [dtype, declarators] : std::exchange(loop_declarators_, {})) {
    lines_.add(strformat("{} {};", type_name(dtype), join(declarators)));
  }
  const std::vector<std::string> body = std::exchange(loop_body_, {});
  if (body.empty()) return;
  if (loop_lanes_ == 1) {
    lines_.add(body[0]);
  } else {
    lines_.unrolled(loop_lanes_, 1, body);
  }
}

}  // namespace frit::cuda
