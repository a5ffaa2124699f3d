#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "api/builder/builder.h"

namespace frit::api {

/// Adds no node if `x` has that shape already.
Wire broadcast_to(Wire x, const graph::Shape& shape);

/// A reshape that needs no check: `shape` is known to hold just the elements of `x`.
Wire with_shape(Wire x, const graph::Shape& shape);
Wire with_axis_moved(Wire x, int from, int to);

/// `x` as a tensor of `shape`, which it must have. `role` names it in the error.
Wire requiring_shape(Wire x, const graph::Shape& shape, std::string_view role);

/// Gives one shape to those of `operands` that have axes, except along `free_axis`.
///
/// An extent of 1 stretches, and so does a missing axis. A constant or a declared -1 is *firm*: it
/// never does, so kernels need not ask. Any other extent was computed, and stretches if it turns
/// out to be 1.
///
///   [s0, 1], [64]            both become [s0, 64]
///   [s0], [s1]               both stay, and must be equal at run time
///   [s0], [min(s1, 4)]       the second becomes [stretch(min(s1, 4), s0)]
void broadcast_together(std::span<Wire> operands, std::optional<int> free_axis = std::nullopt);

}  // namespace frit::api
