#include "distributed/job/roll_call.h"

#include <algorithm>
#include <span>
#include <utility>

#include "support/collective.h"
#include "support/fail.h"
#include "support/hash.h"

namespace frit::distributed {
namespace {

constexpr int64_t kTextBytes = 4000;

std::string_view name_of(Topic topic) {
  return topic == Topic::Barrier ? "barrier" : topic == Topic::Replay ? "replay" : "execute";
}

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

RollCall::RollCall(std::unique_ptr<Transport> transport, const Ranks& ranks)
    : transport_(std::move(transport)), ranks_(ranks), answers_(ranks.size) {}

bool RollCall::Answer::is_absent() const {
  return static_cast<Topic>(topic) == Topic::Withdrawal || static_cast<Topic>(topic) == Topic::Exit;
}

void RollCall::meet(Topic topic) {
  const std::lock_guard lock(mutex_);
  if (!try_meet(topic)) raise_mismatch(name_of(topic));
}

void RollCall::meet_for(const Transfer& transfer) {
  const std::lock_guard lock(mutex_);
  const int64_t bytes = transfer.block_bytes();
  if (!try_meet(Topic::Collective, hash_combine(bytes, static_cast<uint64_t>(transfer.kind))))
    raise_mismatch(frit::name_of(transfer.kind), strformat(", with blocks of {} bytes", bytes));
}

void RollCall::agree(uint64_t hash, const std::function<std::string()>& describe) {
  const std::lock_guard lock(mutex_);
  if (try_meet(Topic::Agreement, hash)) return;
  if (std::ranges::count(answers_, answers_[ranks_.rank].topic, &Answer::topic) != ranks_.size)
    raise_mismatch(name_of(Topic::Agreement));
  fail(
      "execute: the ranks disagree on their collectives; each must run the same ones, on tensors "
      "of one shape and dtype{}",
      by_rank(gather_texts(describe())));
}

void RollCall::withdraw(std::string_view reason) {
  const std::lock_guard lock(mutex_);
  if (!try_meet(Topic::Withdrawal)) gather_texts(strformat("raised an error: {}", reason));
}

bool RollCall::leave(std::string_view farewell) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return false;
  while (!try_meet(Topic::Exit)) gather_texts(farewell);
  return true;
}

bool RollCall::try_meet(Topic topic, uint64_t detail) {
  const Answer own = answers_[ranks_.rank] = {static_cast<uint64_t>(topic), detail};
  transport_->gather(reinterpret_cast<std::byte*>(answers_.data()), sizeof own, own.is_absent());
  return std::ranges::count(answers_, own) == ranks_.size;
}

void RollCall::raise_mismatch(std::string_view activity, std::string_view detail) {
  if (std::ranges::any_of(answers_, &Answer::is_absent))
    fail("{}: another rank cannot take part{}", activity, by_rank(gather_texts({})));
  fail("{}: the ranks are out of step; all must make the same calls in the same order{}", activity,
       by_rank(gather_texts(strformat("is in {}{}", activity, detail))));
}

std::vector<std::string> RollCall::gather_texts(std::string_view text) {
  std::vector<char> all(ranks_.size * kTextBytes);
  text.copy(&all[ranks_.rank * kTextBytes], kTextBytes - 1);
  transport_->gather(reinterpret_cast<std::byte*>(all.data()), kTextBytes, false);
  std::vector<std::string> texts;
  for (int rank = 0; rank < ranks_.size; ++rank) texts.emplace_back(&all[rank * kTextBytes]);
  return texts;
}

}  // namespace frit::distributed
