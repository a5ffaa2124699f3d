#include <cstring>

#include "instructions/extend.h"
#include "instructions/memory/spaces.h"
#include "instructions/opcodes.h"
#include "instructions/typing.h"
#include "machine/launch.h"

// An access moves one, two or four pieces, each of which is a row: an element of up to 32 bits, or
// half of a wider one.

namespace frit::emulator {
namespace {

template <typename Piece, int kPieces>
struct Transfer {
  static void load(Warp& warp, const Instruction& instruction, LaneMask lanes) {
    Request request(Request::Kind::Load, instruction.access, warp.index());
    warp.resolve(request, lanes);
    Row* rows[kPieces];
    for (int i = 0; i < kPieces; ++i) rows[i] = &warp.writable_row(instruction.slots[i]);
    for (const int lane : Lanes{lanes}) {
      Piece pieces[kPieces];
      std::memcpy(pieces, request.data[lane], sizeof pieces);
      for (int i = 0; i < kPieces; ++i) (*rows[i])[lane] = pieces[i];
    }
  }

  /// From an address that the decoder has found to be valid.
  static void load_parameter(Warp& warp, const Instruction& instruction, LaneMask lanes) {
    Piece pieces[kPieces];
    std::memcpy(pieces, &warp.launch().config.parameters[instruction.access.offset], sizeof pieces);
    for (int i = 0; i < kPieces; ++i) {
      Row row;
      row.fill(pieces[i]);
      warp.write(instruction.slots[i], &row, 1, lanes);
    }
  }

  static void store(Warp& warp, const Instruction& instruction, LaneMask lanes) {
    Request request(Request::Kind::Store, instruction.access, warp.index());
    warp.resolve(request, lanes);
    const Row* rows[kPieces];
    for (int i = 0; i < kPieces; ++i) rows[i] = &warp.row(instruction.slots[i]);
    for (const int lane : Lanes{lanes}) {
      Piece pieces[kPieces];
      for (int i = 0; i < kPieces; ++i) pieces[i] = static_cast<Piece>((*rows[i])[lane]);
      if ((request.contested & lane_bit(lane)) != 0 &&
          std::memcmp(request.data[lane], pieces, sizeof pieces) != 0) {
        const Stamp rival = request.rivals[lane];
        request.reject(
            Result::LaunchFailed, lane, instruction.access.space,
            {"races with a write of another value by thread ", rival.thread,
             warp.launch().clock.is_in_this_block(rival.time) ? ": no barrier lies between them"
                                                              : " of another block"});
      }
      std::memcpy(request.data[lane], pieces, sizeof pieces);
    }
  }
};

struct Handlers {
  Handler load;
  Handler load_parameter;
  Handler store;
};

template <typename Piece, int kPieces>
constexpr Handlers kHandlers{Transfer<Piece, kPieces>::load,
                             Transfer<Piece, kPieces>::load_parameter,
                             Transfer<Piece, kPieces>::store};

/// The registers of a scalar or vector operand.
std::span<const ptx::Operand> take_elements(Decoder& decoder, size_t index) {
  if (decoder.take("v2")) return decoder.items(index, 2);
  if (decoder.take("v4")) return decoder.items(index, 4);
  const ptx::Operand& scalar = decoder.operand(index);
  if (scalar.kind == ptx::Operand::Kind::List) return decoder.items(index, 1);
  return {&scalar, 1};
}

const Handlers& handlers_for(Type type, const Access& access) {
  static constexpr Handlers kTable[3][3] = {
      {kHandlers<uint8_t, 1>, kHandlers<uint8_t, 2>, kHandlers<uint8_t, 4>},
      {kHandlers<uint16_t, 1>, kHandlers<uint16_t, 2>, kHandlers<uint16_t, 4>},
      {kHandlers<uint32_t, 1>, kHandlers<uint32_t, 2>, kHandlers<uint32_t, 4>}};
  const unsigned piece_bytes = type.is_wide() ? 4 : type.bytes;
  return kTable[std::countr_zero(piece_bytes)][std::countr_zero(access.bytes / piece_bytes)];
}

Access take_access(Decoder& decoder, size_t index, size_t bytes, bool writes) {
  Access access = decoder.access(index, take_space(decoder), static_cast<int>(bytes), writes);
  access.is_strong = take_order(decoder);
  decoder.take("weak");
  take_cache_hints(decoder);
  return access;
}

void emit_transfer(Decoder& decoder, Handler handler, const Access& access, Type type,
                   std::span<const Slot> registers) {
  Instruction& instruction = decoder.emit(handler, {});
  instruction.access = access;
  size_t piece = 0;
  for (const Slot slot : registers) {
    instruction.slots[piece++] = slot;
    if (type.is_wide()) instruction.slots[piece++] = high_half(slot);
  }
}

bool is_valid_parameter(Decoder& decoder, const Access& access) {
  return access.space == Space::Parameter && access.base == decoder.constant(0) &&
         access.offset >= 0 && access.offset % access.bytes == 0 &&
         access.offset + access.bytes <= decoder.program().parameter_bytes;
}

}  // namespace

void decode_load(Decoder& decoder) {
  const Type type = decoder.take_type();
  const std::span<const ptx::Operand> elements = take_elements(decoder, 0);
  Access access = take_access(decoder, 1, type.bytes * elements.size(), false);
  access.is_non_coherent = access.space == Space::Global && decoder.take("nc");
  std::array<Slot, 4> registers{};
  for (size_t i = 0; i < elements.size(); ++i)
    registers[i] = decoder.destination(elements[i], type);

  const Handlers& handlers = handlers_for(type, access);
  emit_transfer(decoder,
                is_valid_parameter(decoder, access) ? handlers.load_parameter : handlers.load,
                access, type, {registers.data(), elements.size()});
  for (size_t i = 0; i < elements.size(); ++i) {
    const bool is_wide = decoder.is_wide_register(elements[i]);
    if (type.is_signed() || is_wide)
      emit_extension(decoder, registers[i], is_wide, registers[i], type);
  }
}

void decode_store(Decoder& decoder) {
  const Type type = decoder.take_type();
  const std::span<const ptx::Operand> elements = take_elements(decoder, 1);
  const Access access = take_access(decoder, 0, type.bytes * elements.size(), true);
  std::array<Slot, 4> registers{};
  for (size_t i = 0; i < elements.size(); ++i) registers[i] = decoder.source(elements[i], type);
  emit_transfer(decoder, handlers_for(type, access).store, access, type,
                {registers.data(), elements.size()});
}

/// Every store is visible at once, so a fence only tells the search for races what to trust.
void decode_fence(Decoder& decoder) {
  decoder.take_any({"sc", "acq_rel", "acquire", "release"});
  if (decoder.take_one({"cta", "gl", "gpu", "sys"}) != 0) decoder.program().has_fence = true;
}

}  // namespace frit::emulator
