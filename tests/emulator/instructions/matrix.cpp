#include <cstring>

#include "instructions/opcodes.h"
#include "instructions/typing.h"
#include "support/half.h"

// Tensor cores. A warp holds an 8x8 matrix of halves in one register: lane 4r + q has columns 2q
// and 2q + 1 of row r, the first in its low bits. The operands of mma are made of such tiles:
//
//   A, 16 x k        B, k x 8, stored transposed      C and D, 16 x 8, a float in each register
//   | a0  a2 |       | b0 |                           | c0 c1 |
//   | a1  a3 |       | b1 |                           | c2 c3 |
//
// With k = 8 there are no a2, a3 and b1.

namespace frit::emulator {
namespace {

constexpr int kTile = 8;
constexpr int kLanesPerRow = 4;

void require_whole_warp(LaneMask lanes) {
  if (lanes == kAllLanes) return;
  fault(first_lane(lanes), {"a matrix instruction needs all 32 lanes, and has ", Hex{lanes}});
}

/// Lane 8m + r gives the address of row r of tile m.
template <bool kTransposes>
void load_tiles(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  require_whole_warp(lanes);
  const int tiles = static_cast<int>(instruction.immediate);
  Request request(Request::Kind::Load, instruction.access, warp.index());
  warp.resolve(request, kAllLanes >> (kLanes - tiles * kTile));
  for (int tile = 0; tile < tiles; ++tile) {
    uint16_t elements[kTile][kTile];
    for (int row = 0; row < kTile; ++row) {
      std::memcpy(elements[row], request.data[tile * kTile + row], sizeof elements[row]);
    }
    Row& fragment = warp.writable_row(instruction.slots[tile]);
    for (int lane = 0; lane < kLanes; ++lane) {
      const int row = lane / kLanesPerRow;
      const int column = lane % kLanesPerRow * 2;
      fragment[lane] = kTransposes
                           ? elements[column][row] | uint32_t{elements[column + 1][row]} << 16
                           : elements[row][column] | uint32_t{elements[row][column + 1]} << 16;
    }
  }
}

/// A tile's elements, row by row.
template <float (*kWiden)(uint16_t)>
std::array<float, kTile * kTile> unpack_tile(const Row& fragment) {
  std::array<float, kTile * kTile> elements;
  for (int lane = 0; lane < kLanes; ++lane) {
    elements[2 * lane] = kWiden(static_cast<uint16_t>(fragment[lane]));
    elements[2 * lane + 1] = kWiden(static_cast<uint16_t>(fragment[lane] >> 16));
  }
  return elements;
}

/// The slots are the first of the consecutive rows of C, A and B, and D replaces C. PTX leaves the
/// order and rounding of the sum open; here it is in order, and each step rounds to nearest.
template <float (*kWiden)(uint16_t)>
void multiply_tiles(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  require_whole_warp(lanes);
  Row* const accumulators = &warp.writable_row(instruction.slots[0]);
  float sums[2 * kTile][kTile];
  const auto sum_of = [&](int index, int lane) -> float& {
    return sums[index / 2 * kTile + lane / kLanesPerRow][lane % kLanesPerRow * 2 + index % 2];
  };
  for (int index = 0; index < 4; ++index) {
    for (int lane = 0; lane < kLanes; ++lane)
      sum_of(index, lane) = read_lane<float>(&accumulators[index], lane);
  }
  for (uint32_t step = 0; step < instruction.immediate; ++step) {
    const auto stored_b = unpack_tile<kWiden>(warp.row(instruction.slots[2] + step));
    float b[kTile][kTile];
    for (int i = 0; i < kTile * kTile; ++i) b[i % kTile][i / kTile] = stored_b[i];
    for (int half = 0; half < 2; ++half) {
      const auto a = unpack_tile<kWiden>(warp.row(instruction.slots[1] + 2 * step + half));
      for (int k = 0; k < kTile; ++k) {
        for (int m = 0; m < kTile; ++m) {
          for (int n = 0; n < kTile; ++n) sums[half * kTile + m][n] += a[m * kTile + k] * b[k][n];
        }
      }
    }
  }
  for (int index = 0; index < 4; ++index) {
    for (int lane = 0; lane < kLanes; ++lane)
      write_lane(&accumulators[index], lane, sum_of(index, lane));
  }
}

/// Copies a vector operand to consecutive rows.
Slot gather(Decoder& decoder, size_t index, int count, Type type) {
  const Slot first = decoder.temporary(count);
  Slot next = first;
  for (const ptx::Operand& item : decoder.items(index, count)) {
    decoder.move(next++, decoder.source(item, type));
  }
  return first;
}

}  // namespace

void decode_matrix_load(Decoder& decoder) {
  decoder.require_target(75);
  for (const char* modifier : {"sync", "aligned", "m8n8", "b16"}) decoder.require(modifier);
  const int tiles = 1 << decoder.take_one({"x1", "x2", "x4"});
  const Space space = decoder.take_any({"shared", "shared::cta"}) ? Space::Shared : Space::Generic;
  const Access access = decoder.access(1, space, kTile * sizeof(uint16_t), false);
  std::array<Slot, 5> fragments{};
  for (int i = 0; i < tiles; ++i)
    fragments[i] = decoder.destination(decoder.items(0, tiles)[i], kB32);
  Instruction& instruction =
      decoder.emit_collective(decoder.take("trans") ? load_tiles<true> : load_tiles<false>,
                              decoder.constant(kAllLanes), {});
  instruction.slots = fragments;
  instruction.access = access;
  instruction.immediate = tiles;
}

void decode_matrix_multiply(Decoder& decoder) {
  for (const char* modifier : {"sync", "aligned", "row", "col"}) decoder.require(modifier);
  const int steps = 1 + decoder.take_one({"m16n8k8", "m16n8k16"});
  const std::array types{decoder.take_type(), decoder.take_type(), decoder.take_type(),
                         decoder.take_type()};
  const Type half = types[1];
  if (types != std::array{kF32, half, half, kF32} || !half.is_half() || half.is_half_pair()) {
    refuse_type(decoder);
  }
  const bool is_bfloat = half.kind == Type::Kind::BFloat16;
  decoder.require_target(is_bfloat || steps > 1 ? 80 : 75);

  const Slot a = gather(decoder, 1, 2 * steps, kB32);
  const Slot b = gather(decoder, 2, steps, kB32);
  Slot sum = gather(decoder, 3, 4, kF32);
  decoder
      .emit_collective(
          is_bfloat ? multiply_tiles<bfloat16_to_float> : multiply_tiles<float16_to_float>,
          decoder.constant(kAllLanes), {sum, a, b})
      .immediate = steps;
  for (const ptx::Operand& item : decoder.items(0, 4)) {
    decoder.move(decoder.destination(item, kF32), sum++);
  }
}

}  // namespace frit::emulator
