#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "backend/backend.h"
#include "compiler/plan_cache.h"
#include "kernel/ir/ir.h"
#include "support/options.h"
#include "support/os/disk_cache.h"

namespace frit::compiler {

/// Kernels to compile in parallel. One is not compiled if another in the batch, a living plan or
/// the disk cache has the same source for the same back end. Code is freed with the last plan that
/// uses it, and keeps the first label that it was given.
class KernelBatch {
 public:
  using Code = std::shared_ptr<const backend::Code>;
  /// The counts of slots are part of it, because a source need not show those that it does not use.
  using Key = std::tuple<const backend::Backend*, int, int, std::string>;

  KernelBatch(const backend::Backend& backend, backend::Purpose purpose, const Options& options)
      : backend_(backend), purpose_(purpose), options_(options) {}

  void add(const PlannedKernel& kernel, std::string_view label);

  /// The code of each kernel, in order. It calls `poll` now and then, while no helper thread runs.
  std::vector<Code> compile(const DiskCache& disk, const std::function<void()>& poll) &&;

 private:
  struct Job {
    backend::Source source;
    std::string label;
    Code code;
    double seconds = 0;
  };

  void run(Job& job, const DiskCache& disk) const;

  const backend::Backend& backend_;
  const backend::Purpose purpose_;
  const Options& options_;
  std::map<Key, Job> jobs_;
  /// One for each kernel.
  std::vector<const Job*> order_;
};

/// How many kernels this process has compiled.
int64_t compiled_kernel_count();
/// How many it has found on disk instead.
int64_t disk_cache_hit_count();

}  // namespace frit::compiler
