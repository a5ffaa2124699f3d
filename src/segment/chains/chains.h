#pragma once

#include "graph/passes/rebuild.h"
#include "segment/example.h"

// A *chain* is GEMMs, the pointwise operators after them, and the *consumers* of those: reductions
// and further GEMMs that all run along the same axis of the first GEMMs' result. That axis is the
// chain's columns, and the other its rows. One kernel takes a tile of rows through the whole chain,
// so the matrix between the GEMMs is never stored.
//
//   s = q @ k^T                  [b, m, n]    the first product
//   e = exp(s - max(s, n))       [b, m, n]    max is a consumer
//   o = (e / sum(e, n)) @ v      [b, m, d]    so are the sum, and the second product
//
// A GEMM along the other axis, such as `e^T @ g` in the gradient, gets a term from every tile. One
// thread of a CPU can add those up, so the tiles are dealt to *groups*, which threads divide, and
// the groups' sums are added afterwards. Where that does not pay, or a reduction runs along that
// axis too, a second chain computes the first products again, transposed.

namespace frit::segment {

/// Rewrites each chain in one frame, [batch..., rows, columns], with no view inside it. Its nodes
/// are consecutive, its products have a `Matmul::tile`, and each of its results is a boundary.
graph::Rewritten form_chains(const Example& example);

}  // namespace frit::segment
