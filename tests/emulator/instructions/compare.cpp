#include "instructions/opcodes.h"
#include "instructions/rounding.h"
#include "instructions/typing.h"

namespace frit::emulator {
namespace {

// A comparison is the set of outcomes for which it holds.
constexpr uint32_t kLess = 1;
constexpr uint32_t kEqual = 2;
constexpr uint32_t kGreater = 4;
constexpr uint32_t kUnordered = 8;

template <typename T>
bool compare(T a, T b, uint32_t outcomes) {
  uint32_t outcome = (a < b ? kLess : 0) | (a == b ? kEqual : 0) | (a > b ? kGreater : 0);
  if constexpr (std::is_floating_point_v<T>) outcome = outcome == 0 ? kUnordered : outcome;
  return (outcome & outcomes) != 0;
}

uint32_t value_if(bool holds, uint32_t value) { return holds ? value : 0; }

uint32_t take_outcomes(Decoder& decoder, Type type) {
  // Each name's position is its set of outcomes, less one.
  if (const auto ordered = decoder.take_any({"lt", "eq", "le", "gt", "ne", "ge"}))
    return *ordered + 1;
  if (!type.is_integer()) {
    return decoder.take_one({"num", "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"}) + 7;
  }
  if (type.is_signed()) decoder.refuse({"expected a signed comparison"});
  static constexpr uint32_t kUnsigned[] = {kLess, kLess | kEqual, kGreater, kGreater | kEqual};
  return kUnsigned[decoder.take_one({"lo", "ls", "hi", "hs"})];
}

void emit_comparison(Decoder& decoder, Slot result, Type type) {
  if (type.is_half_pair()) refuse_type(decoder);
  if (type.kind == Type::Kind::BFloat16) decoder.require_target(90);
  const bool flushes = type == kF32 && decoder.take("ftz");
  const auto source = [&](size_t index) {
    const Slot slot = decoder.source(index, type);
    if (!type.is_half()) return flushes ? flushed(decoder, slot, type) : slot;
    return decoder.compute(kLanewise<half_to_float>,
                           {slot, decoder.constant(type.kind == Type::Kind::BFloat16)});
  };
  const auto choose = []<typename T>(T) { return kLanewise<compare<T>>; };
  const Handler handler = type.is_integer()
                              ? for_integer(decoder, type, choose)
                              : for_float(decoder, type.is_half() ? kF32 : type, choose);
  decoder.emit(handler,
               {result, source(1), source(2), decoder.constant(take_outcomes(decoder, type))});
}

/// The handler for .and, .or or .xor with a last operand, or null.
Handler take_combiner(Decoder& decoder) {
  static constexpr Handler kCombiners[] = {kLanewise<logical_and>, kLanewise<logical_or>,
                                           kLanewise<logical_xor>};
  const std::optional<int> combiner = decoder.take_any({"and", "or", "xor"});
  return combiner ? kCombiners[*combiner] : nullptr;
}

void decode_set(Decoder& decoder) {
  const Type result = decoder.take_type();
  if (result.bytes != 4 || result.is_half()) refuse_type(decoder);
  const Slot holds = decoder.temporary();
  emit_comparison(decoder, holds, decoder.take_type());
  if (const Handler combine = take_combiner(decoder)) {
    decoder.emit(combine, {holds, holds, decoder.source(3, kPredicate)});
  }
  const uint32_t truth = result.is_float() ? std::bit_cast<uint32_t>(1.0F) : ~0U;
  decoder.emit(kLanewise<value_if>,
               {decoder.destination(0, result), holds, decoder.constant(truth)});
}

void decode_set_predicate(Decoder& decoder) {
  const Type type = decoder.take_type();
  const Handler combine = take_combiner(decoder);
  const ptx::Operand& results = decoder.operand(0);
  const bool is_pair = results.kind == ptx::Operand::Kind::Pair;
  const Slot first = decoder.destination(is_pair ? results.items[0] : results, kPredicate);
  if (!combine && !is_pair) {
    emit_comparison(decoder, first, type);
    return;
  }
  const Slot holds = decoder.temporary();
  emit_comparison(decoder, holds, type);
  const Slot fails = decoder.compute(kLanewise<logical_not>, {holds});
  if (combine) {
    const Slot other = decoder.source(3, kPredicate);
    decoder.emit(combine, {holds, holds, other});
    decoder.emit(combine, {fails, fails, other});
  }
  decoder.move(first, holds);
  if (is_pair) decoder.move(decoder.destination(results.items[1], kPredicate), fails);
}

}  // namespace

void decode_comparison(Decoder& decoder) {
  if (decoder.opcode() == "set") {
    decode_set(decoder);
  } else {
    decode_set_predicate(decoder);
  }
}

}  // namespace frit::emulator
