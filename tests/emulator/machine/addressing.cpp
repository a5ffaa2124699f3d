#include "machine/launch.h"
#include "machine/warp.h"

// How a warp's request finds its state space, and the spaces that are private to a thread.

namespace frit::emulator {
namespace {

void compute_addresses(const Warp& warp, Request& request) {
  const Access& access = request.access;
  const Row& low = warp.row(access.base);
  const uint64_t offset = access.offset;
  Addresses& addresses = request.addresses;
  if (access.has_wide_base) {
    const Row& high = warp.row(high_half(access.base));
    for (int lane = 0; lane < kLanes; ++lane) {
      addresses[lane] = (uint64_t{high[lane]} << 32 | low[lane]) + offset;
    }
  } else {
    for (int lane = 0; lane < kLanes; ++lane)
      addresses[lane] = static_cast<uint32_t>(low[lane] + offset);
  }
}

void check_alignment(const Request& request, LaneMask lanes) {
  const uint64_t low_bits = request.access.bytes - 1;
  uint64_t any = 0;
  for (const uint64_t address : request.addresses) any |= address;
  if ((any & low_bits) == 0) return;
  for (const int lane : Lanes{lanes}) {
    if ((request.addresses[lane] & low_bits) == 0) continue;
    request.reject(Result::MisalignedAddress, lane, request.access.space, {"is misaligned"});
  }
}

Space space_of_generic(uint64_t address) {
  const uint64_t window = address >> kWindowShift;
  return window <= static_cast<uint64_t>(Space::Parameter) ? Space(window) : Space::Global;
}

/// Resolves addresses into `bytes` of memory, of which each lane has its own unless `stride` is 0.
void resolve_private(Space space, std::byte* memory, size_t bytes, size_t stride, Request& request,
                     LaneMask lanes) {
  for (const int lane : Lanes{lanes}) {
    const uint64_t address = request.addresses[lane];
    if (address >= bytes || address + request.access.bytes > bytes) {
      request.reject(Result::IllegalAddress, lane, space,
                     {"is out of bounds: the space has ", bytes, " bytes"});
    }
    request.data[lane] = memory + lane * stride + address;
  }
}

}  // namespace

void Warp::resolve(Request& request, LaneMask lanes) {
  compute_addresses(*this, request);
  check_alignment(request, lanes);
  if (request.access.space != Space::Generic) {
    resolve_in(request.access.space, request, lanes);
    return;
  }
  while (lanes != 0) {
    const Space space = space_of_generic(request.addresses[first_lane(lanes)]);
    LaneMask inside = 0;
    for (const int lane : Lanes{lanes}) {
      if (space_of_generic(request.addresses[lane]) != space) continue;
      inside |= lane_bit(lane);
      request.addresses[lane] -= window_of(space);
    }
    resolve_in(space, request, inside);
    lanes &= ~inside;
  }
}

void Warp::resolve_in(Space space, Request& request, LaneMask lanes) {
  if (space == Space::Global) {
    launch_.global.resolve(request, lanes);
  } else if (space == Space::Shared) {
    launch_.shared.resolve(request, lanes);
  } else if (space == Space::Parameter) {
    if (request.kind != Request::Kind::Load) {
      request.reject(Result::IllegalAddress, first_lane(lanes), space, {"is to read-only memory"});
    }
    const std::span<std::byte> parameters = launch_.config.parameters;
    resolve_private(space, parameters.data(), parameters.size(), 0, request, lanes);
  } else {
    const size_t bytes = launch_.program.local_bytes;
    resolve_private(space, local_.data(), bytes, bytes, request, lanes);
    if (space == Space::Local) launch_.local_bytes += std::popcount(lanes) * request.access.bytes;
  }
}

}  // namespace frit::emulator
