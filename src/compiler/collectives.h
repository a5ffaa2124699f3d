#pragma once

#include "runtime/communicator.h"

namespace frit::compiler {

/// The process's communicator for the tensors of `device`. Its reductions end in compiled kernels.
runtime::Communicator& communicator_for(runtime::Device& device);

}  // namespace frit::compiler
