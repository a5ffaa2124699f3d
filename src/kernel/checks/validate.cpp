#include "kernel/checks/validate.h"

#include "kernel/checks/checks.h"
#include "support/fail.h"

namespace frit::kernel {

void refuse(Id id, std::string_view reason) {
  fail_internally(strformat("invalid kernel: v{} {}", id, reason));
}

void validate(const Kernel& kernel) {
  for (const Nest& nest : kernel.nests) {
    check_operands(kernel, nest);
    check_widths(kernel, nest);
    check_teams(kernel, nest);
  }
}

}  // namespace frit::kernel
