#include "cpu/host/team.h"

#include <chrono>

namespace frit::cpu {
namespace {

/// Longer than the serial steps between a model's kernels. After that the core may be wanted, even
/// by the thread that is being waited for.
constexpr std::chrono::microseconds kLongestSpin{50};
constexpr int kSpinsBetweenClocks = 64;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

void await(const std::atomic<uint32_t>& counter, uint32_t wanted) {
  using Clock = std::chrono::steady_clock;
  Clock::time_point deadline;
  for (int spins = 1;; ++spins) {
    const uint32_t seen = counter.load(std::memory_order_acquire);
    if (seen == wanted) return;
    relax();
    if (spins % kSpinsBetweenClocks != 0) continue;
    if (spins == kSpinsBetweenClocks) deadline = Clock::now() + kLongestSpin;
    if (Clock::now() > deadline) counter.wait(seen, std::memory_order_acquire);
  }
}

}  // namespace

void Team::serve(int thread) {
  for (uint32_t next = 1;; ++next) {
    await(job_.number, next);
    if (job_.body == nullptr) return;
    if (thread < job_.threads) job_.body(job_.context, thread, job_.threads);
    ++finished_;
    finished_.notify_one();
  }
}

void Team::run(int threads, int size, ThreadBody body, void* context) noexcept {
  job_.body = body;
  job_.context = context;
  job_.threads = threads;
  ++job_.number;
  job_.number.notify_all();
  body(context, 0, threads);
  handed_out_ += size - 1;
  await(finished_, handed_out_);
}

void Team::dismiss() {
  job_.body = nullptr;
  ++job_.number;
  job_.number.notify_all();
}

}  // namespace frit::cpu
