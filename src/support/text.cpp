#include "support/text.h"

#include <fmt/format.h>

namespace frit {

std::string vstrformat(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

}  // namespace frit
