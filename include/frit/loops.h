#pragma once

#include <functional>
#include <vector>

#include "frit/fusion.h"
#include "frit/value.h"

namespace frit::ops {

/// Takes the iteration's int64 number, from 0, and the carried tensors. Gives those for the next
/// iteration, with the same dtypes and shapes.
using LoopBody =
    std::function<std::vector<Value>(const Scalar& iteration, const std::vector<Tensor>& carried)>;

/// The carried tensors after `count` iterations. The count is a size, and may be negative, as in a
/// Python range. A carried scalar becomes a tensor of rank 0.
///
/// `body` is called once, to define the iterations. It may use the values made before the loop, but
/// those that it makes cannot be used after it. The iteration's number may be a slice's start, but
/// not a size. Random operators draw anew in each iteration.
std::vector<Tensor> for_loop(const Fusion& fusion, const Operand& count, const LoopBody& body,
                             const std::vector<Value>& carried);

}  // namespace frit::ops
