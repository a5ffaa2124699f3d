#include "ptx/type.h"

#include <utility>

namespace frit::emulator {

std::optional<Type> type_named(std::string_view name) {
  using enum Type::Kind;
  static constexpr std::pair<std::string_view, Type> kTypes[] = {
      {"f32", kF32},
      {"s32", {Signed, 4}},
      {"b32", kB32},
      {"u32", {Unsigned, 4}},
      {"s64", {Signed, 8}},
      {"u64", {Unsigned, 8}},
      {"b64", kB64},
      {"f64", kF64},
      {"pred", kPredicate},
      {"b16", kB16},
      {"u16", {Unsigned, 2}},
      {"s16", {Signed, 2}},
      {"b8", {Bits, 1}},
      {"u8", {Unsigned, 1}},
      {"s8", {Signed, 1}},
      {"f16", {Float16, 2}},
      {"f16x2", {Float16, 4}},
      {"bf16", {BFloat16, 2}},
      {"bf16x2", {BFloat16, 4}},
  };
  for (const auto& [known, type] : kTypes) {
    if (known == name) return type;
  }
  return std::nullopt;
}

}  // namespace frit::emulator
