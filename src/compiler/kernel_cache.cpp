#include "compiler/kernel_cache.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <thread>
#include <utility>

#include "support/os/launcher.h"
#include "support/os/stopwatch.h"
#include "support/text.h"

namespace frit::compiler {
namespace {

using backend::Code;

/// Each thread has a compiler of its own, which takes memory.
constexpr int kMostCompilerThreads = 8;
/// Threads start no further kernel after so long, until the caller has been polled.
constexpr double kSecondsBetweenPolls = 0.25;

std::atomic<int64_t> compiled_kernels = 0;
std::atomic<int64_t> disk_cache_hits = 0;

class KernelCache {
 public:
  using Key = KernelBatch::Key;

  std::shared_ptr<const Code> find(const Key& key) {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(key);
    return found != entries_.end() ? found->second.lock() : nullptr;
  }

  void insert(Key key, const std::shared_ptr<const Code>& code) {
    const std::lock_guard lock(mutex_);
    std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
    entries_[std::move(key)] = code;
  }

 private:
  std::mutex mutex_;
  std::map<Key, std::weak_ptr<const Code>> entries_;
};

KernelCache& kernel_cache() {
  static KernelCache cache;
  return cache;
}

/// Runs `work` on the caller and on up to `most - 1` other threads. It raises an error of any.
void run_on_cores(size_t most, const std::function<void()>& work) {
  // Once, since it reads the environment, which another thread may later be changing.
  static const int share = share_of_cores();
  const auto cores = static_cast<int>(std::thread::hardware_concurrency());
  const int threads = std::min({static_cast<int>(most), cores, share, kMostCompilerThreads});
  std::vector<std::future<void>> helpers;
  // One for which the system has no thread is deferred.
  for (int k = 1; k < threads; ++k) helpers.push_back(std::async(work));
  work();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace

void KernelBatch::add(const PlannedKernel& kernel, std::string_view label) {
  const auto [place, is_new] =
      jobs_.try_emplace({&backend_, kernel.input_slots, kernel.tensor_slots, kernel.source.text});
  if (is_new)
    place->second = {kernel.source, std::string(label), kernel_cache().find(place->first)};
  order_.push_back(&place->second);
}

void KernelBatch::run(Job& job, const DiskCache& disk) const {
  const auto remember = [&](std::string_view name, const std::function<std::string()>& make) {
    if (std::optional<std::string> stored = disk.find(name)) {
      ++disk_cache_hits;
      return *std::move(stored);
    }
    std::string made = make();
    ++compiled_kernels;
    disk.store(name, made);
    return made;
  };
  const Stopwatch stopwatch;
  job.code = job.source.compile(job.source.text, job.label, purpose_, remember);
  job.seconds = stopwatch.seconds();
}

std::vector<KernelBatch::Code> KernelBatch::compile(const DiskCache& disk,
                                                    const std::function<void()>& poll) && {
  const DiskCache used = options_.enables(Feature::DiskCache) ? disk : DiskCache({}, 0);
  std::vector<std::pair<const Key, Job>*> missing;
  for (auto& entry : jobs_) {
    if (!entry.second.code) missing.push_back(&entry);
  }
  // The longest go first, so that the threads end together.
  std::ranges::sort(missing, std::greater(),
                    [](const auto* entry) { return entry->second.source.text.size(); });
  for (std::atomic<size_t> next = 0; next < missing.size();) {
    poll();
    const Stopwatch since_poll;
    run_on_cores(missing.size() - next, [&] {
      for (size_t taken = next++; taken < missing.size(); taken = next++) {
        auto& [key, job] = *missing[taken];
        run(job, used);
        kernel_cache().insert(key, job.code);
        if (since_poll.seconds() > kSecondsBetweenPolls) break;
      }
    });
  }

  std::vector<Code> codes;
  for (const Job* job : order_) {
    options_.dump(Dump::Source, [&] {
      return strformat("{}(compile: {:.2f} ms)", job->code->source(), 1e3 * job->seconds);
    });
    codes.push_back(job->code);
  }
  return codes;
}

int64_t compiled_kernel_count() { return compiled_kernels; }

int64_t disk_cache_hit_count() { return disk_cache_hits; }

}  // namespace frit::compiler
