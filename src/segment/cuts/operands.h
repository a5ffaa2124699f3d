#pragma once

#include <map>
#include <string>

#include "graph/matmul.h"
#include "segment/example.h"

namespace frit::segment {

/// The tensors that must be in memory because a GEMM reads them, each with the reason.
///
/// A GEMM reads an operand once for every tile, so most operands are stored first, and only views
/// and casts are applied as they are loaded. But the GEMM computes an operand itself if that is
/// cheap, and either reads fewer bytes than the operand has, or happens only once:
///
///   x @ (int8.float() * scales)       a quantised weight
///   x[:4] @ experts[i]                a large operand, times a few rows
std::map<Value, std::string> stored_for_products(const Example& example,
                                                 const graph::Chains& chains);

}  // namespace frit::segment
