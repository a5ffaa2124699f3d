#include "cuda/failure_words.h"

#include <atomic>
#include <new>

#include "cuda/context.h"

namespace frit::cuda {

using runtime::Failure;

FailureWords::FailureWords(Handle context) : context_(context) {
  const BesideCaptures cuda(context_);
  void* memory = nullptr;
  cuda->allocate(&claim_, sizeof(unsigned));
  cuda->allocate_on_host(&memory, sizeof(Failure), kMapToDevice);
  record_ = new (memory) Failure;
  cuda->map_to_device(&mapped_record_, memory, 0);
  release_claim();
}

bool FailureWords::is_set() const {
  return std::atomic_ref(record_->kind).load(std::memory_order_relaxed) != Failure::Kind::None;
}

Failure FailureWords::take() {
  const std::lock_guard lock(mutex_);
  if (!is_set()) return {};
  // The thread that failed may not have written all the words yet.
  Entered(context_)->wait_for_context();
  const Failure failure = *record_;
  std::atomic_ref(record_->kind).store(Failure::Kind::None);
  release_claim();
  return failure;
}

void FailureWords::release_claim() const {
  const Entered cuda(context_);
  const unsigned zero = 0;
  cuda->copy_from_host(claim_, &zero, sizeof zero, nullptr);
  // The next kernel may be on a stream that does not wait for this one.
  cuda->wait_for_stream(nullptr);
}

}  // namespace frit::cuda
