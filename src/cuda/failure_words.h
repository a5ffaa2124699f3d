#pragma once

#include <mutex>

#include "cuda/driver_api.h"
#include "runtime/failure.h"

namespace frit::cuda {

/// Where the kernels of one GPU leave the first error that they meet: see `Entry`. The record is in
/// host memory, so looking at it costs one load and waits for nothing. Its memory is never freed.
class FailureWords {
 public:
  explicit FailureWords(Handle context);

  Address claim() const { return claim_; }
  Address record() const { return mapped_record_; }

  bool is_set() const;

  /// Waits for the GPU, and clears them. Of several threads, one gets the failure.
  runtime::Failure take();

 private:
  void release_claim() const;

  Handle context_;
  Address claim_ = 0;
  Address mapped_record_ = 0;
  runtime::Failure* record_ = nullptr;
  std::mutex mutex_;
};

}  // namespace frit::cuda
