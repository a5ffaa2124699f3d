#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// A kernel, decoded for running a warp at a time.

namespace frit::emulator {

constexpr int kLanes = 32;

using LaneMask = uint32_t;
constexpr LaneMask kAllLanes = ~LaneMask{0};

constexpr LaneMask lane_bit(int lane) { return LaneMask{1} << lane; }
constexpr int first_lane(LaneMask lanes) { return std::countr_zero(lanes); }

/// The lanes of a mask, for a range-based loop.
struct Lanes {
  LaneMask rest;

  Lanes begin() const { return *this; }
  static Lanes end() { return {0}; }
  int operator*() const { return first_lane(rest); }
  void operator++() { rest &= rest - 1; }
  bool operator==(const Lanes&) const = default;
};

/// 32 bits for each lane. A 64-bit register is two rows, low then high; a predicate is 0 or 1;
/// above a narrower value the bits mean nothing.
struct alignas(64) Row : std::array<uint32_t, kLanes> {};

/// Loops that look lanes' bits up here vectorise better than those that shift.
inline constexpr Row kLaneBits = [] {
  Row bits{};
  for (int lane = 0; lane < kLanes; ++lane) bits[lane] = lane_bit(lane);
  return bits;
}();

/// The index of a row among a warp's registers, or from kFirstConstant among a program's constants.
using Slot = uint32_t;
constexpr Slot kFirstConstant = Slot{1} << 31;
constexpr Slot kNoSlot = ~Slot{0};

constexpr Slot high_half(Slot slot) { return slot + 1; }

// The rows that every program has.
constexpr Slot kThreadIndex = 0;  // Each of these four has x, y and z.
constexpr Slot kBlockIndex = 3;
constexpr Slot kBlockExtent = 6;
constexpr Slot kGridExtent = 9;
constexpr Slot kLaneIndex = 12;
constexpr Slot kWarpIndex = 13;
constexpr Slot kDynamicShared = 14;  // Its address, in 64 bits.
constexpr Slot kCarry = 16;
constexpr Slot kMembers = 17;   // The lanes that a lane waits for, at a warp's rendezvous.
constexpr Slot kExchange = 18;  // What it shows to them, or to a block's barrier.
constexpr Slot kFirstTemporary = 19;
constexpr Slot kFirstRegister = kFirstTemporary + 48;

enum class Space : uint8_t {
  Global,  ///< Constants live here too.
  Shared,
  Local,
  Parameter,
  Generic,
  Argument,  ///< A called function's parameters: local memory that is no traffic.
};

/// A generic address is a global one, or this plus an address in another space.
constexpr int kWindowShift = 48;
constexpr uint64_t window_of(Space space) { return static_cast<uint64_t>(space) << kWindowShift; }

/// Where shared memory starts, so that a null address is outside it.
constexpr uint32_t kSharedBase = 1024;

/// How an instruction addresses memory.
struct Access {
  Space space = Space::Generic;
  uint8_t bytes = 0;
  bool has_wide_base = false;
  bool is_non_coherent = false;  ///< ld.global.nc
  bool is_strong = false;        ///< Volatile or ordered, and so allowed to race.
  uint16_t used_bytes = 0xffff;  ///< A bit for each byte of a load whose value matters.
  Slot base = kNoSlot;
  int64_t offset = 0;
};

enum class Flow : uint8_t {
  Next,
  Branch,  ///< To the instruction `immediate`.
  Exit,
  WarpSync,   ///< The handler runs once the lanes of kMembers have arrived.
  BlockSync,  ///< The handler, if any, runs once the whole block has arrived.
};

class Warp;
struct Instruction;
using Handler = void (*)(Warp&, const Instruction&, LaneMask);

/// One step. A PTX instruction becomes several where its modifiers are steps of their own.
struct Instruction {
  Handler handler = nullptr;
  Flow flow = Flow::Next;
  bool is_branch_target = false;
  bool starts_operation = false;
  bool guard_is_negated = false;
  Slot guard = kNoSlot;
  std::array<Slot, 5> slots{};  ///< Destinations come first.
  uint32_t immediate = 0;
  uint32_t line = 0;
  uint32_t depth = 0;  ///< The number of instructions on every path from here to the exit.
  Access access;
};

struct Parameter {
  uint32_t offset;
  uint32_t bytes;
};

using Extents = std::array<uint32_t, 3>;

struct Program {
  std::string name;
  std::vector<Instruction> code;
  std::vector<Row> constants;
  Slot rows = kFirstRegister;

  std::vector<Parameter> parameters;
  uint32_t parameter_bytes = 0;
  uint32_t local_bytes = 0;
  uint32_t static_shared_bytes = 0;
  std::optional<uint32_t> max_threads;
  std::optional<Extents> required_block;

  bool has_block_barrier = false;
  bool has_fence = false;
  /// The narrowest accesses, which set how finely races need to be tracked.
  uint8_t shared_granule = 16;
  uint8_t global_store_granule = 16;
};

constexpr uint64_t round_up(uint64_t value, uint64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

}  // namespace frit::emulator
