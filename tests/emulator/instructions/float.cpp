#include <limits>

#include "instructions/opcodes.h"
#include "instructions/rounding.h"
#include "instructions/typing.h"

// Arithmetic on .f32 and .f64. An approximate instruction gives the host's result, which is within
// the error that PTX allows but need not be what a GPU gives.

namespace frit::emulator {
namespace {

template <typename T>
using BitsOf = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <typename T>
T fused_multiply_add(T a, T b, T c) {
  return std::fma(a, b, c);
}

template <typename T>
T divide(T a, T b) {
  return a / b;
}

template <typename T>
T reciprocal(T a) {
  return 1 / a;
}

template <typename T>
T square_root(T a) {
  return std::sqrt(a);
}

template <typename T>
T reciprocal_root(T a) {
  return static_cast<T>(1 / std::sqrt(double{a}));
}

template <typename T>
T negate(T a) {
  return -a;
}

template <typename T>
T absolute(T a) {
  return std::abs(a);
}

/// In bits, since libdevice passes NaNs through it.
template <typename T>
BitsOf<T> copy_sign(T sign, T magnitude) {
  return std::bit_cast<BitsOf<T>>(std::copysign(magnitude, sign));
}

/// A NaN loses to a number, and -0 is less than +0.
template <typename T, bool kIsMinimum>
T extremum(T a, T b) {
  const bool is_less =
      (a < b) | ((a == b) & (std::bit_cast<BitsOf<T>>(a) > std::bit_cast<BitsOf<T>>(b)));
  return std::isnan(b) | (!std::isnan(a) & (is_less == kIsMinimum)) ? a : b;
}

template <bool kIsMinimum>
float extremum_or_nan(float a, float b) {
  return std::isunordered(a, b) ? a + b : extremum<float, kIsMinimum>(a, b);
}

/// div.approx multiplies by a reciprocal, which underflows for the largest divisors.
float divide_roughly(float a, float b) { return std::abs(b) > 0x1p126F ? a * (0 / b) : a / b; }

float power_of_two(float a) { return std::exp2(a); }
float binary_logarithm(float a) { return std::log2(a); }
float sine(float a) { return std::sin(a); }
float cosine(float a) { return std::cos(a); }
float hyperbolic_tangent(float a) { return std::tanh(a); }

/// `property` counts in the order of decode_test's modifiers.
template <typename T>
bool has_property(T a, uint32_t property) {
  const bool is_subnormal = a != 0 && std::abs(a) < std::numeric_limits<T>::min();
  const bool properties[] = {std::isfinite(a),
                             std::isinf(a),
                             !std::isnan(a),
                             std::isnan(a),
                             std::isfinite(a) && !is_subnormal,
                             is_subnormal};
  return properties[property % std::size(properties)];
}

void decode_test(Decoder& decoder, Type type) {
  const int property =
      decoder.take_one({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  decoder.emit(
      for_float(decoder, type, []<typename T>(T) { return kLanewise<has_property<T>>; }),
      {decoder.destination(0, kPredicate), decoder.source(1, type), decoder.constant(property)});
}

struct Form {
  /// What an instruction must say about its precision.
  enum Precision : uint8_t { Exact, MayRound, Rounds, Approximate };

  std::string_view opcode;
  Precision precision;
  size_t arity;
  Handler single;
  Handler wide = nullptr;
};

constexpr Form kForms[] = {
    {"add", Form::MayRound, 2, kLanewise<add<float>>, kLanewise<add<double>>},
    {"sub", Form::MayRound, 2, kLanewise<subtract<float>>, kLanewise<subtract<double>>},
    {"mul", Form::MayRound, 2, kLanewise<multiply<float>>, kLanewise<multiply<double>>},
    {"fma", Form::Rounds, 3, kLanewise<fused_multiply_add<float>>,
     kLanewise<fused_multiply_add<double>>},
    {"mad", Form::Rounds, 3, kLanewise<fused_multiply_add<float>>,
     kLanewise<fused_multiply_add<double>>},
    {"div", Form::Rounds, 2, kLanewise<divide<float>>, kLanewise<divide<double>>},
    {"rcp", Form::Rounds, 1, kLanewise<reciprocal<float>>, kLanewise<reciprocal<double>>},
    {"sqrt", Form::Rounds, 1, kLanewise<square_root<float>>, kLanewise<square_root<double>>},
    {"neg", Form::Exact, 1, kLanewise<negate<float>>, kLanewise<negate<double>>},
    {"abs", Form::Exact, 1, kLanewise<absolute<float>>, kLanewise<absolute<double>>},
    {"copysign", Form::Exact, 2, kLanewise<copy_sign<float>>, kLanewise<copy_sign<double>>},
    {"min", Form::Exact, 2, kLanewise<extremum<float, true>>, kLanewise<extremum<double, true>>},
    {"max", Form::Exact, 2, kLanewise<extremum<float, false>>, kLanewise<extremum<double, false>>},
    {"div", Form::Approximate, 2, kLanewise<divide_roughly>},
    {"rcp", Form::Approximate, 1, kLanewise<reciprocal<float>>, kLanewise<reciprocal<double>>},
    {"sqrt", Form::Approximate, 1, kLanewise<square_root<float>>},
    {"rsqrt", Form::Approximate, 1, kLanewise<reciprocal_root<float>>,
     kLanewise<reciprocal_root<double>>},
    {"ex2", Form::Approximate, 1, kLanewise<power_of_two>},
    {"lg2", Form::Approximate, 1, kLanewise<binary_logarithm>},
    {"sin", Form::Approximate, 1, kLanewise<sine>},
    {"cos", Form::Approximate, 1, kLanewise<cosine>},
    {"tanh", Form::Approximate, 1, kLanewise<hyperbolic_tangent>},
};

const Form& take_form(Decoder& decoder) {
  const bool is_approximate = decoder.take("approx");
  for (const Form& form : kForms) {
    if (form.opcode == decoder.opcode() &&
        (form.precision == Form::Approximate) == is_approximate) {
      return form;
    }
  }
  decoder.refuse({"unknown instruction for floats"});
}

Rounding take_rounding_of(Decoder& decoder, const Form& form) {
  if (form.precision == Form::Exact || form.precision == Form::Approximate)
    return Rounding::Nearest;
  if (form.opcode == "div" && decoder.take("full")) return Rounding::Nearest;
  const std::optional<Rounding> rounding = take_rounding(decoder);
  if (!rounding && form.precision == Form::Rounds) decoder.refuse({"expected a rounding mode"});
  return rounding.value_or(Rounding::Nearest);
}

}  // namespace

void decode_float_arithmetic(Decoder& decoder, Type type) {
  if (decoder.opcode() == "testp") {
    decode_test(decoder, type);
    return;
  }
  const Form& form = take_form(decoder);
  Handler handler = type.is_wide() ? form.wide : form.single;
  if (!handler) refuse_type(decoder);
  if ((form.opcode == "min" || form.opcode == "max") && type == kF32 && decoder.take("NaN")) {
    decoder.require_target(80);
    handler =
        form.opcode == "min" ? kLanewise<extremum_or_nan<true>> : kLanewise<extremum_or_nan<false>>;
  }
  const bool flushes = (type == kF32 || form.precision == Form::Approximate) && decoder.take("ftz");
  // rcp.approx.ftz.f64 and rsqrt.approx.ftz.f64 read and compute only the high 32 bits.
  const bool is_coarse = flushes && type.is_wide();

  std::array<Slot, 3> sources{};
  for (size_t i = 0; i < form.arity; ++i) {
    sources[i] = decoder.source(i + 1, type);
    if (flushes) sources[i] = flushed(decoder, sources[i], type);
    if (is_coarse) decoder.move(sources[i], decoder.constant(0));
  }
  const Slot result = decoder.destination(0, type);
  emit_rounded(decoder, take_rounding_of(decoder, form), handler,
               {result, sources[0], sources[1], sources[2]});
  if (flushes) emit_flush(decoder, result, type);
  if (is_coarse) decoder.move(result, decoder.constant(0));
  if (type == kF32 && decoder.take("sat")) emit_saturation(decoder, result, type);
}

}  // namespace frit::emulator
