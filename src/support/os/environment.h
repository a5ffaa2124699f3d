#pragma once

#include <initializer_list>
#include <optional>
#include <string>

namespace frit {

/// Whether the environment variable is set and not empty.
bool is_set(const char* name);

/// The first of `names` that is set, or null.
const char* first_set(std::initializer_list<const char*> names);

/// The value of that variable. Raises an error unless it is a whole number.
std::optional<int> first_number(std::initializer_list<const char*> names);

/// The value of a variable that holds a path, or else `fallback`. A leading `~` or `~user` is
/// expanded, which no shell has done if it was quoted, or came from a file of settings.
std::string path_in(const char* name, std::string fallback = {});

}  // namespace frit
