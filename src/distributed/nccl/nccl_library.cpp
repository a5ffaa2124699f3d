#include "distributed/nccl/nccl_library.h"

#include <dlfcn.h>

#include <filesystem>
#include <string>

#include "cuda/nvrtc/nvrtc.h"
#include "support/fail.h"
#include "support/os/environment.h"

namespace frit::distributed::nccl {
namespace {

constexpr const char* kName = "libnccl.so.2";

/// NVIDIA's wheels lie side by side, as nvidia/cu13/lib and nvidia/nccl/lib.
void* load_from_wheel() {
  const std::filesystem::path nvrtc = cuda::Nvrtc::get().path();
  return dlopen((nvrtc.parent_path() / "../../nccl/lib" / kName).c_str(), RTLD_NOW | RTLD_LOCAL);
}

void* load() {
  const std::string path = path_in("FRIT_NCCL", kName);
  if (void* found = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return found;
  const std::string refusal = dlerror();
  if (void* found = path == kName ? load_from_wheel() : nullptr) return found;
  throw Unsupported(strformat(
      "collectives on a GPU need NCCL, which was not found ({}); install it, or set FRIT_NCCL to "
      "the path of {}",
      refusal, kName));
}

Library open() {
  return {.find = [library = load()](const char* symbol) {
    if (void* address = dlsym(library, symbol)) return address;
    fail("NCCL lacks {}; install version 2.13 or later", symbol);
  }};
}

}  // namespace

const Library& library() {
  // If this throws, the next call tries again. Never destroyed, since it may be used at exit.
  static const Library& instance = *new Library(open());
  return instance;
}

void raise_status(const char* symbol, int status) {
  const bool may_share_a_gpu =
      status == kInvalidUsage && std::string_view(symbol) == library().join.symbol;
  fail("NCCL: {} failed with {} ({}){}", symbol, library().error_text(status),
       library().last_error(nullptr),
       may_share_a_gpu ? "; give each rank a GPU of its own, such as Communicator's gpu()" : "");
}

}  // namespace frit::distributed::nccl
