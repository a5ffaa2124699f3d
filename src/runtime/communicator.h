#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <string>
#include <string_view>

#include "frit/ranks/transport.h"
#include "runtime/device.h"

namespace frit::runtime {

/// What a plan needs of the other ranks, for the tensors of one device. It lives as long as the
/// process.
///
/// Every rank makes the same calls in the same order: `agree`, and then a call's collectives. Each
/// of them raises an error if another rank has withdrawn from it or has exited, and if no transport
/// joins the ranks.
class Communicator {
 public:
  Communicator(int size, int rank) : size_(size), rank_(rank) {}
  virtual ~Communicator() = default;

  int size() const { return size_; }
  int rank() const { return rank_; }

  /// Waits for every rank. Unless all gave the same hash, each raises an error that quotes what
  /// they `describe`, such as "all_reduce of float32 [8, 32]". That is called only then.
  virtual void agree(uint64_t hash, const std::function<std::string()>& describe) = 0;

  /// For a rank that is about to raise an error, and so will not reach the `agree` or `resume` that
  /// the others go on to. They raise `reason` there, and all are then in step for the next call. It
  /// is not for an error that the communicator itself raised, which every rank has.
  virtual void withdraw(std::string_view reason) noexcept = 0;

  /// The same for a rank that is past those, and will not reach a collective. Nothing can stop a
  /// GPU from waiting there, so on one this ends the job.
  virtual void abandon(std::string_view reason) noexcept { withdraw(reason); }

  /// Takes the place of `agree` in a call that repeats one on which the ranks have agreed. It only
  /// ensures that no collective waits for ever for a rank that has gone.
  virtual void resume() {}

  /// Gets ready for collectives among `groups`. Every rank calls it, straight after `agree`.
  virtual void connect(const Groups& groups) = 0;

  /// On a GPU it is queued on the stream.
  virtual void run(const Transfer& transfer, const Groups& groups, const Queue& queue) = 0;

  /// How many ranks each of `groups` has.
  int size_in(const Groups& groups) const {
    return groups.empty() ? size_ : static_cast<int>(groups.front().size());
  }

 private:
  int size_;
  int rank_;
};

/// Runs `work`, which prepares a call, and withdraws from the call if it raises an error. `ranks`
/// is null for one with no collective.
void before_meeting(Communicator* ranks, const auto& work) {
  try {
    work();
  } catch (const std::exception& error) {
    if (ranks != nullptr) ranks->withdraw(error.what());
    throw;
  }
}

}  // namespace frit::runtime
