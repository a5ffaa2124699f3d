#include "support/text.h"

#include <fmt/format.h>

namespace frit {

std::string vstrformat(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

std::string escaped(std::string_view text) {
  constexpr std::string_view kSpecial = "\"\\(";
  std::string result;
  for (const unsigned char byte : text) {
    const bool is_plain = byte >= ' ' && byte <= '~' &&
                          kSpecial.find(static_cast<char>(byte)) == std::string_view::npos;
    result += is_plain ? std::string(1, static_cast<char>(byte)) : strformat("\\{:03o}", byte);
  }
  return result;
}

}  // namespace frit
