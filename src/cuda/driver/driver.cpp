#include "cuda/driver/driver.h"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <string_view>

#include "cuda/driver/failure_record.h"
#include "support/fail.h"
#include "support/os/environment.h"

namespace frit::cuda {
namespace {

enum class State : uint8_t { Unused, InUse, Forked };

std::atomic<State> state = State::Unused;

constexpr std::string_view kForkRemedy =
    "start processes with the 'spawn' or 'forkserver' method, or fork before using the GPU";

/// "CUDA_ERROR_OUT_OF_MEMORY (out of memory)"
std::string words_for(const Driver& api, Status status) {
  const char* name = nullptr;
  const char* text = nullptr;
  const bool is_known = api.error_name.unchecked(status, &name) == kSuccess &&
                        api.error_text.unchecked(status, &text) == kSuccess;
  return is_known ? strformat("{} ({})", name, text) : strformat("error {}", status);
}

Driver open_library() {
  const std::string path = path_in("FRIT_CUDA_DRIVER", "libcuda.so.1");
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    fail(
        "no CUDA driver was found ({}); install NVIDIA's, or set FRIT_CUDA_DRIVER to the path of "
        "libcuda.so.1",
        dlerror());
  }
  return {.find = [=](const char* symbol) {
    if (void* address = dlsym(library, symbol)) return address;
    fail("the CUDA driver {} lacks {}; install one for CUDA 12 or later", path, symbol);
  }};
}

Driver start() {
  Driver api = open_library();
  const Status status = api.init.unchecked(0);
  if (status == kNoDevice) {
    fail("the CUDA driver finds no GPU; see what nvidia-smi and CUDA_VISIBLE_DEVICES show");
  }
  if (status == kNotInitialized) {
    fail("the CUDA driver cannot start: {}; if this process was forked, {}", words_for(api, status),
         kForkRemedy);
  }
  if (status != kSuccess) fail("the CUDA driver cannot start: {}", words_for(api, status));
  state = State::InUse;
  pthread_atfork(nullptr, nullptr, [] { state = State::Forked; });
  return api;
}

}  // namespace

const Driver& driver() {
  if (state.load(std::memory_order_relaxed) == State::Forked) {
    fail("CUDA cannot be used in a process that was forked from one that used it; {}", kForkRemedy);
  }
  // If this throws, the next call tries again. Never destroyed, since it is used at exit.
  static const Driver& instance = *new Driver(start());
  return instance;
}

bool is_driver_in_use() { return state == State::InUse; }

bool is_ptx_forced() {
  return is_set("CUDA_FORCE_PTX_JIT") && std::string_view(std::getenv("CUDA_FORCE_PTX_JIT")) != "0";
}

void raise_status(const char* symbol, Status status) {
  if (status == kAssertionFailed) raise_recorded_failure();
  std::string message = strformat("CUDA: {} failed with {}", symbol, words_for(driver(), status));
  if (status == kUnsupportedPtxVersion || status == kInvalidImage) {
    message += strformat(
        "; the driver is for CUDA {}: update it, or set FRIT_NVRTC to an NVRTC that is no newer",
        driver_version());
  }
  throw Error(message);
}

std::string driver_version() {
  int version = 0;
  driver().version(&version);
  return strformat("{}.{}", version / 1000, version % 1000 / 10);
}

std::optional<int> driver_major_version() {
  try {
    int version = 0;
    if (open_library().version.unchecked(&version) != kSuccess) return std::nullopt;
    return version / 1000;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace frit::cuda
