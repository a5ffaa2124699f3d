#include <cstring>

#include "instructions/lanewise.h"
#include "instructions/memory/spaces.h"
#include "instructions/opcodes.h"
#include "machine/launch.h"

// cp.async. A copy takes its place in shared memory when it is issued, and lands as late as it may:
// when its thread waits for its group.

namespace frit::emulator {
namespace {

/// Starts each lane's copy, with the bytes that it reads. The rest stay zero.
void read_source(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const Row& sizes = warp.row(instruction.slots[0]);
  const uint32_t bytes = instruction.access.bytes;
  Request request(Request::Kind::Load, instruction.access, warp.index());
  for (LaneMask rest = lanes & true_lanes(sizes); rest != 0;) {
    const uint32_t size = sizes[first_lane(rest)];
    if (size > bytes) fault(first_lane(rest), {"cp.async reads ", size, " bytes to copy ", bytes});
    const LaneMask alike = rest & lanes_equal_to(sizes, size);
    request.bytes = size;
    warp.resolve(request, alike);
    rest &= ~alike;
  }
  for (const int lane : Lanes{lanes}) {
    PendingCopy& copy =
        warp.pending_copies.emplace_back(PendingCopy{lane, warp.committed_groups[lane], 0, bytes});
    if (sizes[lane] > 0) std::memcpy(copy.data.data(), request.data[lane], sizes[lane]);
  }
}

/// Gives the copies that `read_source` has just started their destinations.
void claim_destination(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  Request request(Request::Kind::AsyncStore, instruction.access, warp.index());
  warp.resolve(request, lanes);
  for (PendingCopy& copy : std::span(warp.pending_copies).last(std::popcount(lanes))) {
    copy.address = request.addresses[copy.lane];
  }
}

void commit_group(Warp& warp, const Instruction&, LaneMask lanes) {
  for (const int lane : Lanes{lanes}) ++warp.committed_groups[lane];
}

/// Lands all but the `immediate` latest groups.
void wait_for_groups(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  std::erase_if(warp.pending_copies, [&](const PendingCopy& copy) {
    const uint32_t age = warp.committed_groups[copy.lane] - copy.group;
    if ((lanes & lane_bit(copy.lane)) == 0 || age <= instruction.immediate) return false;
    warp.launch().shared.land(copy.address, std::span(copy.data).first(copy.bytes),
                              warp.index() * kLanes + copy.lane);
    return true;
  });
}

uint32_t size_unless(bool is_ignored, uint32_t size) { return is_ignored ? 0 : size; }

/// The last operand is a size, or a predicate that says to read nothing.
Slot source_size(Decoder& decoder, uint64_t bytes) {
  if (decoder.operand_count() < 4) return decoder.constant(bytes);
  const ptx::Operand& last = decoder.operand(3);
  if (last.name.empty() || decoder.symbol(last.name).variable->type != kPredicate) {
    return decoder.source(last, kB32);
  }
  return decoder.compute(kLanewise<size_unless>,
                         {decoder.source(last, kPredicate), decoder.constant(bytes)});
}

void decode_copy(Decoder& decoder) {
  const bool bypasses_l1 = decoder.take_one({"ca", "cg"}) == 1;
  decoder.take_one({"shared", "shared::cta"});
  decoder.require("global");
  take_cache_hints(decoder);
  const uint64_t bytes = decoder.integer(2);
  if (bytes != 16 && (bypasses_l1 || (bytes != 4 && bytes != 8))) {
    decoder.refuse({"cannot copy ", bytes, " bytes"});
  }
  const Access to = decoder.access(0, Space::Shared, static_cast<int>(bytes), true);
  const Access from = decoder.access(1, Space::Global, static_cast<int>(bytes), false);
  decoder.emit(read_source, {source_size(decoder, bytes)}).access = from;
  decoder.emit(claim_destination, {}).access = to;
}

}  // namespace

void decode_async_copy(Decoder& decoder) {
  decoder.require("async");
  decoder.require_target(80);
  if (decoder.take("commit_group")) {
    decoder.emit(commit_group, {});
  } else if (decoder.take("wait_group")) {
    decoder.emit(wait_for_groups, {}).immediate = decoder.integer(0);
  } else if (decoder.take("wait_all")) {
    decoder.emit(commit_group, {});
    decoder.emit(wait_for_groups, {});
  } else {
    decode_copy(decoder);
  }
}

}  // namespace frit::emulator
