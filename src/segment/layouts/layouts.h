#pragma once

#include <vector>

#include "graph/passes/rebuild.h"
#include "segment/example.h"

namespace frit::segment {

/// Copies into another layout the tensors that a GEMM, or a sum over windows, would otherwise read
/// many times with no whole vector in a row. A GEMM's result lies with N innermost, and other
/// kernels follow their inputs. So in a network of convolutions only the first input is copied.
///
///   the windows of x[N, C, H, W]           x is stored as [N, H, W, C]
///   filters[F, C, 3, 3], as [F, 9 * C]     they are stored as [F, 3, 3, C]
graph::Rewritten lay_out_operands(const Example& example, const std::vector<Shape>& input_strides);

}  // namespace frit::segment
