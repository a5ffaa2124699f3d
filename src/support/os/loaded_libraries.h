#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace frit {

inline std::string_view file_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

/// The paths of the shared libraries in this process, in the order in which they were loaded.
std::vector<std::string> loaded_libraries();

/// The linker's hash of Frit's own library, in hexadecimal.
const std::string& own_build_id();

}  // namespace frit
