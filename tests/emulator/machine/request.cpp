#include "machine/request.h"

namespace frit::emulator {

void fault(int lane, Message message) { throw Fault(Result::LaunchFailed, lane, join(message)); }

void Request::reject(Result result, int lane, Space space, Message reason) const {
  static constexpr const char* kKinds[] = {"load", "store", "atomic", "cp.async"};
  static constexpr const char* kSpaces[] = {"global",    "shared",  "local",
                                            "parameter", "generic", "argument"};
  throw Fault(result, lane,
              join({access.bytes, "-byte ", kKinds[int(kind)], " at ", kSpaces[int(space)],
                    " address ", Hex{addresses[lane]}, " ", join(reason)}));
}

}  // namespace frit::emulator
