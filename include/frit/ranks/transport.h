#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "frit/combine.h"
#include "frit/device.h"
#include "frit/dtype.h"

// For a program that has a communication library of its own. Frit's Python package uses these for
// PyTorch's process groups. A program under MPI needs none of them.

namespace frit {

/// A process's place among those of its job, and among those on its host.
struct Ranks {
  int size = 1;
  int rank = 0;
  int local_size = 1;
  int local_rank = 0;
};

/// Divides the ranks into lists of one length, each of which runs a collective by itself. A rank's
/// place in its list decides which block it has. With no lists, all the ranks are one group.
using Groups = std::vector<std::vector<int>>;

enum class CollectiveKind : uint8_t { AllReduce, ReduceScatter, AllGather, AllToAll };

/// One collective, on dense memory. A block has `count` elements, which may be none.
///
///                   source            target            they may overlap if
///   all_reduce      a block           a block           they are the same
///   reduce_scatter  one per rank      a block           the target is this rank's block
///   all_gather      a block           one per rank      the source is this rank's block
///   all_to_all      one per rank      one per rank      never
struct Transfer {
  CollectiveKind kind = CollectiveKind::AllReduce;
  ops::Combine reduction = ops::Combine::Sum;
  DType dtype = DType::Float32;
  int64_t count = 0;
  const std::byte* source = nullptr;
  std::byte* target = nullptr;

  int64_t block_bytes() const { return count * size_of(dtype); }
};

/// A block for each rank, `stride` bytes apart. With a stride of zero, all have the same one.
template <typename Byte>
struct Blocks {
  Byte* first = nullptr;
  int64_t stride = 0;

  Byte* operator[](int rank) const { return first + rank * stride; }
  Blocks operator+(int64_t bytes) const { return {first + bytes, stride}; }
};

/// Moves host memory among some ranks. Frit sees to it that all of them make the same calls.
class Transport {
 public:
  static constexpr int64_t kLongestMessage = 4 << 20;

  virtual ~Transport() = default;

  /// A shorter message spends much of its time on latency.
  virtual int64_t shortest_efficient_message() const = 0;

  /// Fills `all` with a few bytes from each rank, whose own are already in place. A rank that
  /// `may_sleep` may have hours to wait, and should leave its core to others.
  virtual void gather(std::byte* all, int64_t bytes, bool may_sleep) = 0;

  /// Sends each other rank `bytes` of its block of `sources`, and puts what it sends in its block
  /// of `targets`.
  virtual void exchange(Blocks<const std::byte> sources, Blocks<std::byte> targets,
                        int64_t bytes) = 0;

  /// Runs the library's own collective, or returns false if `exchange` is to be used instead. The
  /// choice must be the same on every rank.
  virtual bool try_collective(const Transfer& transfer) = 0;

  /// Every rank calls it at once, with the members of its own group.
  virtual std::unique_ptr<Transport> split(const std::vector<int>& members) = 0;
};

/// How to reach the ranks of a job that MPI did not start.
struct TransportSource {
  /// This process's place, if the library knows one. It is asked only if there is no launcher.
  std::function<std::optional<Ranks>()> find_ranks;
  /// Waits for every rank, or throws `Unsupported`.
  std::function<std::unique_ptr<Transport>(const Ranks&)> join;
};

/// Call it before any use of the ranks.
void set_transport_source(TransportSource source);

/// A collective that another library runs, exactly as it would for the program itself. So the other
/// ranks need not use Frit, and nothing checks that they agree.
class ForeignCollective {
 public:
  /// Waits for the collective. On a GPU it only makes the stream wait.
  using Wait = std::function<void()>;

  virtual ~ForeignCollective() = default;

  /// How many ranks take part.
  virtual int size() const = 0;
  /// Frit runs independent steps until it calls the result.
  virtual Wait start(const Transfer& transfer, Device device) const = 0;
};

}  // namespace frit
