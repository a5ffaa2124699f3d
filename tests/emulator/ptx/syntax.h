#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "ptx/type.h"

// PTX as it was written. Names point into the text.

namespace frit::emulator::ptx {

struct Operand {
  enum class Kind : uint8_t {
    Name,     ///< `%r1`, `!%p1` or `table+4`
    Integer,  ///< `-3`
    Float32,  ///< `0f3F800000`
    Float64,  ///< `0d3FF0000000000000` or `1.0`
    Address,  ///< `[%rd1+8]`
    List,     ///< `{%f1, %f2}` or `(param0, param1)`
    Pair,     ///< `%r1|%p1`
  };

  Kind kind = Kind::Name;
  bool negated = false;
  std::string_view name;
  uint64_t value = 0;  ///< A number's bits, or the offset from a name.
  std::vector<Operand> items;
};

enum class Storage : uint8_t { Register, Parameter, Local, Shared, Global, Constant };

struct Variable {
  Storage storage = Storage::Register;
  Type type;
  std::string_view name;
  uint32_t line = 0;
  uint32_t alignment = 1;
  uint64_t bytes = 0;
  uint32_t numbered = 0;  ///< `%r<9>` declares nine registers.
  bool is_extern = false;
  std::vector<Operand> initial;
};

struct Operation {
  std::string_view opcode;  ///< With its modifiers.
  uint32_t line = 0;
  std::optional<Operand> guard;
  std::vector<Operand> operands;
  /// From `.pragma "used_bytes_mask N"`: NVRTC widens a load over bytes that nothing uses.
  uint16_t used_bytes = 0xffff;
};

struct Label {
  std::string_view name;
};

struct OpenScope {};
struct CloseScope {};

using Statement = std::variant<Operation, Variable, Label, OpenScope, CloseScope>;

struct Function {
  std::string_view name;
  bool is_kernel = false;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  std::optional<uint32_t> max_threads;
  std::optional<std::array<uint32_t, 3>> required_block;
  std::vector<Statement> body;  ///< With its outermost braces.
};

struct Module {
  int target = 0;  ///< 90 for sm_90.
  std::vector<Variable> variables;
  std::vector<Function> functions;  ///< Those with a body.
};

Module parse(std::string_view text);

}  // namespace frit::emulator::ptx
