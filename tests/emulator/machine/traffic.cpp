#include "machine/traffic.h"

#include <algorithm>

namespace frit::emulator {
namespace {

constexpr int kSectorShift = 5;
constexpr int kBankBytes = 4;
constexpr int kBanks = 32;

/// Puts the distinct values of `address >> shift` in `units`, and returns how many they are.
int distinct_units(const Addresses& addresses, LaneMask lanes, int shift, Addresses& units) {
  int count = 0;
  uint64_t highest = 0;
  for (const int lane : Lanes{lanes}) {
    const uint64_t unit = addresses[lane] >> shift;
    // Addresses mostly ascend, which spares the search.
    if (count > 0 && unit <= highest &&
        (unit == highest || std::count(units.begin(), units.begin() + count, unit) > 0)) {
      continue;
    }
    units[count++] = unit;
    highest = std::max(highest, unit);
  }
  return count;
}

/// The most distinct units that fall on one run of banks.
int count_wavefronts(const Addresses& addresses, LaneMask lanes, int shift, int runs) {
  Addresses units;
  const int count = distinct_units(addresses, lanes, shift, units);
  std::array<uint8_t, kBanks> wanted{};
  int wavefronts = 1;
  for (int i = 0; i < count; ++i) {
    wavefronts = std::max<int>(wavefronts, ++wanted[units[i] & (runs - 1)]);
  }
  return wavefronts;
}

/// Tells the usual case, of no conflict, more quickly than counting would.
bool has_conflict(const Addresses& addresses, LaneMask lanes, int shift, int runs) {
  Addresses served;
  for (const int lane : Lanes{lanes}) {
    served[addresses[lane] >> shift & (runs - 1)] = addresses[lane] >> shift;
  }
  uint64_t differences = 0;
  for (const int lane : Lanes{lanes}) {
    differences |= served[addresses[lane] >> shift & (runs - 1)] ^ addresses[lane] >> shift;
  }
  return differences != 0;
}

}  // namespace

int count_sectors(const Request& request, LaneMask lanes) {
  const Addresses& addresses = request.addresses;
  if (request.is_dense(lanes))
    return (addresses.back() >> kSectorShift) - (addresses.front() >> kSectorShift) + 1;

  Addresses sectors;
  return distinct_units(addresses, lanes, kSectorShift, sectors);
}

int count_bank_conflicts(const Request& request, LaneMask lanes) {
  const Addresses& addresses = request.addresses;
  const int bytes = request.access.bytes;

  // An aligned access covers a run of banks, which any other either shares whole or not at all.
  const int shift = std::countr_zero(static_cast<unsigned>(std::max(bytes, kBankBytes)));
  const int runs = kBanks * kBankBytes >> shift;
  int conflicts = 0;
  for (int first = 0; first < kLanes; first += runs) {
    const LaneMask phase = lanes & (kAllLanes >> (kLanes - runs) << first);
    if (has_conflict(addresses, phase, shift, runs)) {
      conflicts += count_wavefronts(addresses, phase, shift, runs) - 1;
    }
  }
  return conflicts;
}

}  // namespace frit::emulator
