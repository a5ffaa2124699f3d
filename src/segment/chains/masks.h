#pragma once

#include "segment/chains/chain.h"

namespace frit::segment {

/// If a mask makes all that a chain's consumers take into their identities, gives its first
/// products a table of the blocks that the mask does not wholly cover. The kernel skips the others.
///
///   x = where(i >= j, s, -inf)     where i < j:   -inf     which a maximum ignores
///   e = exp(x - max(x))                           0        which a sum ignores
///   e @ v                                         0 * v    so does this one, if v is finite
///
/// No result changes. A batch in which a value such as `v` is not finite has no block skipped. And
/// where a row's own values make the masked elements NaN, as a maximum of -inf does, that NaN is
/// added to the results in their place.
void skip_masked_blocks(Chain& chain);

/// Whether that would add a table.
bool can_skip_blocks(const Chain& chain);

}  // namespace frit::segment
