#pragma once

#include "decode/decoder.h"

// The modifiers that memory instructions have in common.

namespace frit::emulator {

inline Space take_space(Decoder& decoder) {
  if (decoder.take_any({"global", "const"})) return Space::Global;
  if (decoder.take_any({"shared", "shared::cta"})) return Space::Shared;
  if (decoder.take("local")) return Space::Local;
  if (decoder.take_any({"param", "param::entry", "param::func"})) return Space::Parameter;
  return Space::Generic;
}

/// Takes a memory order and its scope, and returns whether there was one.
inline bool take_order(Decoder& decoder) {
  decoder.take_any({"cta", "gpu", "sys"});
  if (decoder.take_any({"acquire", "release", "acq_rel"})) {
    decoder.program().has_fence = true;
    return true;
  }
  return decoder.take_any({"volatile", "relaxed"}).has_value();
}

/// Caches are not modelled, so hints to them mean nothing.
inline void take_cache_hints(Decoder& decoder) {
  decoder.take_any({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  decoder.take_any({"L1::evict_normal", "L1::evict_unchanged", "L1::evict_first", "L1::evict_last",
                    "L1::no_allocate"});
  decoder.take_any({"L2::64B", "L2::128B"});
  if (decoder.take("L2::256B")) decoder.require_target(80);
}

}  // namespace frit::emulator
