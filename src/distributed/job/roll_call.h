#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "frit/ranks/transport.h"

namespace frit::distributed {

/// What a rank has come to do.
enum class Topic : uint8_t {
  Agreement,
  Barrier,
  Replay,
  Setup,
  Collective,
  Withdrawal,
  Exit,
};

/// Keeps all the ranks in step.
///
/// Before any data moves, they *meet*: each tells the others its topic, in a message of a fixed
/// size. A rank that fails or exits answers whichever meeting comes next, so every rank sees that
/// there. Inside one of a library's collectives, they would wait for ever.
class RollCall {
 public:
  RollCall(std::unique_ptr<Transport> transport, const Ranks& ranks);

  /// For use straight after a meeting.
  Transport& transport() { return *transport_; }

  /// These raise an error on every rank unless all have come for the same thing.
  void meet(Topic topic);
  void meet_for(const Transfer& transfer);

  /// See `runtime::Communicator`.
  void agree(uint64_t hash, const std::function<std::string()>& describe);
  void withdraw(std::string_view reason);

  /// Answers every meeting with `farewell`, until all the ranks are exiting. Returns false at once
  /// if another thread is in one.
  bool leave(std::string_view farewell);

 private:
  struct Answer {
    uint64_t topic = 0;
    uint64_t detail = 0;

    bool is_absent() const;
    friend bool operator==(const Answer&, const Answer&) = default;
  };

  /// Fills in `answers_`, and returns whether all are alike.
  bool try_meet(Topic topic, uint64_t detail = 0);
  [[noreturn]] void raise_mismatch(std::string_view activity, std::string_view detail = {});
  std::vector<std::string> gather_texts(std::string_view text);

  std::unique_ptr<Transport> transport_;
  Ranks ranks_;

  /// Guards the rest.
  std::mutex mutex_;
  std::vector<Answer> answers_;
};

}  // namespace frit::distributed
