#pragma once

#include <memory>

#include "cuda/driver/driver_api.h"
#include "frit/device.h"

namespace frit::cuda {

/// The end of the work that a stream has so far. It may outlive the stream.
class Event {
 public:
  /// `stream` is not being captured.
  Event(Handle context, Stream stream);

  bool is_reached() const;
  void wait() const;
  /// Makes later work on `follower` wait for it.
  void precede(Stream follower) const;

 private:
  struct Destroy {
    void operator()(Handle event) const noexcept;
  };

  Handle context_;
  std::unique_ptr<void, Destroy> handle_;
};

}  // namespace frit::cuda
