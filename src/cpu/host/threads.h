#pragma once

#include <cstdint>
#include <functional>
#include <string>

// Threads are OpenMP's, because a second pool would fight PyTorch's for cores. No OpenMP runtime is
// linked: the first use takes the one already loaded, else the system's, else there is one thread.

namespace frit::cpu {

/// How many threads a launch from this thread may use: 1 in a forked child or a parallel region.
int available_threads();

/// How many of those are worth using for `work`, in instructions of a scalar machine.
int threads_worth(int64_t work);

using ThreadBody = void (*)(void* context, int thread, int thread_count);

/// Runs `body` once on each of at most `threads` threads, the caller among them, and waits.
void run_on_threads(int threads, ThreadBody body, void* context);

/// Runs `work` on this thread, while the others wait nearby for its calls of `run_on_threads`.
void keeping_threads(const std::function<void()>& work);

/// Whether this thread is inside such `work`.
bool leads_team();

/// The file name of the OpenMP library in use, or "none".
std::string thread_runtime();

}  // namespace frit::cpu
