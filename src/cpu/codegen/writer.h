#pragma once

#include <concepts>
#include <initializer_list>
#include <set>
#include <string>
#include <string_view>

#include "cpu/host/machine.h"
#include "frit/dtype.h"
#include "support/literal.h"
#include "support/text.h"

namespace frit::cpu {

/// A scalar if `lanes` is 1, else a vector. Bool is `i1`; the halves are their bits, `i16`.
struct Type {
  DType dtype = DType::Int64;
  int lanes = 1;

  Type with(DType other) const { return {other, lanes}; }
  friend bool operator==(const Type&, const Type&) = default;
};

/// "<16 x float>"
std::string to_string(Type type);
/// "v16f32", as in the names of intrinsics.
std::string mangled(Type type);

class Writer;

/// A register or a constant of the function being written.
struct Value {
  Writer* writer = nullptr;
  Type type;
  /// "%v7", or a constant's text.
  std::string name;

  bool is_constant() const { return !name.starts_with('%'); }
};

/// "<16 x float> %v7"
std::string to_string(const Value& value);

/// Writes a module of LLVM IR as text. Text keeps LLVM's headers out of the code generator, reads
/// the same in LLVM 19 to 22, and is the key of the kernel cache.
class Writer {
 public:
  explicit Writer(const Machine& machine) : machine_(machine) {}

  const Machine& machine() const { return machine_; }

  /// Opens `define void @name(parameters)` and its entry block.
  void begin_function(std::string_view name, std::string_view parameters);
  void end_function();

  /// The module, with the declarations that it needs.
  std::string module() const;

  /// A register name that nothing has used.
  std::string new_register();
  /// Appends `%new = instruction`.
  Value define(Type type, std::string_view instruction);
  /// Appends an instruction as it is.
  void emit(std::string_view instruction);

  /// The same two, with the instruction as a pattern for `strformat` and its arguments.
  template <typename First, typename... Rest>
  Value define(Type type, fmt::format_string<First, Rest...> pattern, First&& first,
               Rest&&... rest) {
    return define(type, vstrformat(pattern, fmt::make_format_args(first, rest...)));
  }
  template <typename First, typename... Rest>
  void emit(fmt::format_string<First, Rest...> pattern, First&& first, Rest&&... rest) {
    emit(vstrformat(pattern, fmt::make_format_args(first, rest...)));
  }

  /// `value` in every lane. A template, so that `constant({dtype, 8}, 0)` can only mean a `Type`.
  Value constant(const std::same_as<Literal> auto& value, int lanes) { return splat(value, lanes); }
  Value constant(Type type, const Number& value) {
    return constant(Literal::of(value, type.dtype), type.lanes);
  }

  /// Calls `@function`, and declares it.
  Value call(Type result, std::string_view function, std::initializer_list<Value> arguments);
  /// Adds a line to the module, outside any function, unless it is there already.
  void declare(std::string line);

  /// A pointer to a constant of the module that holds `text`, and a null character.
  std::string string_constant(std::string_view text);

  /// A pointer to a slot in the function's frame, on a cache-line boundary.
  std::string stack_slot(int bytes);

  /// A block name that nothing has used, without its `%`.
  std::string new_label(std::string_view hint);
  /// Opens a block. The one before it must have ended with a branch.
  void begin_block(const std::string& label);
  /// Ends this block with a branch to a new one.
  void continue_at(const std::string& label);
  const std::string& current_block() const { return current_block_; }

 private:
  Value splat(const Literal& value, int lanes);

  const Machine& machine_;
  std::set<std::string> declarations_;
  std::string functions_;
  std::string header_;
  std::string slots_;
  std::string body_;
  std::string current_block_;
  int names_ = 0;
};

}  // namespace frit::cpu
