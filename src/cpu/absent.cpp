// The whole CPU back end of a build without LLVM.

#include "cpu/backend.h"
#include "frit/error.h"

namespace frit::cpu {

const backend::Backend& find_backend(std::string_view /*name*/) {
  throw Unsupported(
      "this build of Frit has no LLVM, so it cannot compile for the CPU; move the tensors to a "
      "GPU, or build it with -DFRIT_WITH_LLVM=ON");
}

const backend::Backend& find_runnable_backend(std::string_view name) { return find_backend(name); }

void describe_system(std::string_view /*name*/, SystemInfo& system) {
  system.llvm_version = "none";
  system.thread_runtime = "none";
}

}  // namespace frit::cpu
