#include "compiler/backends.h"

#include <optional>

#include "cpu/backend.h"
#include "cuda/backend.h"
#include "support/fail.h"

namespace frit::compiler {

runtime::Device& find_device(Device device) {
  return device.is_cpu() ? runtime::host() : cuda::find_device(device.index);
}

const backend::Backend& backend_to_run_on(Device device, const Options& options) {
  if (device.is_cpu()) return cpu::find_runnable_backend(options.cpu());
  // Without a GPU this raises an error, where the next line would take sm_90.
  cuda::find_device(device.index);
  return cuda::find_local_backend(device.index);
}

const backend::Backend& backend_to_explain(std::string_view target, Device device,
                                           const Options& options) {
  constexpr std::string_view kCpu = "cpu:";
  constexpr std::string_view kCuda = "cuda:";
  if (target.empty()) target = device.is_cpu() ? "cpu" : "cuda";
  if (target == "cpu") return cpu::find_backend(options.cpu());
  if (target == "cuda") {
    return cuda::find_local_backend(device.is_cpu() ? std::nullopt : std::optional(device.index));
  }
  if (target.starts_with(kCpu)) return cpu::find_backend(target.substr(kCpu.size()));
  if (target.starts_with(kCuda)) return cuda::find_backend(target.substr(kCuda.size()));
  fail(
      "explain: unknown target '{}'; use 'cpu', 'cuda', or a name such as 'cpu:x86-64-v3' or "
      "'cuda:sm_90'",
      target);
}

}  // namespace frit::compiler
