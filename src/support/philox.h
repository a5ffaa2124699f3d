#pragma once

#include <array>
#include <cstdint>

/// The constants of Philox4x32-10, from Salmon and others, "Parallel random numbers: as easy as 1,
/// 2, 3" (2011).
namespace frit::philox {

inline constexpr int kRounds = 10;
inline constexpr std::array<uint32_t, 2> kMultipliers = {0xD2511F53, 0xCD9E8D57};
/// What each round adds to the two words of the key.
inline constexpr std::array<uint32_t, 2> kKeySteps = {0x9E3779B9, 0xBB67AE85};

}  // namespace frit::philox
