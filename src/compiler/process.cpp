// What the public API says of this process.

#include "compiler/compile.h"
#include "compiler/kernel_cache.h"
#include "cpu/jit.h"
#include "cpu/threads.h"
#include "frit/report.h"

namespace frit {

Stats stats() {
  return {.kernels_compiled = compiler::compiled_kernel_count(),
          .compile_seconds = compiler::total_compile_seconds(),
          .launches = runtime::launch_count()};
}

SystemInfo system_info() {
  const cpu::Machine& machine = cpu::find_machine(Options::from_environment().cpu());
  return {cpu::llvm_version(), machine.cpu, machine.target.vector_bytes, cpu::thread_runtime(),
          cpu::available_threads()};
}

}  // namespace frit
