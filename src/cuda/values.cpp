#include "cuda/values.h"

#include <utility>

#include "support/text.h"

namespace frit::cuda {
namespace {

using Form = Placement::Form;
using kernel::Id;

/// A longer expression reads better with a name.
constexpr size_t kLongestInline = 48;

}  // namespace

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
  lines_.add(array_declaration(id, name) + ";");
  lines_.unrolled(type(id).lanes, 1, {strformat("{}[k] = {};", name, lane(id))});
  return {name};
}

void Values::set(Id id, Expression expression) {
  spellings_[id] = {Spelling::Kind::Scalar, std::move(expression)};
}

std::string Values::array_declaration(Id id, std::string_view name) const {
  return strformat("{} {}[{}]", type_name(type(id).dtype), name, type(id).lanes);
}

Expression Values::declare_array(Id id, std::string_view stem) {
  spellings_[id] = {Spelling::Kind::Array, {new_name(stem)}};
  lines_.add(array_declaration(id, spellings_[id].expression.text) + ";");
  return spellings_[id].expression;
}

void Values::define_array(Id id, const std::vector<Expression>& lanes) {
  spellings_[id] = {Spelling::Kind::Array, {new_name()}};
  lines_.add(strformat("const {} = {{{}}};", array_declaration(id, spellings_[id].expression.text),
                       join(lanes)));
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

void Values::statement(std::string text) {
  if (loop_lanes_ == 1) {
    lines_.add(text);
  } else {
    loop_body_.push_back(std::move(text));
  }
}

void Values::end_lanes() {
  if (!loop_body_.empty()) lines_.unrolled(loop_lanes_, 1, loop_body_);
  loop_body_.clear();
  loop_lanes_ = 1;
}

}  // namespace frit::cuda
