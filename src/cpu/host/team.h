#pragma once

#include <atomic>
#include <cstdint>

#include "cpu/host/threads.h"
#include "target/target.h"

namespace frit::cpu {

/// Threads that wait for one leader's jobs. Handing one over moves a few cache lines, while
/// starting a parallel region also costs system calls.
class Team {
 public:
  /// For each thread but the leader, which is number 0. It returns after `dismiss`.
  void serve(int thread);

  /// Runs `body` on the first `threads` of a team of `size`, the leader among them, and waits.
  /// `body` must not throw, since the others may still be using `context`.
  void run(int threads, int size, ThreadBody body, void* context) noexcept;
  void dismiss();

 private:
  /// Only the leader writes it, and only while no thread is working.
  struct alignas(kCacheLineBytes) {
    std::atomic<uint32_t> number = 0;
    /// Null to dismiss.
    ThreadBody body = nullptr;
    void* context = nullptr;
    int threads = 0;
  } job_;
  /// Over all threads and jobs.
  alignas(kCacheLineBytes) std::atomic<uint32_t> finished_ = 0;
  alignas(kCacheLineBytes) uint32_t handed_out_ = 0;
};

}  // namespace frit::cpu
