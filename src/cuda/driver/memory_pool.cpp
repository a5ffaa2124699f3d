#include "cuda/driver/memory_pool.h"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "cuda/driver/driver.h"

namespace frit::cuda {

MemoryPool::MemoryPool(Handle context, const InstalledGpu& gpu) : context_(context) {
  if (gpu.attribute(Attribute::HasMemoryPools) == 0) return;
  const BesideCaptures cuda(context_);
  const PoolProperties properties{.device = gpu.handle()};
  cuda->create_pool(&pool_, &properties);
  uint64_t everything = std::numeric_limits<uint64_t>::max();
  cuda->set_pool_attribute(pool_, PoolAttribute::ReleaseThreshold, &everything);
}

std::byte* MemoryPool::allocate(size_t bytes, Stream stream) const {
  const BesideCaptures cuda(context_);
  const size_t some = std::max<size_t>(bytes, 1);
  Address memory = 0;
  const Status status = pool_ != nullptr
                            ? cuda->allocate_in_order.unchecked(&memory, some, pool_, stream)
                            : cuda->allocate.unchecked(&memory, some);
  if (status == kOutOfMemory) return nullptr;
  if (status != kSuccess) {
    raise_status(pool_ != nullptr ? cuda->allocate_in_order.symbol : cuda->allocate.symbol, status);
  }
  return reinterpret_cast<std::byte*>(memory);
}

void MemoryPool::free(std::byte* memory, Stream stream) const {
  const BesideCaptures cuda(context_);
  if (pool_ != nullptr) {
    cuda->free_in_order(address_of(memory), stream);
  } else {
    cuda->wait_for_stream(stream);
    cuda->free(address_of(memory));
  }
}

size_t MemoryPool::trim() const {
  if (pool_ == nullptr) return 0;
  const Entered cuda(context_);
  uint64_t before = 0;
  uint64_t after = 0;
  cuda->pool_attribute(pool_, PoolAttribute::ReservedBytes, &before);
  cuda->trim_pool(pool_, 0);
  cuda->pool_attribute(pool_, PoolAttribute::ReservedBytes, &after);
  return before - std::min(before, after);
}

}  // namespace frit::cuda
