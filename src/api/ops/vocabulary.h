#pragma once

// What the operators in this folder are written with.

// IWYU pragma: begin_exports
#include "api/builder/broadcasting.h"
#include "api/builder/builder.h"
#include "api/builder/numbers.h"
#include "api/builder/primitives.h"
#include "api/builder/promotion.h"
#include "frit/ops.h"
#include "support/fail.h"
#include "support/transformed.h"
// IWYU pragma: end_exports

namespace frit::ops {

using api::Builder;
using api::Wire;
using graph::Op;
using graph::Shape;
using sym::Expr;

}  // namespace frit::ops
