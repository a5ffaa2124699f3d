#include <cstdio>
#include <cstring>
#include <string>

#include "instructions/opcodes.h"
#include "machine/warp.h"

// The functions that the driver links into a module, as "PTX Interoperability" lists them.

namespace frit::emulator {
namespace {

/// Reads memory as one thread would.
class ThreadMemory {
 public:
  ThreadMemory(Warp& warp, const Instruction& call, int lane)
      : warp_(warp), call_(call), lane_(lane) {}

  /// A pointer that the call passes. Slot `k` holds the place of argument `k`.
  uint64_t argument(int k) const {
    return load<uint64_t>(Space::Argument, warp_.row(call_.slots[k])[lane_]);
  }

  template <typename T>
  T load(Space space, uint64_t address) const {
    Access access = call_.access;
    access.space = space;
    access.bytes = sizeof(T);
    access.offset = static_cast<int64_t>(address);
    Request request(Request::Kind::Load, access, warp_.index());
    warp_.resolve(request, lane_bit(lane_));
    T value;
    std::memcpy(&value, request.data[lane_], sizeof value);
    return value;
  }

  std::string text(uint64_t address) const {
    std::string result;
    while (const char next = load<char>(Space::Generic, address++)) result += next;
    return result;
  }

 private:
  Warp& warp_;
  const Instruction& call_;
  int lane_;
};

void print_formatted(Warp& warp, const Instruction& call, LaneMask lanes) {
  constexpr std::string_view kConversion = "%lld";
  for (const int lane : Lanes{lanes}) {
    const ThreadMemory memory(warp, call, lane);
    std::string text = memory.text(memory.argument(0));
    uint64_t next = memory.argument(1);
    for (size_t at = 0; (at = text.find('%', at)) != std::string::npos; next += sizeof(int64_t)) {
      if (text.compare(at, kConversion.size(), kConversion) != 0) {
        fault(lane, {"the emulator's vprintf has only ", kConversion});
      }
      text.replace(at, kConversion.size(),
                   std::to_string(memory.load<int64_t>(Space::Generic, next)));
    }
    std::fputs(text.c_str(), stdout);
    std::fflush(stdout);
  }
}

void fail_assertion(Warp& warp, const Instruction& call, LaneMask lanes) {
  const ThreadMemory memory(warp, call, first_lane(lanes));
  throw Fault(Result::Assert, first_lane(lanes),
              join({"Assertion `", memory.text(memory.argument(0)), "` failed."}));
}

}  // namespace

void decode_system_call(Decoder& decoder, std::string_view name, size_t arguments) {
  const bool prints = name == "vprintf";
  if (!prints && name != "__assertfail") decoder.refuse({name, " has no body in this module"});
  // The count that `vprintf` returns is left unset.
  if (prints) decoder.items(0, 1);
  const std::vector<ptx::Operand>& actuals = decoder.items(arguments, prints ? 2 : 5);
  const auto place = [&](int k) {
    return decoder.constant(decoder.symbol(actuals[k].name).address);
  };
  const Slot zero = decoder.constant(0);
  decoder.emit(prints ? print_formatted : fail_assertion, {place(0), place(1)}).access = {
      .has_wide_base = true, .base = zero};
}

}  // namespace frit::emulator
