#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace frit::emulator {

/// A fundamental type of PTX, such as .u32 or .bf16x2.
struct Type {
  enum class Kind : uint8_t { Bits, Unsigned, Signed, Float, Float16, BFloat16, Predicate };

  Kind kind = Kind::Bits;
  uint8_t bytes = 0;

  bool operator==(const Type&) const = default;

  bool is_signed() const { return kind == Kind::Signed; }
  bool is_integer() const { return kind <= Kind::Signed; }
  bool is_float() const { return kind == Kind::Float; }
  bool is_half() const { return kind == Kind::Float16 || kind == Kind::BFloat16; }
  bool is_half_pair() const { return is_half() && bytes == 4; }
  bool is_wide() const { return bytes == 8; }
};

constexpr Type kB16{Type::Kind::Bits, 2};
constexpr Type kB32{Type::Kind::Bits, 4};
constexpr Type kB64{Type::Kind::Bits, 8};
constexpr Type kF32{Type::Kind::Float, 4};
constexpr Type kF64{Type::Kind::Float, 8};
constexpr Type kPredicate{Type::Kind::Predicate, 1};

/// Takes a name without its dot.
std::optional<Type> type_named(std::string_view name);

}  // namespace frit::emulator
