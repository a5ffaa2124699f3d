#include "compiler/kernel_cache.h"

#include <atomic>
#include <map>
#include <mutex>
#include <utility>

#include "cpu/codegen.h"
#include "cpu/jit.h"
#include "cpu/kernel.h"

namespace frit::compiler {
namespace {

std::atomic<int64_t> compiled_kernels = 0;

class KernelCache {
 public:
  using Key = std::pair<const cpu::Machine*, std::string>;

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

std::shared_ptr<const Code> code_for(const kernel::Kernel& kernel, const cpu::Machine& machine) {
  static KernelCache cache;
  KernelCache::Key key{&machine, cpu::generate(kernel, machine)};
  if (auto known = cache.find(key)) return known;

  auto code = std::make_shared<Code>(Code{key.second, cpu::compile_object(key.second, machine)});
  if (machine.is_runnable) {
    code->kernel = cpu::load_kernel(code->object, kernel.nests.size());
  }
  compiled_kernels.fetch_add(1, std::memory_order_relaxed);
  cache.insert(std::move(key), code);
  return code;
}

int64_t compiled_kernel_count() { return compiled_kernels.load(std::memory_order_relaxed); }

}  // namespace frit::compiler
