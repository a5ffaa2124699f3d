#include "machine/warp.h"

#include <algorithm>

#include "machine/launch.h"

namespace frit::emulator {
namespace {

void blend(uint32_t* __restrict target, const uint32_t* __restrict values, LaneMask lanes) {
  for (int lane = 0; lane < kLanes; ++lane) {
    const uint32_t keep = -static_cast<uint32_t>((lanes & kLaneBits[lane]) == 0);
    target[lane] = (target[lane] & keep) | (values[lane] & ~keep);
  }
}

}  // namespace

LaneMask lanes_equal_to(const Row& row, uint32_t value) {
  LaneMask lanes = 0;
  for (int lane = 0; lane < kLanes; ++lane)
    lanes |= kLaneBits[lane] & -static_cast<uint32_t>(row[lane] == value);
  return lanes;
}

void Warp::write(Slot first, const Row* values, int rows, LaneMask lanes) {
  for (int i = 0; i < rows; ++i) blend(registers_[first + i].data(), values[i].data(), lanes);
}

Warp::Warp(Launch& launch, int index, Row* registers)
    : launch_(launch),
      index_(index),
      registers_(registers),
      constants_(launch.program.constants.data()),
      local_(size_t{launch.program.local_bytes} * kLanes) {
  fill_with_garbage(local_);
  const Extents& block = launch.config.block;
  for (int lane = 0; lane < kLanes; ++lane) {
    const int thread = index * kLanes + lane;
    if (thread < launch.threads()) present_ |= lane_bit(lane);
    identity_[kThreadIndex][lane] = thread % block[0];
    identity_[kThreadIndex + 1][lane] = thread / block[0] % block[1];
    identity_[kThreadIndex + 2][lane] = thread / block[0] / block[1];
    identity_[kLaneIndex][lane] = lane;
  }
  for (int axis = 0; axis < 3; ++axis) {
    identity_[kBlockExtent + axis].fill(block[axis]);
    identity_[kGridExtent + axis].fill(launch.config.grid[axis]);
  }
  identity_[kWarpIndex].fill(index);
  identity_[kDynamicShared].fill(kSharedBase + launch.program.static_shared_bytes);
}

void Warp::start() {
  std::ranges::copy(identity_, registers_);
  for (int axis = 0; axis < 3; ++axis) {
    registers_[kBlockIndex + axis].fill(launch_.block_index[axis]);
  }
  pending_copies.clear();
  live_ = present_;
  add(runnable_, launch_.program.code.data(), live_);
}

void Warp::add(std::vector<Group>& groups, const Instruction* next, LaneMask lanes) {
  if (lanes == 0) return;
  for (Group& group : groups) {
    if (group.next != next) continue;
    group.lanes |= lanes;
    return;
  }
  groups.push_back({next, lanes});
}

void Warp::run() {
  try {
    while (!runnable_.empty()) {
      const auto deepest = std::ranges::max_element(
          runnable_, {}, [](const Group& group) { return group.next->depth; });
      const Group group = *deepest;
      runnable_.erase(deepest);
      advance(group);
      if (!at_rendezvous_.empty()) release_teams();
    }
    if (!at_rendezvous_.empty()) {
      const auto [next, lanes] = at_rendezvous_[0];
      const LaneMask members = row(kMembers)[first_lane(lanes)];
      const LaneMask arrived = lanes & lanes_equal_to(row(kMembers), members);
      current_ = next;
      fault(first_lane(lanes), {"lanes ", Hex{members & live_ & ~arrived}, " of the mask ",
                                Hex{members}, " never arrive with that mask"});
    }
  } catch (const Fault& fault) {
    fail_at(*current_, fault);
  }
}

/// Runs a group until it branches or waits, or reaches a place where another might join it.
void Warp::advance(Group group) {
  const bool is_alone = runnable_.empty();
  const Instruction* next = group.next;
  uint64_t operations = 0;
  for (;;) {
    const Instruction& instruction = *next++;
    current_ = &instruction;
    operations += instruction.starts_operation;
    LaneMask active = group.lanes;
    if (instruction.guard != kNoSlot) {
      const LaneMask passing = true_lanes(row(instruction.guard));
      active &= instruction.guard_is_negated ? ~passing : passing;
    }
    if (active != 0 && instruction.flow != Flow::Next) {
      add(runnable_, next, group.lanes & ~active);
      transfer(instruction, active);
      break;
    }
    if (active != 0) instruction.handler(*this, instruction, active);
    if (!is_alone && next->is_branch_target) {
      add(runnable_, next, group.lanes);
      break;
    }
  }
  launch_.instructions += operations * std::popcount(group.lanes);
}

void Warp::transfer(const Instruction& instruction, LaneMask lanes) {
  switch (instruction.flow) {
    case Flow::Next: break;
    case Flow::Branch: add(runnable_, &launch_.program.code[instruction.immediate], lanes); break;
    case Flow::Exit: live_ &= ~lanes; break;
    case Flow::WarpSync: add(at_rendezvous_, &instruction, lanes); break;
    case Flow::BlockSync: add(at_barrier_, &instruction, lanes); break;
  }
}

/// The lanes of a group whose live members all wait with the same mask, at the same kind of
/// instruction.
LaneMask Warp::complete_teams(const Group& group) const {
  LaneMask peers = 0;
  for (const Group& other : at_rendezvous_) {
    if (other.next->handler == group.next->handler) peers |= other.lanes;
  }
  LaneMask complete = 0;
  for (LaneMask rest = group.lanes; rest != 0;) {
    const LaneMask members = row(kMembers)[first_lane(rest)];
    const LaneMask team = peers & lanes_equal_to(row(kMembers), members);
    if (const LaneMask strangers = team & rest & ~members) {
      fault(first_lane(strangers), {"the thread is not in its own mask ", Hex{members}});
    }
    if ((members & live_) == team) complete |= team;
    rest &= ~team;
  }
  return complete & group.lanes;
}

void Warp::release_teams() {
  std::array<LaneMask, kLanes> released;
  for (size_t i = 0; i < at_rendezvous_.size(); ++i) {
    current_ = at_rendezvous_[i].next;
    released[i] = complete_teams(at_rendezvous_[i]);
  }
  for (size_t i = 0; i < at_rendezvous_.size(); ++i) {
    if (released[i] == 0) continue;
    current_ = at_rendezvous_[i].next;
    current_->handler(*this, *current_, released[i]);
    at_rendezvous_[i].lanes &= ~released[i];
    add(runnable_, current_ + 1, released[i]);
  }
  std::erase_if(at_rendezvous_, [](const Group& group) { return group.lanes == 0; });
}

void Warp::require_all_at(const Instruction& barrier) const {
  const auto reject = [&](LaneMask lanes, Message reason) {
    fail_at(barrier, Fault(Result::LaunchFailed, first_lane(lanes),
                           join({"not all threads reach this barrier: ", join(reason)})));
  };
  if (live_ != present_) reject(present_ & ~live_, {"this one has exited"});
  for (const auto& [next, lanes] : at_barrier_) {
    if (next != &barrier) reject(lanes, {"this one waits at line ", next->line});
  }
}

void Warp::leave_barrier() {
  const Instruction& instruction = *barrier();
  if (instruction.handler) instruction.handler(*this, instruction, live_);
  at_barrier_.clear();
  add(runnable_, &instruction + 1, live_);
}

void Warp::fail_at(const Instruction& instruction, const Fault& fault) const {
  const auto [x, y, z] = launch_.block_index;
  fail(fault.result,
       {"kernel ", launch_.program.name, ", PTX line ", instruction.line, ", block (", x, ", ", y,
        ", ", z, "), thread ", index_ * kLanes + fault.lane, ": ", fault.what()});
}

}  // namespace frit::emulator
