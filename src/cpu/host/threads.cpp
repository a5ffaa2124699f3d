#include "cpu/host/threads.h"

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <optional>
#include <string_view>

#include "cpu/host/team.h"
#include "support/os/launcher.h"
#include "support/os/libraries.h"

namespace frit::cpu {
namespace {

// A forked child inherits the runtime's record of its threads but not the threads, and would wait
// for them for ever. PyTorch may have started them, so watch from the moment that Frit is loaded.
std::atomic<bool> is_forked_child = false;
[[maybe_unused]] const int kForkWatch =
    pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });

/// GNU's entry points, which LLVM's and Intel's runtimes have too.
struct OpenMp {
  void (*parallel)(void (*body)(void*), void* context, unsigned threads, unsigned flags);
  int (*max_threads)();
  int (*in_parallel)();
  int (*thread_number)();
  int (*thread_count)();
  const char* path;
};

/// The runtime that is `library` or one of its dependencies. A null name is the global scope.
std::optional<OpenMp> runtime_of(const char* library, int flags) {
  void* scope = dlopen(library, RTLD_LAZY | flags);
  if (scope == nullptr) return {};
  Dl_info place{};
  void* entry = dlsym(scope, "GOMP_parallel");
  // This handle stays open, so that the runtime outlives whatever loaded it.
  void* runtime = entry != nullptr && dladdr(entry, &place) != 0
                      ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                      : nullptr;
  dlclose(scope);
  if (runtime == nullptr) return {};

  OpenMp found{.path = place.dli_fname};
  const bool is_complete = bind_symbol(found.parallel, runtime, "GOMP_parallel") &&
                           bind_symbol(found.max_threads, runtime, "omp_get_max_threads") &&
                           bind_symbol(found.in_parallel, runtime, "omp_in_parallel") &&
                           bind_symbol(found.thread_number, runtime, "omp_get_thread_num") &&
                           bind_symbol(found.thread_count, runtime, "omp_get_num_threads");
  return is_complete ? std::optional(found) : std::nullopt;
}

/// By the start of its name, because wheels rename the copies that they bundle.
bool is_openmp(std::string_view path) {
  const std::string_view name = file_name(path);
  return name.starts_with("libgomp") || name.starts_with("libomp") || name.starts_with("libiomp");
}

std::optional<OpenMp> choose_runtime() {
  // Several may be loaded. These two are where the dynamic linker finds PyTorch's, in its order.
  if (auto global = runtime_of(nullptr, 0)) return global;
  if (auto pytorch = runtime_of("libtorch_cpu.so", RTLD_NOLOAD)) return pytorch;
  for (const std::string& path : loaded_libraries()) {
    if (!is_openmp(path)) continue;
    if (auto loaded = runtime_of(path.c_str(), RTLD_NOLOAD)) return loaded;
  }
  for (const char* name : {"libgomp.so.1", "libomp.so.5", "libomp.so"}) {
    if (auto installed = runtime_of(name, 0)) return installed;
  }
  return {};
}

const std::optional<OpenMp>& openmp() {
  static const std::optional<OpenMp> runtime = choose_runtime();
  return runtime;
}

bool may_start_threads() { return !is_forked_child && openmp() && openmp()->in_parallel() == 0; }

int whole_team() {
  static const int share = share_of_cores();
  return std::min(openmp()->max_threads(), share);
}

/// The team that this thread leads, if any.
thread_local struct {
  Team* team = nullptr;
  int size = 0;
} led;

}  // namespace

bool leads_team() { return led.team != nullptr && !is_forked_child; }

int available_threads() {
  if (leads_team()) return led.size;
  return may_start_threads() ? whole_team() : 1;
}

int threads_worth(int64_t work) {
  // A few microseconds, which is what it costs to wake a thread and wait for it.
  constexpr int64_t kLeastWorkPerThread = 150'000;
  // Inside `keeping_threads` they are awake already.
  constexpr int64_t kLeastWorkInTeam = 25'000;
  const int64_t useful = work / (leads_team() ? kLeastWorkInTeam : kLeastWorkPerThread);
  return useful < 2 ? 1 : static_cast<int>(std::min<int64_t>(useful, available_threads()));
}

void run_on_threads(int threads, ThreadBody body, void* context) {
  if (threads > 1 && leads_team()) {
    led.team->run(std::min(threads, led.size), led.size, body, context);
    return;
  }
  if (threads <= 1 || !may_start_threads()) {
    body(context, 0, 1);
    return;
  }
  struct Job {
    ThreadBody body;
    void* context;
    int threads;
  } job{body, context, threads};

  // Always ask for the whole team: libgomp ends the threads that a smaller one leaves out, and the
  // next large launch would have to start them again.
  const int team = std::max(threads, whole_team());
  openmp()->parallel(
      [](void* pointer) {
        const Job& shared = *static_cast<const Job*>(pointer);
        const int count = std::min(shared.threads, openmp()->thread_count());
        const int thread = openmp()->thread_number();
        if (thread < count) shared.body(shared.context, thread, count);
      },
      &job, static_cast<unsigned>(team), 0);
}

void keeping_threads(const std::function<void()>& work) {
  if (leads_team() || available_threads() == 1) {
    work();
    return;
  }
  struct Session {
    Team team;
    const std::function<void()>& work;
    std::exception_ptr error;
  } session{.work = work};
  const auto body = [](void* context, int thread, int thread_count) {
    auto& [team, job, error] = *static_cast<Session*>(context);
    if (thread != 0) {
      team.serve(thread);
      return;
    }
    led = {&team, thread_count};
    try {
      job();
    } catch (...) {
      error = std::current_exception();
    }
    led = {};
    team.dismiss();
  };
  run_on_threads(available_threads(), body, &session);
  if (session.error) std::rethrow_exception(session.error);
}

std::string thread_runtime() { return std::string(openmp() ? file_name(openmp()->path) : "none"); }

}  // namespace frit::cpu
