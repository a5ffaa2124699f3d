#pragma once

#include <span>

#include "frit/device.h"
#include "graph/graph.h"

namespace frit::fuzz {

/// How far a correct kernel's value may be from the reference's.
struct Accuracy {
  /// Steps between neighbouring values of the tensor's dtype, or of its parts'.
  int ulps = 0;
  /// Whether infinity counts as a neighbour, as it must once an approximation is rounded again.
  bool may_overflow = false;
  /// Whether the sign and payload of a NaN are open, as they are after any arithmetic.
  bool nan_bits_vary = false;
  /// Whether it may hold a signalling NaN, on which implementations of `pow` disagree.
  bool may_signal = false;

  bool is_exact() const { return ulps == 0; }
};

/// Whether an element of the node is made of any number of its operands' elements.
bool combines(const graph::Node& node);

/// The error allowed to `op` on exact operands of `dtype`; 0 if it is exact, which is so on every
/// device or on none.
int allowed_ulps(graph::Op op, DType dtype, Device device = {});

/// Whether `elementwise` of a `dtype` value that is only as good as `operand` has a known accuracy.
/// Most arithmetic can magnify an error without bound, so it takes exact values only.
bool tolerates(const graph::Elementwise& elementwise, DType dtype, const Accuracy& operand);

/// The accuracy of the graph's last node, given that of those before it, which it must tolerate.
/// A reduction or a product counts as exact: its generator must make it so, or loosen it.
Accuracy infer_accuracy(const graph::Graph& graph, std::span<const Accuracy> earlier,
                        Device device);

}  // namespace frit::fuzz
