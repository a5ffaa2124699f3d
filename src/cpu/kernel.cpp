#include "cpu/kernel.h"

#include <algorithm>
#include <vector>

#include "cpu/codegen/codegen.h"
#include "cpu/host/jit.h"
#include "cpu/host/shares.h"
#include "cpu/host/threads.h"
#include "support/inline_buffer.h"
#include "target/target.h"

namespace frit::cpu {
namespace {

/// A few microseconds, which is what it costs to wake a thread and wait for it.
constexpr int64_t kLeastWorkPerThread = 150'000;

/// What the threads of one launch share.
struct Call {
  std::span<const NestFunction> nests;
  const runtime::Launch& launch;
  const uint64_t* slots;
  std::byte* scratch;
  Failure failure;

  void run_alone() {
    for (size_t nest = 0; nest < nests.size(); ++nest) {
      const std::vector<int64_t>& extents = launch.grids[nest].extents;
      const InlineBuffer<int64_t> bounds(2 * extents.size());
      for (size_t loop = 0; loop < extents.size(); ++loop) {
        bounds[2 * loop] = 0;
        bounds[2 * loop + 1] = extents[loop];
      }
      nests[nest](slots, bounds.span().data(), scratch, &failure);
    }
  }

  /// Nests do not depend on one another, so a thread goes from one to the next without waiting.
  void run_share(int thread, int thread_count) {
    std::byte* own_scratch = scratch + thread * launch.scratch_bytes;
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

int threads_for(const runtime::Launch& launch) {
  int64_t useful = 0;
  for (const runtime::Grid& grid : launch.grids) {
    if (!grid.extents.empty()) useful += grid.work / kLeastWorkPerThread;
  }
  return useful < 2 ? 1 : static_cast<int>(std::min<int64_t>(useful, available_threads()));
}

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
        launch.scratch_bytes > 0 ? queue.allocate_temporary(threads * launch.scratch_bytes)
                                 : nullptr;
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
    return threads_for(launch) * launch.scratch_bytes;
  }

 private:
  LoadedObject code_;
  std::vector<NestFunction> nests_;
};

}  // namespace

std::unique_ptr<runtime::Kernel> load_kernel(std::string_view object, size_t nest_count) {
  return std::make_unique<CpuKernel>(object, nest_count);
}

}  // namespace frit::cpu
