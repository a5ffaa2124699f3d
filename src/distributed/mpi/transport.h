#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "distributed/mpi/mpi_library.h"

namespace frit::distributed {

/// What an exchange is for.
enum class Topic : uint8_t {
  Agreement,
  Barrier,
  Replay,
  Setup,
  AllReduce,
  ReduceScatter,
  AllGather,
  AllToAll,
  Explanation,
  Withdrawal,
  Exit,
};

/// A block for each rank, `stride` bytes apart. With a stride of zero, all have the same one.
template <typename Byte>
struct Blocks {
  Byte* first = nullptr;
  int64_t stride = 0;

  Byte* operator[](int rank) const { return first + rank * stride; }
  Blocks operator+(int64_t bytes) const { return {first + bytes, stride}; }
};

/// Moves bytes among the ranks' hosts, over MPI.
///
/// All that it does is an exchange, in which each rank sends each other rank one message, tagged
/// with its topic. So a rank that fails or exits can take part in whatever exchange comes next,
/// and every rank sees that there. Inside one of MPI's own collectives, they would wait for ever.
class Transport {
 public:
  static constexpr int64_t kLongestMessage = 4 << 20;

  /// Waits for every rank. MPI must be running.
  Transport();

  int size() const { return size_; }
  int rank() const { return rank_; }

  /// Sends `bytes` of each other rank's block of `sources` to it, and puts what it sends in its
  /// block of `targets`. Unless all ranks have this topic and length, each raises an error.
  void exchange(Topic topic, Blocks<const std::byte> sources, Blocks<std::byte> targets,
                int64_t bytes);
  /// One with no data.
  void meet(Topic topic) { exchange(topic, {}, {}, 0); }

  /// See `runtime::Communicator`.
  void agree(uint64_t hash, const std::function<std::string()>& describe);
  void withdraw(std::string_view reason);

  /// Answers every exchange with `farewell`, until all the ranks are exiting. Returns false at once
  /// if another thread is in one.
  bool leave(std::string_view farewell);

 private:
  /// Fills in `topics_`, and returns whether all the ranks' messages were alike.
  bool try_exchange(Topic topic, Blocks<const std::byte> sources, Blocks<std::byte> targets,
                    int64_t bytes);
  /// A rank that is absent may sleep: the others may have hours of work left, and need its core.
  mpi::Status await_message(int peer, bool may_sleep) const;

  [[noreturn]] void raise_mismatch(Topic topic, int64_t bytes);
  std::vector<std::string> gather_texts(std::string_view text);

  const mpi::Library& mpi_ = mpi::library();
  mpi::Handle communicator_ = nullptr;
  int size_ = 0;
  int rank_ = 0;
  /// The other ranks, from the next one on, so that they do not all start with the same.
  std::vector<int> peers_;

  /// Guards the rest, which have an element for each rank.
  std::mutex mutex_;
  std::vector<mpi::Handle> sends_;
  std::vector<mpi::Handle> receives_;
  std::vector<Topic> topics_;
  std::vector<uint64_t> hashes_;
};

}  // namespace frit::distributed
