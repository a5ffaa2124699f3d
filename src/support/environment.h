#pragma once

#include <initializer_list>
#include <optional>

namespace frit {

/// The name of the first of these environment variables that is set and not empty, or null.
const char* first_set(std::initializer_list<const char*> names);

/// The value of that variable. Raises an error unless it is a whole number.
std::optional<int> first_number(std::initializer_list<const char*> names);

}  // namespace frit
