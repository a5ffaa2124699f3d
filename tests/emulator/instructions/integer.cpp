#include "instructions/opcodes.h"
#include "instructions/typing.h"

namespace frit::emulator {
namespace {

/// The type with twice the bits of T, and its sign.
template <typename T>
using Doubled = std::conditional_t<
    std::is_signed_v<T>,
    std::conditional_t<sizeof(T) == 2, int32_t,
                       std::conditional_t<sizeof(T) == 4, int64_t, __int128_t>>,
    std::conditional_t<sizeof(T) == 2, uint32_t,
                       std::conditional_t<sizeof(T) == 4, uint64_t, __uint128_t>>>;

template <typename T>
T multiply_high(T a, T b) {
  return static_cast<T>(Doubled<T>{a} * b >> (8 * sizeof(T)));
}

template <typename T>
Doubled<T> multiply_wide(T a, T b) {
  return Doubled<T>{a} * b;
}

template <typename T>
T negate_wrapping(T a) {
  return static_cast<T>(-static_cast<std::make_unsigned_t<T>>(a));
}

template <typename T>
T absolute_wrapping(T a) {
  return a < 0 ? negate_wrapping(a) : a;
}

/// PTX leaves division by zero to the machine, which gives all ones.
template <typename T>
T quotient(T a, T b) {
  if (b == 0) return T(-1);
  return std::is_signed_v<T> && b == T(-1) ? negate_wrapping(a) : T(a / b);
}

template <typename T>
T remainder(T a, T b) {
  if (b == 0) return T(-1);
  return std::is_signed_v<T> && b == T(-1) ? T(0) : T(a % b);
}

template <typename T>
T minimum(T a, T b) {
  return a < b ? a : b;
}

template <typename T>
T maximum(T a, T b) {
  return a < b ? b : a;
}

template <typename T>
bool carries(T a, T b, bool carry) {
  return T(a + b) < a || T(a + b + carry) < T(a + b);
}

template <typename T>
bool borrows(T a, T b, bool borrow) {
  return a < b || T(a - b) < T(borrow);
}

/// Emits `a + b` or `a - b` into the first operand, with the carries that the opcode asks for.
void emit_sum(Decoder& decoder, Type type, Slot a, Slot b) {
  const bool subtracts = decoder.opcode().starts_with("sub");
  const Handler sum = for_word(decoder, type, [&]<typename T>(T) {
    if (subtracts) return kLanewise<subtract<T>>;
    return type.is_wide() ? kLanewise<add_wide> : kLanewise<add<uint32_t>>;
  });
  const bool carries_in = decoder.opcode().ends_with('c');
  const Slot carry_in = carries_in ? decoder.compute(kLanewise<convert<uint64_t, bool>>, {kCarry})
                                   : decoder.constant(0);
  if (decoder.take("cc")) {
    const Handler carry_out = for_word(decoder, type, [&]<typename T>(T) {
      return subtracts ? kLanewise<borrows<T>> : kLanewise<carries<T>>;
    });
    decoder.emit(carry_out, {kCarry, a, b, carry_in});
  }
  const Slot result = decoder.destination(0, type);
  decoder.emit(sum, {result, a, b});
  if (carries_in) decoder.emit(sum, {result, result, carry_in});
}

Handler wide_product(const Decoder& decoder, Type type) {
  return for_integer(decoder, type, [&]<typename T>(T) -> Handler {
    if constexpr (sizeof(T) == 8) {
      refuse_type(decoder);
    } else {
      return kLanewise<multiply_wide<T>>;
    }
  });
}

void decode_product(Decoder& decoder, Type type) {
  Type result = type;
  Handler product = nullptr;
  switch (decoder.take_one({"lo", "hi", "wide"})) {
    case 0:
      product = for_word(decoder, type, []<typename T>(T) { return kLanewise<multiply<T>>; });
      break;
    case 1:
      product =
          for_integer(decoder, type, []<typename T>(T) { return kLanewise<multiply_high<T>>; });
      break;
    default: product = wide_product(decoder, type); result.bytes *= 2;
  }
  const Slot a = decoder.source(1, type);
  const Slot b = decoder.source(2, type);
  if (decoder.opcode() == "mul") {
    decoder.emit(product, {decoder.destination(0, result), a, b});
  } else {
    const Slot addend = decoder.source(3, result);
    emit_sum(decoder, result, decoder.compute(product, {a, b}), addend);
  }
}

/// Field `index` of a word of `bits`-bit fields.
uint32_t field_of(uint32_t word, int index, int bits, bool is_signed) {
  const uint32_t at_top = word << (32 - bits * (index + 1));
  return is_signed ? static_cast<int32_t>(at_top) >> (32 - bits) : at_top >> (32 - bits);
}

constexpr uint32_t kSignedA = 1;
constexpr uint32_t kSignedB = 2;
constexpr uint32_t kUpperBytes = 4;

/// Adds to `sum` the products of the `kTerms` fields of `a` and as many bytes of `b`.
template <int kTerms>
uint32_t dot_product(uint32_t a, uint32_t b, uint32_t sum, uint32_t flags) {
  if ((flags & kUpperBytes) != 0) b >>= 16;
  for (int term = 0; term < kTerms; ++term) {
    sum += field_of(a, term, 32 / kTerms, (flags & kSignedA) != 0) *
           field_of(b, term, 8, (flags & kSignedB) != 0);
  }
  return sum;
}

}  // namespace

void decode_dot_product(Decoder& decoder) {
  const bool has_two_terms = decoder.opcode() == "dp2a";
  uint64_t flags = has_two_terms && decoder.take_one({"lo", "hi"}) == 1 ? kUpperBytes : 0;
  const Type a = decoder.take_type();
  const Type b = decoder.take_type();
  if (a.bytes != 4 || b.bytes != 4 || a.is_float() || b.is_float()) refuse_type(decoder);
  flags |= (a.is_signed() ? kSignedA : 0) | (b.is_signed() ? kSignedB : 0);
  decoder.emit(has_two_terms ? kLanewise<dot_product<2>> : kLanewise<dot_product<4>>,
               {decoder.destination(0, a), decoder.source(1, a), decoder.source(2, b),
                decoder.source(3, a), decoder.constant(flags)});
}

void decode_integer_arithmetic(Decoder& decoder, Type type) {
  const std::string_view opcode = decoder.opcode();
  if (opcode.starts_with("add") || opcode.starts_with("sub")) {
    emit_sum(decoder, type, decoder.source(1, type), decoder.source(2, type));
  } else if (opcode == "mul" || opcode.starts_with("mad")) {
    decode_product(decoder, type);
  } else if (opcode == "neg") {
    emit_uniform(
        decoder,
        for_word(decoder, type, []<typename T>(T) { return kLanewise<negate_wrapping<T>>; }), type,
        1);
  } else {
    const Handler handler = for_integer(decoder, type, [&]<typename T>(T) -> Handler {
      if (opcode == "div") return kLanewise<quotient<T>>;
      if (opcode == "rem") return kLanewise<remainder<T>>;
      if (opcode == "min") return kLanewise<minimum<T>>;
      if (opcode == "max") return kLanewise<maximum<T>>;
      if constexpr (std::is_signed_v<T>) {
        if (opcode == "abs") return kLanewise<absolute_wrapping<T>>;
      }
      refuse_type(decoder);
    });
    emit_uniform(decoder, handler, type, opcode == "abs" ? 1 : 2);
  }
}

}  // namespace frit::emulator
