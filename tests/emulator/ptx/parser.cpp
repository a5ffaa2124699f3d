#include <bit>
#include <charconv>
#include <utility>

#include "failure.h"
#include "ptx/lexer.h"
#include "ptx/syntax.h"

namespace frit::emulator::ptx {
namespace {

std::optional<Storage> storage_named(std::string_view word) {
  if (word == ".reg") return Storage::Register;
  if (word == ".param") return Storage::Parameter;
  if (word == ".local") return Storage::Local;
  if (word == ".shared") return Storage::Shared;
  if (word == ".global") return Storage::Global;
  if (word == ".const") return Storage::Constant;
  return std::nullopt;
}

bool is_number(std::string_view word) { return !word.empty() && word[0] >= '0' && word[0] <= '9'; }

class Parser {
 public:
  explicit Parser(std::string_view text) : lexer_(text) {}

  Module module() {
    Module module;
    while (!lexer_.peek().empty()) {
      if (skip_annotation() || lexer_.accept(".visible") || lexer_.accept(".weak")) continue;
      const bool is_extern = lexer_.accept(".extern");
      if (lexer_.accept(".version")) {
        lexer_.next();
      } else if (lexer_.accept(".address_size")) {
        lexer_.expect("64");
      } else if (lexer_.accept(".target")) {
        module.target = target();
      } else if (lexer_.peek() == ".entry" || lexer_.peek() == ".func") {
        Function parsed = function();
        if (!parsed.body.empty()) module.functions.push_back(std::move(parsed));
      } else {
        module.variables.push_back(variable());
        module.variables.back().is_extern = is_extern;
        lexer_.expect(";");
      }
    }
    if (module.target == 0) fail_at_line(1, {"the module has no .target"});
    return module;
  }

 private:
  [[noreturn]] void unexpected(std::string_view word) const {
    fail_at_line(lexer_.line(), {"unexpected '", word, "'"});
  }

  bool skip_annotation() {
    const std::string_view word = lexer_.peek();
    if (word != ".pragma" && word != ".loc" && word != ".file") return false;
    constexpr std::string_view kMask = "\"used_bytes_mask ";
    lexer_.next();
    if (std::string_view text = lexer_.peek(); text.starts_with(kMask)) {
      text = text.substr(kMask.size(), text.size() - kMask.size() - 1);
      used_bytes_ = text.starts_with("0x") ? digits(text.substr(2), 16) : digits(text, 10);
    }
    lexer_.skip_line();
    return true;
  }

  int target() {
    const std::string_view word = lexer_.next();
    if (!word.starts_with("sm_")) unexpected(word);
    return static_cast<int>(digits(word.substr(3), 10));
  }

  uint64_t digits(std::string_view word, int base) const {
    if (word.ends_with('U')) word.remove_suffix(1);
    uint64_t value = 0;
    const auto [end, error] = std::from_chars(word.begin(), word.end(), value, base);
    if (error != std::errc() || end != word.end()) unexpected(word);
    return value;
  }

  Operand number() {
    using enum Operand::Kind;
    const bool negative = lexer_.accept("-");
    const std::string_view word = lexer_.next();
    const char prefix =
        word.size() > 2 && word[0] == '0' ? static_cast<char>(word[1] | ('a' - 'A')) : '\0';
    if (prefix == 'f')
      return {.kind = Float32, .value = digits(word.substr(2), 16) ^ (uint64_t{negative} << 31)};
    if (prefix == 'd')
      return {.kind = Float64, .value = digits(word.substr(2), 16) ^ (uint64_t{negative} << 63)};
    if (word.find('.') != std::string_view::npos) {
      double value = 0;
      if (std::from_chars(word.begin(), word.end(), value).ptr != word.end()) unexpected(word);
      return {.kind = Float64, .value = std::bit_cast<uint64_t>(negative ? -value : value)};
    }
    const uint64_t value =
        prefix == 'x' ? digits(word.substr(2), 16) : digits(word, word.starts_with('0') ? 8 : 10);
    return {.kind = Integer, .value = negative ? -value : value};
  }

  uint32_t count() { return static_cast<uint32_t>(number().value); }

  std::vector<Operand> operands_until(std::string_view end) {
    std::vector<Operand> operands;
    if (lexer_.accept(end)) return operands;
    operands.reserve(4);
    do {
      operands.push_back(operand());
    } while (lexer_.accept(","));
    lexer_.expect(end);
    return operands;
  }

