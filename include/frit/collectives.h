#pragma once

#include <cstdint>
#include <memory>

#include "frit/combine.h"
#include "frit/fusion.h"
#include "frit/ranks/transport.h"
#include "frit/value.h"

/// The operators that join the ranks of a job. Every rank must have the same ones, in the same
/// order, on tensors of the same dtypes and shapes; a call in which they do not raises an error on
/// every rank. Each runs once, in program order, even if no output needs it.
///
/// The ranks must divide an axis that is split. Its equal parts are *blocks*, one for each rank.
/// With `groups`, which must be the same on every rank, "the ranks" are those of this one's group.
namespace frit::ops {

/// This process's rank, as an int64 constant.
Scalar rank(const Fusion& fusion);

/// Every rank's `x`, combined element by element.
Tensor all_reduce(const Tensor& x, Combine combine = Combine::Sum, const Groups& groups = {});

/// This rank's block of that along `axis`.
Tensor reduce_scatter(const Tensor& x, int64_t axis = 0, Combine combine = Combine::Sum,
                      const Groups& groups = {});

/// Every rank's `x`, end to end along `axis`.
Tensor all_gather(const Tensor& x, int64_t axis = 0, const Groups& groups = {});

/// This rank's block along `split_axis` of every rank's `x`, end to end along `concat_axis`.
Tensor all_to_all(const Tensor& x, int64_t split_axis = 0, int64_t concat_axis = 0,
                  const Groups& groups = {});

/// One of those along axis 0, which `library` runs with a reduction of its own. It may not be in a
/// fusion that has the others.
Tensor foreign_collective(const Tensor& x, CollectiveKind kind,
                          std::shared_ptr<const ForeignCollective> library);

}  // namespace frit::ops
