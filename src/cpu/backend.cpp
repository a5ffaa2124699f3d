#include "cpu/backend.h"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "cpu/codegen/codegen.h"
#include "cpu/host/jit.h"
#include "cpu/host/machine.h"
#include "cpu/host/shares.h"
#include "cpu/host/threads.h"
#include "cpu/sort/kernel.h"
#include "support/fail.h"
#include "support/inline_buffer.h"
#include "target/target.h"

namespace frit::cpu {
namespace {

/// So much scratch memory is on each thread's stack, which is already in that core's cache.
constexpr int64_t kStackScratchBytes = 48 << 10;

bool is_on_stack(const runtime::Launch& launch) {
  return launch.scratch_bytes <= kStackScratchBytes;
}

struct alignas(kCacheLineBytes) StackScratch {
  std::array<std::byte, kStackScratchBytes> bytes;
};

/// What the threads of one launch share.
struct Call {
  std::span<const NestFunction> nests;
  const runtime::Launch& launch;
  const uint64_t* slots;
  std::byte* scratch;
  Failure failure;

  std::byte* scratch_of(int thread, StackScratch& own) const {
    return is_on_stack(launch) ? own.bytes.data() : scratch + thread * launch.scratch_bytes;
  }

  void run_alone() {
    StackScratch stack;
    for (size_t nest = 0; nest < nests.size(); ++nest) {
      const std::vector<int64_t>& extents = launch.grids[nest].extents;
      const InlineBuffer<int64_t> bounds(2 * extents.size());
      for (size_t loop = 0; loop < extents.size(); ++loop) {
        bounds[2 * loop] = 0;
        bounds[2 * loop + 1] = extents[loop];
      }
      nests[nest](slots, bounds.span().data(), scratch_of(0, stack), &failure);
    }
  }

  /// Nests do not depend on one another, so a thread goes from one to the next without waiting.
  void run_share(int thread, int thread_count) {
    StackScratch stack;
    std::byte* own_scratch = scratch_of(thread, stack);
    for (size_t nest = 0; nest < nests.size(); ++nest) {
      // Rotating spreads the nests that are too small to divide.
      const auto share = static_cast<int>((thread + nest) % thread_count);
      const auto run = [&](const int64_t* bounds) {
        nests[nest](slots, bounds, own_scratch, &failure);
      };
      for_each_box(launch.grids[nest].extents, share, thread_count, std::ref(run));
    }
  }
};

int threads_for(const runtime::Launch& launch) { return threads_worth(launch.divisible_work); }

/// The object file of a module that `generate` wrote, linked into this process.
class CpuKernel final : public runtime::Kernel {
 public:
  CpuKernel(std::string_view object, size_t nest_count) : code_(object) {
    for (size_t nest = 0; nest < nest_count; ++nest) {
      nests_.push_back(reinterpret_cast<NestFunction>(code_.find(nest_name(nest))));
    }
  }

  void run(std::span<const uint64_t> inputs, std::span<const uint64_t> outputs,
           const runtime::Launch& launch, const runtime::Queue& queue) const override {
    const InlineBuffer<uint64_t> slots(inputs.size() + outputs.size() + 1 + launch.integers.size());
    auto next = std::ranges::copy(inputs, slots.span().begin()).out;
    next = std::ranges::copy(outputs, next).out;
    const auto is_aligned = [](uint64_t address) { return address % kCacheLineBytes == 0; };
    *next++ = launch.outgrows_cache && std::ranges::all_of(outputs, is_aligned) ? 1 : 0;
    std::ranges::copy(launch.integers, next);

    const int threads = threads_for(launch);
    const runtime::Temporary scratch =
        is_on_stack(launch) ? nullptr : queue.allocate_temporary(threads * launch.scratch_bytes);
    Call call{nests_, launch, slots.span().data(), scratch.get()};
    if (threads == 1) {
      call.run_alone();
    } else {
      const auto body = [](void* context, int thread, int thread_count) {
        static_cast<Call*>(context)->run_share(thread, thread_count);
      };
      run_on_threads(threads, body, &call);
    }
    call.failure.raise();
  }

  int64_t scratch_bytes(const runtime::Launch& launch) const override {
    return is_on_stack(launch) ? 0 : threads_for(launch) * launch.scratch_bytes;
  }

  bool wakes_threads(const runtime::Launch& launch) const override {
    return threads_for(launch) > 1;
  }
  void keeping_threads(const std::function<void()>& work) const override {
    cpu::keeping_threads(work);
  }

 private:
  LoadedObject code_;
  std::vector<NestFunction> nests_;
};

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
        kernel_(machine.is_runnable ? std::make_unique<CpuKernel>(object_, nest_count) : nullptr) {}

  const runtime::Kernel* kernel() const override { return kernel_.get(); }

  void describe(const runtime::Launch& /*launch*/, KernelReport& report) const override {
    report.binary = object_;
  }

 private:
  std::string object_;
  std::unique_ptr<runtime::Kernel> kernel_;
};

/// It is part of the library, so its source is only a comment.
class SortCode final : public backend::Code {
 public:
  SortCode(std::string text, const backend::Sorter& sorter)
      : backend::Code(std::move(text)), kernel_(make_sort_kernel(sorter)) {}

  const runtime::Kernel* kernel() const override { return kernel_.get(); }
  void describe(const runtime::Launch& /*launch*/, KernelReport& /*report*/) const override {}

 private:
  std::unique_ptr<runtime::Kernel> kernel_;
};

class Backend final : public backend::Backend {
 public:
  explicit Backend(const Machine& machine) : machine_(machine) {}

  const Target& target() const override { return machine_.target; }

  backend::Source generate(const kernel::Kernel& kernel) const override {
    return restore(cpu::generate(kernel, machine_), kernel.nests.size());
  }

  backend::Source generate(const backend::Sorter& sorter) const override {
    return {
        strformat("; Frit's own sort of {}, {}\n", sorter.dtype,
                  sorter.is_descending ? "descending" : "ascending"),
        [sorter](std::string text, std::string_view, backend::Purpose, const backend::Remember&) {
          return std::make_shared<SortCode>(std::move(text), sorter);
        }};
  }

  std::string fingerprint() const override {
    const Target& own = target();
    return strformat("{} {} {} {} {} {} {}", own.name, machine_.triple, machine_.cpu,
                     machine_.features, own.threads, own.core_cache_bytes, own.shared_cache_bytes);
  }

  backend::Source restore(std::string_view source, size_t nest_count) const override {
    return {std::string(source),
            [this, nest_count](std::string text, std::string_view, backend::Purpose,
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
