#pragma once

#include <string>
#include <string_view>

#include "case.h"

namespace frit::fuzz {

/// A Python program that makes the case's calls, with its layouts, values, schedule and settings,
/// and compares each with the interpreter. It needs Frit, NumPy and for bfloat16 ml_dtypes.
/// `heading` becomes its first comment.
std::string python_script(const Case& test, std::string_view heading);

}  // namespace frit::fuzz
