#include "cpu/backend.h"

#include <map>
#include <mutex>
#include <utility>

#include "cpu/codegen/codegen.h"
#include "cpu/host/jit.h"
#include "cpu/host/machine.h"
#include "cpu/host/threads.h"
#include "cpu/kernel.h"
#include "support/fail.h"

namespace frit::cpu {
namespace {

std::string object_for(const std::string& module, const Machine& machine,
                       const backend::Remember& remember) {
  const std::string key = strformat("LLVM {} {} {} {}\n{}", llvm_version(), machine.triple,
                                    machine.cpu, machine.features, module);
  return remember(key, [&] { return compile_object(module, machine); });
}

class Code final : public backend::Code {
 public:
  Code(std::string text, size_t nest_count, const Machine& machine,
       const backend::Remember& remember)
      : backend::Code(std::move(text)),
        object_(object_for(source(), machine, remember)),
        kernel_(machine.is_runnable ? load_kernel(object_, nest_count) : nullptr) {}

  const runtime::Kernel* kernel() const override { return kernel_.get(); }

  void describe(const runtime::Launch& /*launch*/, KernelReport& report) const override {
    report.binary = object_;
  }

 private:
  std::string object_;
  std::unique_ptr<runtime::Kernel> kernel_;
};

class Backend final : public backend::Backend {
 public:
  explicit Backend(const Machine& machine) : machine_(machine) {}

  const Target& target() const override { return machine_.target; }

  backend::Source generate(const kernel::Kernel& kernel) const override {
    return {cpu::generate(kernel, machine_),
            [this, nest_count = kernel.nests.size()](std::string text, std::string_view,
                                                     backend::Purpose,
                                                     const backend::Remember& remember) {
              return std::make_shared<Code>(std::move(text), nest_count, machine_, remember);
            }};
  }

 private:
  const Machine& machine_;
};

}  // namespace

const backend::Backend& find_backend(std::string_view name) {
  static std::mutex mutex;
  // Never destroyed: programs that refer to one may outlive this file's statics.
  static auto& backends = *new std::map<const Machine*, Backend>;

  const Machine& machine = find_machine(name);
  const std::lock_guard lock(mutex);
  return backends.try_emplace(&machine, machine).first->second;
}

const backend::Backend& find_runnable_backend(std::string_view name) {
  if (!find_machine(name).is_runnable) {
    fail("FRIT_CPU: this machine cannot run code for '{}'; name a lesser CPU", name);
  }
  return find_backend(name);
}

void describe_system(std::string_view name, SystemInfo& system) {
  const Machine& machine = find_machine(name);
  system.llvm_version = llvm_version();
  system.cpu = machine.cpu;
  system.vector_bytes = machine.target.vector_bytes;
  system.thread_runtime = thread_runtime();
  system.threads = available_threads();
}

}  // namespace frit::cpu
