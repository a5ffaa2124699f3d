#pragma once

#include <string_view>

#include "cuda/instructions/expression.h"
#include "cuda/instructions/prelude.h"

// The calls by which a kernel fills in its parameter `failure`, and then fails an assertion: see
// `FailureRecord`.

namespace frit::cuda {

Expression write_failure(Prelude& prelude, std::string_view message);
Expression write_index_failure(Prelude& prelude, const Expression& index, const Expression& extent);
Expression write_start_failure(Prelude& prelude, const Expression& start, const Expression& last);

}  // namespace frit::cuda
