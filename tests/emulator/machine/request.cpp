#include "machine/request.h"

namespace frit::emulator {

void fault(int lane, Message message) { throw Fault(Result::LaunchFailed, lane, join(message)); }

LaneMask Request::locate(LaneMask lanes, uint64_t start, std::span<std::byte> memory) {
  if (memory.size() < bytes) return 0;
  const uint64_t last_offset = memory.size() - bytes;
  const uint64_t shift = reinterpret_cast<uint64_t>(memory.data()) - start;
  // Both differences have a clear top bit just where an offset is in range. This vectorises.
  uint64_t signs = 0;
  for (const uint64_t address : addresses)
    signs |= (address - start) | (start + last_offset - address);
  if (lanes == kAllLanes && signs >> 63 == 0) {
    for (int lane = 0; lane < kLanes; ++lane)
      data[lane] = reinterpret_cast<std::byte*>(addresses[lane] + shift);
    return lanes;
  }
  for (const int lane : Lanes{lanes}) {
    const uint64_t offset = addresses[lane] - start;
    if (offset <= last_offset) {
      data[lane] = &memory[offset];
    } else {
      lanes &= ~lane_bit(lane);
    }
  }
  return lanes;
}

bool Request::is_dense(LaneMask lanes) const {
  uint64_t differences = 0;
  uint64_t expected = addresses[0];
  for (const uint64_t address : addresses) {
    differences |= address ^ expected;
    expected += access.bytes;
  }
  return lanes == kAllLanes && differences == 0;
}

void Request::reject(Result result, int lane, Space space, Message reason) const {
  static constexpr const char* kKinds[] = {"load", "store", "atomic", "cp.async"};
  static constexpr const char* kSpaces[] = {"global",    "shared",  "local",
                                            "parameter", "generic", "argument"};
  throw Fault(result, lane,
              join({access.bytes, "-byte ", kKinds[static_cast<int>(kind)], " at ",
                    kSpaces[static_cast<int>(space)], " address ", Hex{addresses[lane]}, " ",
                    join(reason)}));
}

}  // namespace frit::emulator
