#include "spy.h"

#include <dlfcn.h>

#include <cstring>

#include "cuda/driver/driver_api.h"

namespace frit {

Spy& spy() {
  static Spy& instance = *new Spy;
  return instance;
}

namespace cuda {
namespace {

template <typename... Arguments>
Status pass_on(const char* symbol, Arguments... arguments) {
  return reinterpret_cast<Status (*)(Arguments...)>(dlsym(RTLD_NEXT, symbol))(arguments...);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {

Status cuInit(unsigned flags) { return spy().has_gpus ? pass_on(__func__, flags) : kNoDevice; }

Status cuDeviceGetAttribute(int* value, Attribute attribute, int device) {
  const Status status = pass_on(__func__, value, attribute, device);
  if (attribute == Attribute::HasMemoryPools && !spy().has_memory_pools) *value = 0;
  return status;
}

Status cuCtxSynchronize() {
  ++spy().waits;
  return pass_on(__func__);
}

Status cuStreamSynchronize(Handle stream) {
  ++spy().waits;
  return pass_on(__func__, stream);
}

Status cuStreamIsCapturing(Handle stream, int* status) {
  *status = stream == spy().captured ? kNotCapturing + 1 : kNotCapturing;
  return kSuccess;
}

Status cuStreamWaitEvent(Handle stream, Handle event, unsigned flags) {
  spy().followers.push_back(stream);
  return pass_on(__func__, stream, event, flags);
}

Status cuEventQuery(Handle event) {
  return spy().events_are_reached ? pass_on(__func__, event) : kNotReady;
}

Status cuMemFreeAsync(Address memory, Handle stream) {
  spy().frees.push_back(stream);
  return pass_on(__func__, memory, stream);
}

Status cuMemcpyHtoDAsync_v2(Address target, const void* source, size_t bytes, Handle stream) {
  spy().uploads.emplace_back(static_cast<const std::byte*>(source), bytes);
  return pass_on(__func__, target, source, bytes, stream);
}

Status cuModuleLoadData(Handle* module, const void* image) {
  if (std::memcmp(image, "\177ELF", 4) == 0) {
    ++spy().offered_cubins;
    return kInvalidImage;
  }
  ++spy().loaded_modules;
  return pass_on(__func__, module, image);
}

Status cuModuleUnload(Handle module) {
  --spy().loaded_modules;
  return pass_on(__func__, module);
}

Status cuLaunchKernel(Handle function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,
                      unsigned threads_x, unsigned threads_y, unsigned threads_z,
                      unsigned shared_bytes, Handle stream, void** parameters, void** extra) {
  spy().launches.push_back(stream);
  return pass_on(__func__, function, blocks_x, blocks_y, blocks_z, threads_x, threads_y, threads_z,
                 shared_bytes, stream, parameters, extra);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace cuda
}  // namespace frit
