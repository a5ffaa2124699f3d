#include "support/fail.h"

namespace frit {

void fail_internally(std::string_view what, std::source_location where) {
  std::string_view file = where.file_name();
  if (const size_t root = file.rfind("src/"); root != std::string_view::npos) {
    file.remove_prefix(root);
  }
  throw InternalError(strformat("internal error at {}:{}: {}", file, where.line(), what));
}

}  // namespace frit
