#include "instructions/opcodes.h"
#include "instructions/typing.h"
#include "machine/launch.h"

// Barriers, shuffles and votes. A lane leaves its value in kExchange before it waits, since its
// partners may wait at another copy of the instruction, with other registers.

namespace frit::emulator {
namespace {

enum class Shuffle : uint8_t { Up, Down, Butterfly, Index };

/// The lane to read, or none if that is out of range.
template <Shuffle kMode>
std::optional<int> source_lane(int lane, uint32_t b, uint32_t c) {
  const int amount = static_cast<int>(b % kLanes);
  const int segment_mask = static_cast<int>((c >> 8) % kLanes);
  const int first = lane & segment_mask;
  const int bound = first | (static_cast<int>(c % kLanes) & ~segment_mask);
  int source = first | (amount & ~segment_mask);
  if (kMode == Shuffle::Up) source = lane - amount;
  if (kMode == Shuffle::Down) source = lane + amount;
  if (kMode == Shuffle::Butterfly) source = lane ^ amount;
  const bool is_in_range = kMode == Shuffle::Up ? source >= bound : source <= bound;
  return is_in_range ? std::optional(source) : std::nullopt;
}

template <Shuffle kMode>
void shuffle(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  Row& values = warp.writable_row(instruction.slots[0]);
  Row& in_range = warp.writable_row(instruction.slots[1]);
  const Row& b = warp.row(instruction.slots[2]);
  const Row& c = warp.row(instruction.slots[3]);
  const Row& members = warp.row(kMembers);
  const Row& shown = warp.row(kExchange);
  for (const int lane : Lanes{lanes}) {
    const std::optional<int> found = source_lane<kMode>(lane, b[lane], c[lane]);
    const int source = found.value_or(lane);
    if ((members[lane] & warp.live() & lane_bit(source)) == 0) {
      fault(lane, {"a shuffle reads lane ", source, ", which has exited or is not in the mask ",
                   Hex{members[lane]}});
    }
    values[lane] = shown[source];
    in_range[lane] = found.has_value();
  }
}

void decode_shuffle(Decoder& decoder) {
  static constexpr Handler kModes[] = {shuffle<Shuffle::Up>, shuffle<Shuffle::Down>,
                                       shuffle<Shuffle::Butterfly>, shuffle<Shuffle::Index>};
  decoder.require("sync");
  decoder.require("b32");
  const Handler handler = kModes[decoder.take_one({"up", "down", "bfly", "idx"})];
  const ptx::Operand& results = decoder.operand(0);
  const bool is_pair = results.kind == ptx::Operand::Kind::Pair;
  decoder.move(kExchange, decoder.source(1, kB32));
  decoder.emit_collective(
      handler, decoder.source(4, kB32),
      {decoder.destination(is_pair ? results.items[0] : results, kB32),
       is_pair ? decoder.destination(results.items[1], kPredicate) : decoder.temporary(),
       decoder.source(2, kB32), decoder.source(3, kB32)});
}

enum class Vote : uint8_t { All, Any, Uniform, Ballot };

void vote(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const LaneMask ayes = true_lanes(warp.row(kExchange));
  for (const int lane : Lanes{lanes}) {
    const LaneMask voters = warp.row(kMembers)[lane] & warp.live();
    const LaneMask ballot = ayes & voters;
    uint32_t& result = warp.writable_row(instruction.slots[0])[lane];
    switch (Vote(instruction.immediate)) {
      case Vote::All: result = ballot == voters; break;
      case Vote::Any: result = ballot != 0; break;
      case Vote::Uniform: result = ballot == voters || ballot == 0; break;
      case Vote::Ballot: result = ballot; break;
    }
  }
}

void decode_vote(Decoder& decoder) {
  decoder.require("sync");
  const int mode = decoder.take_one({"all", "any", "uni", "ballot"});
  const Type type = decoder.take_type();
  if (type != (Vote(mode) == Vote::Ballot ? kB32 : kPredicate)) refuse_type(decoder);
  decoder.move(kExchange, decoder.source(1, kPredicate));
  decoder.emit_collective(vote, decoder.source(2, kB32), {decoder.destination(0, type)}).immediate =
      mode;
}

void read_active_mask(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  for (const int lane : Lanes{lanes}) warp.writable_row(instruction.slots[0])[lane] = lanes;
}

void decode_active_mask(Decoder& decoder) {
  decoder.require("b32");
  decoder.emit(read_active_mask, {decoder.destination(0, kB32)});
}

void pass_warp_barrier(Warp& warp, const Instruction&, LaneMask lanes) {
  while (lanes != 0) {
    const LaneMask team = warp.row(kMembers)[first_lane(lanes)] & warp.live();
    warp.launch().clock.pass_warp_barrier(warp.index(), team);
    lanes &= ~team;
  }
}

void read_barrier_votes(Warp& warp, const Instruction& instruction, LaneMask) {
  const int ayes = warp.launch().barrier_votes;
  const int results[] = {ayes, ayes == warp.launch().threads(), ayes > 0};
  warp.writable_row(instruction.slots[0]).fill(results[instruction.immediate]);
}

void decode_barrier(Decoder& decoder) {
  if (decoder.take("warp")) {
    decoder.require("sync");
    decoder.emit_collective(pass_warp_barrier, decoder.source(0, kB32), {});
    return;
  }
  decoder.take("cta");
  decoder.take("aligned");
  decoder.program().has_block_barrier = true;
  // All threads must meet at one instruction, so the barrier's number tells nothing more.
  if (decoder.take_one({"sync", "red"}) == 0) {
    decoder.integer(0);
    decoder.emit(nullptr, {}).flow = Flow::BlockSync;
    return;
  }
  const int reduction = decoder.take_one({"popc", "and", "or"});
  decoder.integer(1);
  decoder.move(kExchange, decoder.source(2, kPredicate));
  Instruction& instruction =
      decoder.emit(read_barrier_votes, {decoder.destination(0, decoder.take_type())});
  instruction.flow = Flow::BlockSync;
  instruction.immediate = reduction;
}

}  // namespace

std::span<const Opcode> collective_opcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"shfl", decode_shuffle}, {"vote", decode_vote},       {"activemask", decode_active_mask},
      {"bar", decode_barrier},  {"barrier", decode_barrier},
  };
  return kOpcodes;
}

}  // namespace frit::emulator
