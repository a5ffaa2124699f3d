#pragma once

/// All of Frit's C++ API.
///
///   frit::Fusion fusion;
///   const frit::Tensor x = fusion.define_tensor({-1, 64});
///   fusion.add_output(frit::ops::sin(x) * 2);
///   const std::vector<frit::Array> outputs = frit::Executable(fusion).run(inputs);

// IWYU pragma: begin_exports
#include "frit/array.h"
#include "frit/collectives.h"
#include "frit/combine.h"
#include "frit/command_buffer.h"
#include "frit/communicator.h"
#include "frit/device.h"
#include "frit/dtype.h"
#include "frit/elementwise.h"
#include "frit/error.h"
#include "frit/fusion.h"
#include "frit/indexing.h"
#include "frit/loops.h"
#include "frit/model.h"
#include "frit/ops.h"
#include "frit/random.h"
#include "frit/ranks/mesh.h"
#include "frit/ranks/transport.h"
#include "frit/reductions.h"
#include "frit/report.h"
#include "frit/schedule.h"
#include "frit/value.h"
// IWYU pragma: end_exports
