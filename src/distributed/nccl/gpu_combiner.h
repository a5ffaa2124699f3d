#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <utility>

#include "cuda/module.h"
#include "runtime/communicator.h"

namespace frit::distributed {

/// The kernels of one GPU for the reductions that NCCL lacks. Each is compiled when first used.
class GpuCombiner {
 public:
  explicit GpuCombiner(cuda::Device& device) : device_(device) {}

  /// Queues what `distributed::combine` does, for terms that lie one after another.
  void combine(const std::byte* terms, int term_count, std::byte* target, int64_t count,
               DType dtype, ops::Combine reduction, Stream stream);

 private:
  const cuda::Module& module_for(DType dtype, ops::Combine reduction);

  cuda::Device& device_;
  std::mutex mutex_;
  std::map<std::pair<DType, ops::Combine>, cuda::Module> modules_;
};

}  // namespace frit::distributed
