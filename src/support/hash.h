#pragma once

#include <cstdint>

namespace frit {

/// Mixes `value` into `seed`. The same in every process, because hashes order expressions and so
/// shape the generated code.
constexpr uint64_t hash_combine(uint64_t seed, uint64_t value) {
  const uint64_t mixed = (seed ^ value) * 0x9e3779b97f4a7c15ULL + 1;
  return mixed ^ (mixed >> 29);
}

}  // namespace frit
