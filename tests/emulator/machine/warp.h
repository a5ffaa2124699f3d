#pragma once

#include <cstddef>
#include <vector>

#include "machine/program.h"
#include "machine/request.h"

namespace frit::emulator {

class Launch;

LaneMask lanes_equal_to(const Row& row, uint32_t value);
inline LaneMask true_lanes(const Row& row) { return ~lanes_equal_to(row, 0); }

/// A cp.async that has been issued and not yet waited for.
struct PendingCopy {
  int lane;
  uint32_t group;
  uint32_t address;
  uint32_t bytes;
  std::array<std::byte, 16> data;
};

/// Up to 32 threads, under independent thread scheduling.
///
/// The lanes at one instruction form a group and run together. Of several groups, the one that is
/// deepest in the post-dominator tree runs, so the others wait for it where their paths must meet.
class Warp {
 public:
  Warp(Launch& launch, int index, Row* registers);

  Launch& launch() const { return launch_; }
  int index() const { return index_; }
  /// The lanes that exist and have not exited.
  LaneMask live() const { return live_; }

  const Row& row(Slot slot) const {
    return slot >= kFirstConstant ? constants_[slot - kFirstConstant] : registers_[slot];
  }
  Row& writable_row(Slot slot) { return registers_[slot]; }
  void write(Slot first, const Row* values, int rows, LaneMask lanes);

  /// Finds and checks the bytes that each lane of a request addresses.
  void resolve(Request& request, LaneMask lanes);

  /// Begins the launch's current block.
  void start();
  /// Runs until every lane has exited or stands at a block barrier.
  void run();

  /// A block barrier at which some lanes stand, or null.
  const Instruction* barrier() const { return at_barrier_.empty() ? nullptr : at_barrier_[0].next; }
  void require_all_at(const Instruction& barrier) const;
  void leave_barrier();

  std::vector<PendingCopy> pending_copies;
  Row committed_groups{};

 private:
  struct Group {
    const Instruction* next;
    LaneMask lanes;
  };

  static void add(std::vector<Group>& groups, const Instruction* next, LaneMask lanes);

  void advance(Group group);
  void transfer(const Instruction& instruction, LaneMask lanes);
  LaneMask complete_teams(const Group& group) const;
  void release_teams();
  [[noreturn]] void fail_at(const Instruction& instruction, const Fault& fault) const;

  void resolve_in(Space space, Request& request, LaneMask lanes);

  Launch& launch_;
  int index_;
  Row* registers_;
  const Row* constants_;
  std::array<Row, kCarry> identity_{};  ///< The rows that tell a thread who and where it is.
  std::vector<std::byte> local_;

  LaneMask present_ = 0;
  LaneMask live_ = 0;
  const Instruction* current_ = nullptr;
  std::vector<Group> runnable_;
  std::vector<Group> at_rendezvous_;
  std::vector<Group> at_barrier_;
};

}  // namespace frit::emulator
