#pragma once

#include <span>
#include <string_view>

#include "decode/decoder.h"

namespace frit::emulator {

/// Decodes the operation that the decoder has begun. Branches and calls are not its job.
void decode_opcode(Decoder& decoder);

/// Decodes a call of `vprintf` or `__assertfail`, which the driver provides, and refuses any other.
/// Its arguments are the operand at `arguments`.
void decode_system_call(Decoder& decoder, std::string_view name, size_t arguments);

struct Opcode {
  std::string_view name;
  void (*decode)(Decoder&);
};

std::span<const Opcode> bit_opcodes();
std::span<const Opcode> collective_opcodes();
std::span<const Opcode> move_opcodes();

// Each refuses an opcode that is not arithmetic on its types.
void decode_integer_arithmetic(Decoder& decoder, Type type);
void decode_float_arithmetic(Decoder& decoder, Type type);
void decode_half_arithmetic(Decoder& decoder, Type type);

void decode_dot_product(Decoder& decoder);
void decode_comparison(Decoder& decoder);
void decode_conversion(Decoder& decoder);
void decode_load(Decoder& decoder);
void decode_store(Decoder& decoder);
void decode_atomic(Decoder& decoder);
void decode_fence(Decoder& decoder);
void decode_async_copy(Decoder& decoder);
void decode_matrix_load(Decoder& decoder);
void decode_matrix_multiply(Decoder& decoder);

}  // namespace frit::emulator
