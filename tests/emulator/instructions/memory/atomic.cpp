#include <algorithm>
#include <cstring>

#include "instructions/memory/spaces.h"
#include "instructions/opcodes.h"
#include "instructions/rounding.h"
#include "instructions/typing.h"

namespace frit::emulator {
namespace {

enum class Operation : uint8_t {
  Add,
  Min,
  Max,
  Increment,
  Decrement,
  And,
  Or,
  Xor,
  Exchange,
  Swap
};

struct Options {
  Operation operation;
  Type type;
  uint8_t unused = 0;
};

uint16_t add_halves(uint16_t a, uint16_t b, bool is_bfloat) {
  const double sum = double{half_to_float(a, is_bfloat)} + half_to_float(b, is_bfloat);
  return round_to_half(sum, is_bfloat, Rounding::Nearest);
}

uint32_t add_floats(uint32_t a, uint32_t b, bool flushes) {
  const auto flush = [&](uint32_t bits) {
    return flushes && (bits & 0x7f800000) == 0 ? bits & 0x80000000 : bits;
  };
  const float sum = std::bit_cast<float>(flush(a)) + std::bit_cast<float>(flush(b));
  return std::isnan(sum) ? kCanonicalNan : flush(std::bit_cast<uint32_t>(sum));
}

uint64_t sum(Type type, uint64_t a, uint64_t b, Space space) {
  if (type.is_integer()) return a + b;
  // Only the unit that serves global memory flushes subnormals.
  if (type == kF32) return add_floats(a, b, space != Space::Shared);
  if (type == kF64)
    return std::bit_cast<uint64_t>(std::bit_cast<double>(a) + std::bit_cast<double>(b));
  const bool is_bfloat = type.kind == Type::Kind::BFloat16;
  return add_halves(a, b, is_bfloat) | uint64_t{add_halves(a >> 16, b >> 16, is_bfloat)} << 16;
}

/// The values have no bits above their type's.
uint64_t updated(Options options, Space space, uint64_t old, uint64_t b, uint64_t c) {
  const uint64_t sign = uint64_t{options.type.is_signed()} << (8 * options.type.bytes - 1);
  switch (options.operation) {
    case Operation::Add: return sum(options.type, old, b, space);
    case Operation::Min: return std::min(old ^ sign, b ^ sign) ^ sign;
    case Operation::Max: return std::max(old ^ sign, b ^ sign) ^ sign;
    case Operation::Increment: return old >= b ? 0 : old + 1;
    case Operation::Decrement: return old == 0 || old > b ? b : old - 1;
    case Operation::And: return old & b;
    case Operation::Or: return old | b;
    case Operation::Xor: return old ^ b;
    case Operation::Exchange: return b;
    case Operation::Swap: break;
  }
  return old == b ? c : old;
}

void update(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const auto options = std::bit_cast<Options>(instruction.immediate);
  const size_t bytes = options.type.bytes;
  Request request(Request::Kind::Atomic, instruction.access, warp.index());
  warp.resolve(request, lanes);
  for (const int lane : Lanes{lanes}) {
    const auto operand = [&](int index) -> uint64_t {
      const Row* rows = &warp.row(instruction.slots[index]);
      if (bytes == 8) return read_lane<uint64_t>(rows, lane);
      return bytes == 4 ? read_lane<uint32_t>(rows, lane) : read_lane<uint16_t>(rows, lane);
    };
    uint64_t old = 0;
    std::memcpy(&old, request.data[lane], bytes);
    const uint64_t value = updated(options, instruction.access.space, old, operand(1), operand(2));
    std::memcpy(request.data[lane], &value, bytes);
    write_lane(&warp.writable_row(instruction.slots[0]), lane, old);
  }
}

void check_type(Decoder& decoder, Operation operation, Type type) {
  if (type.is_half()) decoder.require("noftz");
  if (type.kind == Type::Kind::BFloat16) decoder.require_target(90);
  const bool is_valid = type.is_integer() ? type.bytes >= (operation == Operation::Swap ? 2 : 4)
                                          : operation == Operation::Add && type != kPredicate;
  if (!is_valid) refuse_type(decoder);
}

}  // namespace

void decode_atomic(Decoder& decoder) {
  const bool has_result = decoder.opcode() == "atom";
  const auto operation = Operation(
      decoder.take_one({"add", "min", "max", "inc", "dec", "and", "or", "xor", "exch", "cas"}));
  const Type type = decoder.take_type();
  check_type(decoder, operation, type);
  take_order(decoder);

  const size_t address_index = has_result ? 1 : 0;
  Access access = decoder.access(address_index, take_space(decoder), type.bytes, true);
  access.is_strong = true;
  const Slot b = decoder.source(address_index + 1, type);
  const Slot c = operation == Operation::Swap ? decoder.source(address_index + 2, type) : b;
  const Slot old = decoder.temporary();
  Instruction& instruction = decoder.emit(update, {old, b, c});
  instruction.access = access;
  instruction.immediate = std::bit_cast<uint32_t>(Options{operation, type});
  if (has_result) decoder.move(decoder.destination(0, type), old, type);
}

}  // namespace frit::emulator
