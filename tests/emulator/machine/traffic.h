#pragma once

#include "machine/request.h"

namespace frit::emulator {

/// The distinct 32-byte sectors that aligned accesses touch.
int count_sectors(const Request& request, LaneMask lanes);

/// The wavefronts that aligned accesses of shared memory take beyond the fewest possible.
///
/// There are 32 banks of 4 bytes. A wavefront serves one word of each bank, to all the lanes that
/// want it. Accesses of 8 bytes are served by half-warps, and those of 16 by quarter-warps.
int count_bank_conflicts(const Request& request, LaneMask lanes);

}  // namespace frit::emulator
