#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "cuda/failure_words.h"
#include "cuda/gpus.h"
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
  void copy_from_host(void* target, const void* source, size_t bytes, Stream stream) override;
  void copy_to_host(void* target, const void* source, size_t bytes, Stream stream) override;
  void store(void* target, uint64_t word, Stream stream) override;
  void copy(void* target, const void* source, size_t bytes, Stream stream) override;
  void order(Stream leader, Stream follower) override;
  void wait() override;
  std::unique_ptr<runtime::Recording> record(const std::function<void(Stream)>& work) override;
  void raise_failure() override;

  /// Made when a kernel first needs them.
  const FailureWords& failure_words();

  /// Whether work on `stream` goes into a CUDA graph, to run any number of times later.
  bool is_capturing(Stream stream) const;
  /// Keeps what such a graph refers to. Nothing tells when a graph is gone, so it is for ever.
  void keep_for_graph(std::shared_ptr<const void> memory);

  /// Takes a module that nothing will launch again. Its kernels may still be running, and waiting
  /// for them is not allowed at exit, after a fork or during a capture, which is when destructors
  /// run too. So it is unloaded by the next `wait` or `unload_retired`.
  void retire(Handle module) noexcept;
  /// Waits for the GPU only if there are any.
  void unload_retired();

 private:
  explicit Device(int index, const InstalledGpu& installed);

  Gpu gpu_;
  bool has_memory_pools_;
  Handle context_ = nullptr;
  std::atomic<FailureWords*> failure_words_ = nullptr;

  /// Guards the rest, and the making of the failure words.
  std::mutex mutex_;
  std::vector<Handle> retired_;
  std::vector<std::shared_ptr<const void>> kept_;
};

}  // namespace frit::cuda
