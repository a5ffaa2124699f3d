#include "cuda/driver/event.h"

#include "cuda/driver/driver.h"

namespace frit::cuda {

Event::Event(Handle context, Stream stream) : context_(context) {
  const Entered cuda(context_);
  Handle event = nullptr;
  cuda->create_event(&event, kEventWithoutTiming);
  handle_.reset(event);
  cuda->record_event(event, stream);
}

void Event::Destroy::operator()(Handle event) const noexcept {
  if (is_driver_in_use()) driver().destroy_event.unchecked(event);
}

bool Event::is_reached() const {
  const BesideCaptures cuda(context_);
  const Status status = cuda->query_event.unchecked(handle_.get());
  if (status != kSuccess && status != kNotReady) raise_status(cuda->query_event.symbol, status);
  return status == kSuccess;
}

void Event::wait() const { BesideCaptures(context_)->wait_for_event(handle_.get()); }

void Event::precede(Stream follower) const {
  Entered(context_)->follow_event(follower, handle_.get(), 0);
}

}  // namespace frit::cuda
