// What the public API says of this process, and does to it.

#include <utility>

#include "compiler/compile.h"
#include "compiler/kernel_cache.h"
#include "cpu/backend.h"
#include "cuda/backend.h"
#include "cuda/driver/device.h"
#include "cuda/driver/event.h"
#include "cuda/nvrtc/nvrtc.h"
#include "frit/array.h"
#include "frit/device.h"
#include "frit/report.h"
#include "runtime/memory.h"
#include "support/os/disk_cache.h"

namespace frit {

Stats stats() {
  return {.kernels_compiled = compiler::compiled_kernel_count(),
          .compile_seconds = compiler::total_compile_seconds(),
          .disk_cache_hits = compiler::disk_cache_hit_count(),
          .launches = runtime::launch_count()};
}

SystemInfo system_info() {
  SystemInfo system;
  cpu::describe_system(Options::from_environment().cpu(), system);
  cuda::describe_system(system);
  return system;
}

CacheUsage cache_usage() { return DiskCache::from_environment().usage(); }

std::string cache_tag() {
  const bool is_on = Options::from_environment().enables(Feature::DiskCache) &&
                     !DiskCache::from_environment().is_off();
  return is_on ? own_build_id() : "";
}

void clear_cache() { DiskCache::from_environment().clear(); }

void synchronize() { cuda::synchronize(); }

size_t release_memory() { return runtime::release_pool() + cuda::release_memory(); }

struct Event::State {
  cuda::Event event;
};

Event::Event(Device device, Stream stream) {
  if (device.is_cpu()) return;
  const cuda::Device& gpu = cuda::Device::at(device.index);
  if (!gpu.is_capturing(stream)) state_ = std::make_shared<State>(State{{gpu.context(), stream}});
}

bool Event::is_reached() const { return !state_ || state_->event.is_reached(); }

void Event::wait() const {
  if (state_) state_->event.wait();
}

void add_nvrtc_directory(std::string directory) {
  cuda::Nvrtc::add_directory(std::move(directory));
}

}  // namespace frit
