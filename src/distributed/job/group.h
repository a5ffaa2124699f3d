#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "frit/ranks/transport.h"
#include "runtime/device.h"

namespace frit::distributed {

/// Reduces arrays of `count` elements on the queue's device, in order, into `target`, which may be
/// one of them. Halves are combined in float32, and rounded once.
using Combiner = void (*)(std::span<const std::byte* const> operands, std::byte* target,
                          int64_t count, DType dtype, ops::Combine reduction,
                          const runtime::Queue& queue);

/// The ranks that run a collective together, and their library.
///
/// A collective that the library lacks, or runs more slowly, is built from messages between every
/// pair. One rank then reduces each element, in the order of the ranks.
class Group {
 public:
  /// `rank` is this one's place in the group.
  Group(int size, int rank, Combiner combiner) : size_(size), rank_(rank), combiner_(combiner) {}
  virtual ~Group() = default;

  void run(const Transfer& transfer, const runtime::Queue& queue);

 protected:
  /// Runs the library's own collective, if it is to be used.
  virtual bool try_collective(const Transfer& transfer, const runtime::Queue& queue) = 0;

  /// Sends each rank, this one too, its block of `sources`, and puts what it sends in its block of
  /// `targets`.
  virtual void move(Blocks<const std::byte> sources, Blocks<std::byte> targets, int64_t bytes,
                    const runtime::Queue& queue) = 0;

  /// The same, but reduces what they send into `target`, which may be this rank's source.
  virtual void reduce(Blocks<const std::byte> sources, std::byte* target, int64_t count,
                      DType dtype, ops::Combine reduction, const runtime::Queue& queue) = 0;

  const int size_;
  const int rank_;
  const Combiner combiner_;

 private:
  void all_reduce(const Transfer& transfer, const runtime::Queue& queue);
};

}  // namespace frit::distributed
