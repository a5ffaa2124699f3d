#include <algorithm>
#include <bit>
#include <optional>
#include <vector>

#include "kernel/checks/checks.h"
#include "kernel/ir/queries.h"
#include "support/match.h"
#include "support/text.h"

namespace frit::kernel {
namespace {

using graph::Op;

constexpr int kWordBits = 64;
constexpr int kLeastSwizzleBytes = 128;

/// An integer as a base, plus a part that varies in multiples of `2^steady_bits`.
///
/// The plan guards the alignment of parameters. So a base that depends on one is unknown, and is
/// assumed to be aligned, as is the result of any operator that this analysis does not model.
struct LowBits {
  std::optional<uint64_t> base;
  int steady_bits = kWordBits;

  static LowBits any() { return {0, 0}; }
  int base_zeros() const { return std::countr_zero(base.value_or(0)); }

  bool may_be_multiple_of(int size) const {
    return std::min(base_zeros(), steady_bits) >= std::countr_zero(static_cast<unsigned>(size));
  }
};

LowBits operator+(const LowBits& a, const LowBits& b) {
  return {a.base && b.base ? std::optional(*a.base + *b.base) : std::nullopt,
          std::min(a.steady_bits, b.steady_bits)};
}

LowBits operator*(const LowBits& a, const LowBits& b) {
  const bool is_known = (a.base && b.base) || a.base == 0U || b.base == 0U;
  return {is_known ? std::optional(a.base.value_or(0) * b.base.value_or(0)) : std::nullopt,
          std::min({a.steady_bits + b.base_zeros(), b.steady_bits + a.base_zeros(),
                    a.steady_bits + b.steady_bits, kWordBits})};
}

class WidthChecker {
 public:
  explicit WidthChecker(const Kernel& kernel)
      : kernel_(kernel), bits_(kernel.instructions.size()) {}

  void visit(Id id) {
    const Operation& operation = kernel_.instructions[id].operation;
    bits_[id] = low_bits(id);
    const Type type = working_type(kernel_, id);
    if (const Address* address = address_of(operation)) check_access(id, *address, type);
    if (const auto* copy = kernel_.as<Copy>(id)) {
      for (const Address& end : {copy->from, copy->to}) check_access(id, end, type);
    }
    if (const auto* load = kernel_.as<LoadMatrices>(id)) {
      check_access(id, load->address,
                   {kernel_.type(load->address.buffer).dtype, load->address.width});
    }
    if (const auto* scratch = kernel_.as<Scratch>(id)) check_scratch(id, *scratch);
  }

 private:
  LowBits low_bits(Id id) const {
    if (const auto known = integer_of(kernel_, id)) return {*known};
    return match(
        kernel_.instructions[id].operation, [](const ThreadIndex&) { return LowBits::any(); },
        [](const BlockIndex&) { return LowBits::any(); },
        [](const Load&) { return LowBits::any(); },
        [&](const For& op) { return bits_[op.begin] + LowBits::any() * LowBits{op.step}; },
        [&](const Quotient& op) { return part_of(op.dividend); },
        [&](const Apply& op) { return low_bits(op); }, [](const auto&) { return LowBits{}; });
  }

  LowBits low_bits(const Apply& op) const {
    const LowBits& a = bits_[op.operands.front()];
    const LowBits& b = bits_[op.operands.back()];
    const LowBits minus_one{~uint64_t{0}};
    switch (op.op) {
      case Op::Cast: return a;
      case Op::Neg: return a * minus_one;
      case Op::Add: return a + b;
      case Op::Sub: return a + b * minus_one;
      case Op::Mul: return a * b;
      case Op::ShiftRight: return part_of(op.operands[0]);
      default: return {};
    }
  }

  /// If the dividend takes every value, so does the quotient.
  LowBits part_of(Id dividend) const {
    return bits_[dividend].steady_bits == 0 ? LowBits::any() : LowBits{};
  }

  void check_access(Id id, const Address& address, Type type) const {
    const int width = address.width;
    if (width == 1) return;
    const auto require = [&](bool holds, std::string_view otherwise) {
      if (!holds) {
        refuse(id, strformat("moves {} lanes of {} at once, {}", width, type.dtype, otherwise));
      }
    };
    require(width > 0 && std::has_single_bit(static_cast<unsigned>(width)),
            "which is not a power of two");
    require(width <= kWidestAccessBytes / size_of(type.dtype), "which is over 16 bytes");
    require(type.lanes % width == 0, "which does not divide its lanes");
    require(!address.lane_offsets, "though each has an offset of its own");
    const auto* scratch = kernel_.as<Scratch>(address.buffer);
    require(bits_[address.offset].may_be_multiple_of(width),
            scratch != nullptr && scratch->swizzle
                ? "from a misaligned offset, and may cross a chunk of its swizzle"
                : "from a misaligned offset");
  }

  void check_scratch(Id id, const Scratch& scratch) const {
    if (!bits_[scratch.offset].may_be_multiple_of(kWidestAccessBytes)) {
      refuse(id, "starts at an offset that is no multiple of 16 bytes");
    }
    if (!scratch.swizzle) return;
    const int64_t bytes = scratch.swizzle->period * size_of(kernel_.type(id).dtype);
    if (bytes < kLeastSwizzleBytes || !std::has_single_bit(static_cast<uint64_t>(bytes))) {
      refuse(id, strformat("has a swizzle of {} bytes, which is no power of two from 128", bytes));
    }
  }

  const Kernel& kernel_;
  std::vector<LowBits> bits_;
};

}  // namespace

void check_widths(const Kernel& kernel, const Nest& nest) {
  WidthChecker checker(kernel);
  walk(kernel, nest.body, [&](Id id) { checker.visit(id); });
}

}  // namespace frit::kernel
