#include "distributed/mpi/transport.h"

#include <algorithm>
#include <chrono>
#include <ranges>
#include <span>
#include <thread>

#include "support/fail.h"

namespace frit::distributed {
namespace {

constexpr int64_t kTextBytes = 4000;

std::string_view name_of(Topic topic) {
  switch (topic) {
    case Topic::Agreement:
    case Topic::Setup: return "execute";
    case Topic::Barrier: return "barrier";
    case Topic::Replay: return "replay";
    case Topic::AllReduce: return "all_reduce";
    case Topic::ReduceScatter: return "reduce_scatter";
    case Topic::AllGather: return "all_gather";
    case Topic::AllToAll: return "all_to_all";
    case Topic::Explanation:
    case Topic::Withdrawal:
    case Topic::Exit: break;
  }
  unreachable();
}

bool is_absence(Topic topic) { return topic == Topic::Withdrawal || topic == Topic::Exit; }

/// A line for each distinct text that is not empty, such as "ranks 0, 2: has exited".
std::string by_rank(std::span<const std::string> texts) {
  std::string lines;
  for (auto text = texts.begin(); text != texts.end(); ++text) {
    if (text->empty() || std::find(texts.begin(), text, *text) != text) continue;
    std::vector<size_t> ranks;
    for (size_t rank = 0; rank < texts.size(); ++rank) {
      if (texts[rank] == *text) ranks.push_back(rank);
    }
    lines += strformat("\n  rank{} {}: {}", ranks.size() == 1 ? "" : "s", join(ranks), *text);
  }
  return lines;
}

}  // namespace

Transport::Transport() {
  // A communicator of its own keeps its messages apart from the program's.
  mpi_.duplicate(mpi_.world, &communicator_);
  mpi_.set_error_handler(communicator_, mpi_.errors_return);
  mpi_.size(communicator_, &size_);
  mpi_.rank(communicator_, &rank_);
  for (int step = 1; step < size_; ++step) peers_.push_back((rank_ + step) % size_);
  sends_.resize(size_);
  receives_.resize(size_);
  topics_.resize(size_);
  hashes_.resize(size_);
}

void Transport::exchange(Topic topic, Blocks<const std::byte> sources, Blocks<std::byte> targets,
                         int64_t bytes) {
  const std::lock_guard lock(mutex_);
  if (!try_exchange(topic, sources, targets, bytes)) raise_mismatch(topic, bytes);
}

void Transport::agree(uint64_t hash, const std::function<std::string()>& describe) {
  const std::lock_guard lock(mutex_);
  hashes_[rank_] = hash;
  const Blocks<std::byte> hashes{reinterpret_cast<std::byte*>(hashes_.data()), sizeof hash};
  if (!try_exchange(Topic::Agreement, {hashes[rank_]}, hashes, sizeof hash)) {
    raise_mismatch(Topic::Agreement, 0);
  }
  if (std::ranges::count(hashes_, hash) == size_) return;
  fail(
      "execute: the ranks disagree on their collectives; each must run the same ones, on tensors "
      "of one shape and dtype{}",
      by_rank(gather_texts(describe())));
}

void Transport::withdraw(std::string_view reason) {
  const std::lock_guard lock(mutex_);
  if (!try_exchange(Topic::Withdrawal, {}, {}, 0))
    gather_texts(strformat("raised an error: {}", reason));
}

bool Transport::leave(std::string_view farewell) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return false;
  while (!try_exchange(Topic::Exit, {}, {}, 0)) gather_texts(farewell);
  return true;
}

bool Transport::try_exchange(Topic topic, Blocks<const std::byte> sources,
                             Blocks<std::byte> targets, int64_t bytes) {
  ensure(bytes <= kLongestMessage, "a long message is sent in pieces");
  const auto length = static_cast<int>(bytes);
  for (const int peer : peers_) {
    mpi_.start_send(sources[peer], length, mpi_.byte, peer, static_cast<int>(topic), communicator_,
                    &sends_[peer]);
  }
  // Each message is probed first: over TCP, Open MPI overruns a receive buffer that is too short.
  topics_[rank_] = topic;
  std::vector<std::vector<std::byte>> strays;
  for (const int peer : peers_ | std::views::reverse) {
    const mpi::Status status = await_message(peer, is_absence(topic));
    int offered = 0;
    mpi_.count_of(&status, mpi_.byte, &offered);
    topics_[peer] = static_cast<Topic>(status.tag);
    const bool is_expected = topics_[peer] == topic && offered == length;
    mpi_.start_receive(is_expected ? targets[peer] : strays.emplace_back(offered).data(), offered,
                       mpi_.byte, peer, status.tag, communicator_, &receives_[peer]);
  }
  mpi::Status ignored{};
  for (const int peer : peers_) {
    mpi_.wait(&receives_[peer], &ignored);
    mpi_.wait(&sends_[peer], &ignored);
  }
  return strays.empty();
}

mpi::Status Transport::await_message(int peer, bool may_sleep) const {
  mpi::Status status{};
  for (int has_come = 0;;) {
    mpi_.probe(peer, mpi::kAnyTag, communicator_, &has_come, &status);
    if (has_come != 0) return status;
    if (may_sleep) std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
}

void Transport::raise_mismatch(Topic topic, int64_t bytes) {
  if (std::ranges::any_of(topics_, is_absence)) {
    fail("{}: another rank cannot take part{}", name_of(topic), by_rank(gather_texts({})));
  }
  const std::string length = bytes > 0 ? strformat(", with {} bytes for each rank", bytes) : "";
  fail("{}: the ranks are out of step; all must make the same calls in the same order{}",
       name_of(topic), by_rank(gather_texts(strformat("is in {}{}", name_of(topic), length))));
}

std::vector<std::string> Transport::gather_texts(std::string_view text) {
  std::vector<char> all(size_ * kTextBytes);
  text.copy(&all[rank_ * kTextBytes], kTextBytes - 1);
  const Blocks<std::byte> blocks{reinterpret_cast<std::byte*>(all.data()), kTextBytes};
  ensure(try_exchange(Topic::Explanation, {blocks[rank_]}, blocks, kTextBytes),
         "every rank sees the trouble that one does");
  std::vector<std::string> texts;
  for (int rank = 0; rank < size_; ++rank) texts.emplace_back(&all[rank * kTextBytes]);
  return texts;
}

}  // namespace frit::distributed
