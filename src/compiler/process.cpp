// What the public API says of this process, and does to it.

#include <utility>

#include "compiler/compile.h"
#include "compiler/kernel_cache.h"
#include "cpu/backend.h"
#include "cuda/backend.h"
#include "cuda/nvrtc.h"
#include "frit/cache.h"
#include "frit/device.h"
#include "frit/report.h"
#include "support/disk_cache.h"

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

void clear_cache() { DiskCache::from_environment().clear(); }

void synchronize() { cuda::synchronize(); }

void add_nvrtc_directory(std::string directory) {
  cuda::Nvrtc::add_directory(std::move(directory));
}

}  // namespace frit
