#include "compiler/kernel_cache.h"

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <tuple>
#include <utility>

#include "support/os/disk_cache.h"

namespace frit::compiler {
namespace {

using backend::Code;

std::atomic<int64_t> compiled_kernels = 0;
std::atomic<int64_t> disk_cache_hits = 0;

class KernelCache {
 public:
  /// The counts of slots are part of it, because a source need not show those that it does not use.
  using Key = std::tuple<const backend::Backend*, int, int, std::string>;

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

}  // namespace

std::shared_ptr<const Code> code_for(const kernel::Kernel& kernel, std::string_view label,
                                     const backend::Backend& backend, backend::Purpose purpose,
                                     const Options& options) {
  static KernelCache cache;
  backend::Source source = backend.generate(kernel);
  KernelCache::Key key{&backend, kernel.input_slots, kernel.tensor_slots, source.text};
  if (auto known = cache.find(key)) return known;

  const DiskCache disk =
      options.enables(Feature::DiskCache) ? DiskCache::from_environment() : DiskCache({}, 0);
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
  std::shared_ptr<const Code> code =
      source.compile(std::move(source.text), label, purpose, remember);
  cache.insert(std::move(key), code);
  return code;
}

int64_t compiled_kernel_count() { return compiled_kernels; }

int64_t disk_cache_hit_count() { return disk_cache_hits; }

}  // namespace frit::compiler
