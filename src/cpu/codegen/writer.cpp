#include "cpu/codegen/writer.h"

#include <cmath>

#include "support/fail.h"

namespace frit::cpu {
namespace {

bool is_llvm_float(DType dtype) { return is_floating(dtype) && !is_narrow_float(dtype); }

int bit_width(DType dtype) { return dtype == DType::Bool ? 1 : 8 * size_of(dtype); }

std::string element_name(DType dtype) {
  if (!is_llvm_float(dtype)) return strformat("i{}", bit_width(dtype));
  return dtype == DType::Float32 ? "float" : "double";
}

/// LLVM spells a float as the double of the same value, and what is not finite as its bits.
std::string float_text(const Literal& literal) {
  const double value = std::get<double>(literal.number());
  if (std::isfinite(value)) return strformat("{:#}", value);
  uint64_t bits = literal.bits;
  if (literal.dtype == DType::Float32) {
    bits = (bits >> 31 << 63) | (uint64_t{0x7ff} << 52) | ((bits & 0x7fffff) << 29);
  }
  return strformat("0x{:016X}", bits);
}

std::string element_text(const Literal& literal) {
  if (literal.dtype == DType::Bool) return literal.bits != 0 ? "true" : "false";
  if (is_llvm_float(literal.dtype)) return float_text(literal);
  const int unused_bits = 64 - bit_width(literal.dtype);
  return std::to_string(static_cast<int64_t>(literal.bits << unused_bits) >> unused_bits);
}

}  // namespace

std::string to_string(Type type) {
  const std::string element = element_name(type.dtype);
  return type.lanes == 1 ? element : strformat("<{} x {}>", type.lanes, element);
}

std::string mangled(Type type) {
  const std::string element =
      strformat("{}{}", is_llvm_float(type.dtype) ? 'f' : 'i', bit_width(type.dtype));
  return type.lanes == 1 ? element : strformat("v{}{}", type.lanes, element);
}

std::string to_string(const Value& value) { return strformat("{} {}", value.type, value.name); }

void Writer::begin_function(std::string_view name, std::string_view parameters) {
  ensure(header_.empty(), "the last function has ended");
  header_ = strformat("define void @{}({}) nounwind {{\nentry:\n", name, parameters);
  current_block_ = "entry";
}

void Writer::end_function() {
  ensure(!header_.empty(), "a function is open");
  functions_ += strformat("{}{}{}}}\n\n", header_, slots_, body_);
  header_.clear();
  slots_.clear();
  body_.clear();
}

std::string Writer::module() const { return functions_ + join(declarations_, "\n") + "\n"; }

std::string Writer::new_register() { return strformat("%v{}", names_++); }

Value Writer::define(Type type, std::string_view instruction) {
  Value value{this, type, new_register()};
  emit("{} = {}", value.name, instruction);
  return value;
}

void Writer::emit(std::string_view instruction) {
  body_.append("  ").append(instruction).append("\n");
}

Value Writer::splat(const Literal& value, int lanes) {
  const std::string element = element_text(value);
  return {this,
          {value.dtype, lanes},
          lanes == 1 ? element : strformat("splat ({} {})", element_name(value.dtype), element)};
}

Value Writer::call(Type result, std::string_view function, std::initializer_list<Value> arguments) {
  declare(strformat("declare {} @{}({})", result, function, join(arguments, ", ", &Value::type)));
  return define(result, "call {} @{}({})", result, function, join(arguments));
}

void Writer::declare(std::string line) { declarations_.insert(std::move(line)); }

std::string Writer::string_constant(std::string_view text) {
  std::string name = strformat("@text.{}", names_++);
  const auto spelled = [](unsigned char byte) { return strformat("\\{:02X}", byte); };
  declare(strformat(R"({} = private constant [{} x i8] c"{}\00")", name, text.size() + 1,
                    join(text, "", spelled)));
  return name;
}

std::string Writer::stack_slot(int bytes) {
  std::string slot = new_register();
  slots_ += strformat("  {} = alloca [{} x i8], align {}\n", slot, bytes, kCacheLineBytes);
  return slot;
}

std::string Writer::new_label(std::string_view hint) { return strformat("{}.{}", hint, names_++); }

void Writer::begin_block(const std::string& label) {
  body_.append(label).append(":\n");
  current_block_ = label;
}

void Writer::continue_at(const std::string& label) {
  emit("br label %{}", label);
  begin_block(label);
}

}  // namespace frit::cpu
