#pragma once

#include "runtime/communicator.h"

namespace frit::distributed {

/// That of a job with one rank, on any device. Each collective is a copy.
class LoneCommunicator final : public runtime::Communicator {
 public:
  LoneCommunicator() : Communicator(1, 0) {}

  void agree(uint64_t, const std::function<std::string()>&) override {}
  void withdraw(std::string_view) noexcept override {}

  void all_reduce(const void* source, void* target, int64_t count, DType dtype, ops::Combine,
                  const runtime::Queue& queue) override {
    all_gather(source, target, count, dtype, queue);
  }
  void reduce_scatter(const void* source, void* target, int64_t count, DType dtype, ops::Combine,
                      const runtime::Queue& queue) override {
    all_gather(source, target, count, dtype, queue);
  }
  void all_gather(const void* source, void* target, int64_t count, DType dtype,
                  const runtime::Queue& queue) override {
    if (source == target || count == 0) return;
    queue.device.copy(target, source, count * size_of(dtype), queue.stream);
  }
  void all_to_all(const void* source, void* target, int64_t count, DType dtype,
                  const runtime::Queue& queue) override {
    all_gather(source, target, count, dtype, queue);
  }
};

}  // namespace frit::distributed
