#include "cpu/codegen/memory_writer.h"

#include <algorithm>

#include "cpu/codegen/operators.h"
#include "support/rounding.h"

namespace frit::cpu {
namespace {

/// The widest vector: 64 lanes of 8 bytes.
constexpr int kMostVectorBytes = 512;

Type in_memory(Type type) { return type.dtype == DType::Bool ? type.with(DType::UInt8) : type; }

Value to_memory(const Value& value) {
  return value.type.dtype == DType::Bool ? conversion("zext", value, DType::UInt8) : value;
}

/// The operands that the masked intrinsics have in common, and how their names end.
struct MaskedAccess {
  std::string suffix;
  std::string pointer_type;
  std::string pointer;
  Value mask;

  MaskedAccess(Writer& writer, Type type, const Location& location,
               const std::optional<Value>& given)
      : suffix(mangled(type) + ".p0"),
        pointer_type("ptr"),
        pointer(location.pointer),
        mask(given ? splat(*given, type.lanes) : writer.constant(type.with(DType::Bool), true)) {
    if (!location.lane_offsets) return;
    suffix = strformat("{}.v{}p0", mangled(type), type.lanes);
    pointer_type = strformat("<{} x ptr>", type.lanes);
    pointer = writer.new_register();
    writer.emit("{} = getelementptr {}, ptr {}, {}", pointer, Type{type.dtype}, location.pointer,
                *location.lane_offsets);
  }
};

Value load_masked(Writer& writer, Type type, const Location& from,
                  const std::optional<Value>& mask) {
  const MaskedAccess access(writer, type, from, mask);
  const std::string name =
      strformat("@llvm.masked.{}.{}", from.lane_offsets ? "gather" : "load", access.suffix);
  writer.declare(strformat("declare {0} {1}({2}, i32, {3}, {0})", type, name, access.pointer_type,
                           access.mask.type));
  // Zeros rather than poison, and rather than stale lanes that might be slow subnormals.
  return writer.define(type, "call {0} {1}({2} {3}, i32 {4}, {5}, {0} zeroinitializer)", type, name,
                       access.pointer_type, access.pointer, size_of(type.dtype), access.mask);
}

Value load_plain(Writer& writer, Type type, std::string pointer, const std::optional<Value>& mask) {
  // One bool for all lanes needs no masked instruction: it picks where to load from.
  if (mask) pointer = write_pointer_or_zeros(*mask, pointer, kMostVectorBytes);
  return writer.define(type, "load {}, ptr {}, align {}", type, pointer, size_of(type.dtype));
}

}  // namespace

std::string write_pointer(Writer& writer, DType dtype, const std::string& base,
                          const std::string& offset) {
  std::string pointer = writer.new_register();
  writer.emit("{} = getelementptr {}, ptr {}, i64 {}", pointer, in_memory({dtype}), base, offset);
  return pointer;
}

std::string write_pointer_or_zeros(const Value& condition, const std::string& pointer,
                                   int64_t bytes) {
  Writer& writer = *condition.writer;
  const int64_t size = power_of_two_above(std::max<int64_t>(bytes, kMostVectorBytes));
  writer.declare(strformat("@zeros{0} = private constant [{0} x i8] zeroinitializer, align {1}",
                           size, kCacheLineBytes));
  std::string chosen = writer.new_register();
  writer.emit("{} = select {}, ptr {}, ptr @zeros{}", chosen, condition, pointer, size);
  return chosen;
}

Value write_load(Writer& writer, Type type, const Location& from,
                 const std::optional<Value>& mask) {
  const bool is_plain = !from.lane_offsets && (!mask || mask->type.lanes == 1);
  Value loaded = is_plain ? load_plain(writer, in_memory(type), from.pointer, mask)
                          : load_masked(writer, in_memory(type), from, mask);
  if (type.dtype != DType::Bool) return loaded;
  return writer.define(type, "icmp ne {}, zeroinitializer", loaded);
}

void write_store(const Value& value, const Location& to, const std::optional<Value>& mask) {
  Writer& writer = *value.writer;
  const Value stored = to_memory(value);
  const int alignment = size_of(stored.type.dtype);
  if (!to.lane_offsets && !mask) {
    writer.emit("store {}, ptr {}, align {}", stored, to.pointer, alignment);
    return;
  }
  const MaskedAccess access(writer, stored.type, to, mask);
  const std::string name =
      strformat("@llvm.masked.{}.{}", to.lane_offsets ? "scatter" : "store", access.suffix);
  writer.declare(strformat("declare void {}({}, {}, i32, {})", name, stored.type,
                           access.pointer_type, access.mask.type));
  writer.emit("call void {}({}, {} {}, i32 {}, {})", name, stored, access.pointer_type,
              access.pointer, alignment, access.mask);
}

void write_streaming_store(const Value& value, const std::string& pointer, int alignment) {
  value.writer->emit("store {}, ptr {}, align {}, !nontemporal !{{i32 1}}", to_memory(value),
                     pointer, alignment);
}

void write_prefetch(Writer& writer, const std::string& pointer) {
  writer.declare("declare void @llvm.prefetch.p0(ptr, i32, i32, i32)");
  // For reading, of data, into the second-level cache: a row ahead may not fit the first.
  writer.emit("call void @llvm.prefetch.p0(ptr {}, i32 0, i32 2, i32 1)", pointer);
}

}  // namespace frit::cpu