  Operand operand() {
    using enum Operand::Kind;
    if (lexer_.accept("{")) return {.kind = List, .items = operands_until("}")};
    if (lexer_.accept("(")) return {.kind = List, .items = operands_until(")")};
    if (lexer_.accept("[")) {
      Operand address = operand();
      address.kind = Address;
      lexer_.expect("]");
      return address;
    }
    if (lexer_.peek() == "-" || is_number(lexer_.peek())) return number();
    Operand named{.negated = lexer_.accept("!"), .name = lexer_.next()};
    while (lexer_.accept("+")) named.value += number().value;
    if (lexer_.accept("|")) return {.kind = Pair, .items = {named, operand()}};
    return named;
  }

  /// A declaration up to its name, such as `.param .align 8 .b8`.
  Variable attributes() {
    const std::optional<Storage> storage = storage_named(lexer_.peek());
    if (!storage) unexpected(lexer_.peek());
    Variable variable{.storage = *storage, .line = lexer_.line()};
    lexer_.next();
    bool describes_pointee = false;
    while (lexer_.peek().starts_with('.')) {
      const std::string_view word = lexer_.next();
      if (const std::optional<Type> type = type_named(word.substr(1))) {
        variable.type = *type;
        variable.bytes = type->bytes;
        variable.alignment = std::max<uint32_t>(variable.alignment, type->bytes);
      } else if (word == ".align") {
        const uint32_t alignment = count();
        if (!std::has_single_bit(alignment)) unexpected(word);
        if (!describes_pointee) variable.alignment = alignment;
      } else if (word == ".ptr") {
        describes_pointee = true;
      } else if (!describes_pointee || !storage_named(word)) {
        unexpected(word);
      }
    }
    if (variable.bytes == 0) unexpected(lexer_.peek());
    return variable;
  }

  Variable declarator(Variable variable) {
    variable.name = lexer_.next();
    if (lexer_.accept("<")) {
      variable.numbered = count();
      lexer_.expect(">");
    }
    while (lexer_.accept("[")) {
      variable.bytes *= lexer_.peek() == "]" ? 0 : count();
      lexer_.expect("]");
    }
    if (lexer_.accept("=")) {
      variable.initial = lexer_.accept("{") ? operands_until("}") : std::vector{operand()};
    }
    return variable;
  }

  Variable variable() { return declarator(attributes()); }

  std::vector<Variable> parameter_list() {
    std::vector<Variable> parameters;
    if (!lexer_.accept("(") || lexer_.accept(")")) return parameters;
    do {
      parameters.push_back(variable());
    } while (lexer_.accept(","));
    lexer_.expect(")");
    return parameters;
  }

  std::array<uint32_t, 3> dimensions() {
    std::array<uint32_t, 3> extents{count(), 1, 1};
    for (size_t axis = 1; axis < 3 && lexer_.accept(","); ++axis) extents[axis] = count();
    return extents;
  }

  Function function() {
    Function function{.is_kernel = lexer_.next() == ".entry"};
    function.results = parameter_list();
    function.name = lexer_.next();
    function.parameters = parameter_list();
    while (lexer_.peek().starts_with('.')) {
      const std::string_view word = lexer_.next();
      if (word == ".maxntid") {
        const auto [x, y, z] = dimensions();
        function.max_threads = x * y * z;
      } else if (word == ".reqntid") {
        function.required_block = dimensions();
      } else if (word == ".minnctapersm" || word == ".maxnreg") {
        count();
      } else if (word != ".noreturn") {
        unexpected(word);
      }
    }
    if (!lexer_.accept(";")) function.body = body();
    return function;
  }

  std::vector<Statement> body() {
    lexer_.expect("{");
    std::vector<Statement> body{OpenScope{}};
    for (int depth = 1; depth > 0;) {
      if (lexer_.accept("{")) {
        body.emplace_back(OpenScope{});
        ++depth;
      } else if (lexer_.accept("}")) {
        body.emplace_back(CloseScope{});
        --depth;
      } else if (!lexer_.peek().starts_with('.')) {
        body.push_back(label_or_operation());
      } else if (!skip_annotation()) {
        const Variable shared = attributes();
        do {
          body.emplace_back(declarator(shared));
        } while (lexer_.accept(","));
        lexer_.expect(";");
      }
    }
    return body;
  }

  Statement label_or_operation() {
    Operation operation{.line = lexer_.line(), .used_bytes = std::exchange(used_bytes_, 0xffff)};
    if (lexer_.accept("@")) operation.guard = operand();
    operation.opcode = lexer_.next();
    if (lexer_.accept(":")) return Label{operation.opcode};
    operation.operands = operands_until(";");
    return operation;
  }

  Lexer lexer_;
  /// For the next operation.
  uint16_t used_bytes_ = 0xffff;
};

}  // namespace

Module parse(std::string_view text) { return Parser(text).module(); }

}  // namespace frit::emulator::ptx
