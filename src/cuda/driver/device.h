#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "cuda/driver/gpus.h"
#include "cuda/driver/retirements.h"
#include "runtime/device.h"

namespace frit::cuda {

/// A GPU, in the primary context that it shares with the CUDA runtime and so with PyTorch.
class Device final : public runtime::Device {
 public:
  /// Raises an error if there is no driver or no such GPU, or if it is too old.
  static Device& at(int index);
  /// Those that `at` has given.
  static std::vector<Device*> in_use();

  const Gpu& gpu() const { return gpu_; }
  Handle context() const { return context_; }

  std::byte* allocate(size_t bytes, Stream stream) override;
  void free(std::byte* memory, size_t bytes, Stream stream) noexcept override;
  void free_shared(std::byte* memory, size_t bytes, std::set<Stream> users) noexcept override;
  void copy_from_host(void* target, const void* source, size_t bytes, Stream stream) override;
  void copy_to_host(void* target, const void* source, size_t bytes, Stream stream) override;
  void store(void* target, uint64_t word, Stream stream) override;
  void copy(void* target, const void* source, size_t bytes, Stream stream) override;
  void order(Stream leader, Stream follower) override;
  void wait() override;
  std::unique_ptr<runtime::Recording> record(const std::function<void(Stream)>& work) override;
  bool is_capturing(Stream stream) const override;
  void keep_for_graph(std::shared_ptr<const void> memory) override;

  /// Waits for the GPU, and gives up the memory that is kept for reuse. Says how many bytes.
  size_t release_memory();

  /// Made when a kernel first needs it: see `FailureRecord`.
  Address failure_record();

  /// Takes a module that nothing will launch again, with the streams that it was launched on.
  void retire(Handle module, std::set<Stream> users) noexcept;
  /// Unloads those whose kernels are known to be done. `stream` is not being captured.
  void unload_finished(Stream stream);

 private:
  explicit Device(int index, const InstalledGpu& installed);

  /// Both are in the order of `stream`. Null means that the GPU is full.
  std::byte* try_allocate(size_t bytes, Stream stream) const;
  void free_in_order(std::byte* memory, Stream stream) const;
  /// Frees, in the order of `stream`, the shared memory whose other streams it can wait for.
  void free_retired(Stream stream);

  Gpu gpu_;
  Handle context_;
  /// The driver's default pool gives up what is free at each synchronisation, so this is a pool of
  /// Frit's own, which keeps it. Null on a GPU that has no pools, where freeing waits for the
  /// stream.
  Handle pool_ = nullptr;
  Retirements<std::byte*> retired_memory_;
  Retirements<Handle> retired_modules_;
  std::atomic<Address> failure_record_ = 0;

  /// Guards the rest, and the making of the failure record.
  std::mutex mutex_;
  std::vector<std::shared_ptr<const void>> kept_;
};

}  // namespace frit::cuda
