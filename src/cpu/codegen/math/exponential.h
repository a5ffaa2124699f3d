#pragma once

#include "cpu/codegen/writer.h"

namespace frit::cpu::math {

/// e^(high + low), where `low` is no more than a few units in the last place of `high`. It is off
/// by under half a unit before its last rounding, so an exact result that a float holds is found.
Value exp_of_sum(const Value& high, const Value& low);

}  // namespace frit::cpu::math
