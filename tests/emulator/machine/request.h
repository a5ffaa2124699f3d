#pragma once

#include <cstddef>
#include <span>

#include "failure.h"
#include "machine/clock.h"
#include "machine/program.h"

namespace frit::emulator {

/// A failure of one thread. Its warp adds the kernel, the line and the thread to the message.
class Fault : public Failure {
 public:
  Fault(Result result, int lane, const std::string& message)
      : Failure(result, message), lane(lane) {}

  int lane;
};

[[noreturn]] void fault(int lane, Message message);

using Addresses = std::array<uint64_t, kLanes>;

/// What one instruction of a warp asks of memory. Memory answers with where the bytes are.
struct Request {
  enum class Kind : uint8_t { Load, Store, Atomic, AsyncStore };

  Request(Kind kind, const Access& access, int warp)
      : kind(kind), access(access), bytes(access.bytes), warp(warp) {}

  int thread(int lane) const { return warp * kLanes + lane; }

  /// Points those of `lanes` whose bytes lie in `memory`, which has the address `start`, to them.
  /// Returns these lanes.
  LaneMask locate(LaneMask lanes, uint64_t start, std::span<std::byte> memory);

  /// Whether these are all lanes, and each accesses the bytes after those of the one before.
  bool is_dense(LaneMask lanes) const;

  /// Fails with a message that starts with the access and its address.
  [[noreturn]] void reject(Result result, int lane, Space space, Message reason) const;

  Kind kind;
  Access access;
  uint32_t bytes;  ///< Fewer than the access has only where cp.async fills the rest with zeros.
  int warp;
  Addresses addresses;
  std::array<std::byte*, kLanes> data;

  /// Lanes whose store is not ordered after that of a rival, and so must write the same value.
  LaneMask contested = 0;
  std::array<Stamp, kLanes> rivals;
};

}  // namespace frit::emulator
