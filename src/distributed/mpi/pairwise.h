#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "distributed/mpi/transport.h"
#include "runtime/communicator.h"

namespace frit::distributed {

/// Reduces two or more arrays of `count` elements on the queue's device, in order, into `target`,
/// which may be one of them. Halves are combined in float32, and rounded once.
using Combiner = void (*)(std::span<const std::byte* const> operands, std::byte* target,
                          int64_t count, DType dtype, ops::Combine reduction,
                          const runtime::Queue& queue);

/// Builds each collective from messages between every pair of ranks. One rank then reduces each
/// element, in the order of the ranks, so results are the same bits everywhere and every time.
class PairwiseCommunicator : public runtime::Communicator {
 public:
  explicit PairwiseCommunicator(Combiner combiner);

  void agree(uint64_t hash, const std::function<std::string()>& describe) override;
  void withdraw(std::string_view reason) noexcept override;

  void all_reduce(const void* source, void* target, int64_t count, DType dtype,
                  ops::Combine reduction, const runtime::Queue& queue) override;
  void reduce_scatter(const void* source, void* target, int64_t count, DType dtype,
                      ops::Combine reduction, const runtime::Queue& queue) override;
  void all_gather(const void* source, void* target, int64_t count, DType dtype,
                  const runtime::Queue& queue) override;
  void all_to_all(const void* source, void* target, int64_t count, DType dtype,
                  const runtime::Queue& queue) override;

 protected:
  /// Sends each rank, this one too, its block of `sources`, and puts what it sends in its block of
  /// `targets`.
  virtual void move(Topic topic, Blocks<const std::byte> sources, Blocks<std::byte> targets,
                    int64_t bytes, const runtime::Queue& queue) = 0;

  /// The same, but reduces what they send into `target`, which may be this rank's source.
  virtual void reduce(Topic topic, Blocks<const std::byte> sources, std::byte* target,
                      int64_t count, DType dtype, ops::Combine reduction,
                      const runtime::Queue& queue) = 0;

  const Combiner combiner_;
};

}  // namespace frit::distributed
