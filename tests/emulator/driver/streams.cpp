#include "driver/capture.h"
#include "driver/driver.h"

// Streams and events. All work is finished when its call returns, so only their handles are
// checked.

namespace frit::emulator {

Result cuStreamCreate(StreamHandle* stream, unsigned flags) {
  return driver_call([&](Driver& driver) {
    const int device = driver.current_device();
    require(stream && flags <= kStreamNonBlocking, {"a null stream, or unknown flags ", flags});
    *stream = driver.streams.add({device, flags != kStreamNonBlocking});
  });
}

Result cuStreamDestroy_v2(StreamHandle stream) {
  return driver_call([&](Driver& driver) {
    driver.streams.remove(stream);
    driver.captures.erase(stream);
  });
}

Result cuStreamSynchronize(StreamHandle stream) {
  return driver_call([&](Driver& driver) {
    require_uncaptured(driver, stream, "a wait or a query");
    ++driver.calls.waits;
  });
}

Result cuStreamQuery(StreamHandle stream) { return cuStreamSynchronize(stream); }

Result cuStreamWaitEvent(StreamHandle stream, EventHandle event, unsigned flags) {
  return driver_call([&](Driver& driver) {
    require_uncaptured(driver, stream, "the emulator has no events");
    driver.events.at(event);
    require(flags == 0, {"unknown flags ", flags});
  });
}

Result cuEventCreate(EventHandle* event, unsigned flags) {
  return driver_call([&](Driver& driver) {
    const int device = driver.current_device();
    require(event && flags <= (kEventBlockingSync | kEventDisableTiming),
            {"a null event, or unknown flags ", flags});
    *event = driver.events.add({device});
  });
}

Result cuEventDestroy_v2(EventHandle event) {
  return driver_call([&](Driver& driver) { driver.events.remove(event); });
}

Result cuEventRecord(EventHandle event, StreamHandle stream) {
  return driver_call([&](Driver& driver) {
    require_uncaptured(driver, stream, "the emulator has no events");
    if (driver.device_of(stream) != driver.events.at(event).device) {
      fail(Result::InvalidHandle, {"the event and the stream belong to different contexts"});
    }
  });
}

Result cuEventQuery(EventHandle event) {
  return driver_call([&](Driver& driver) {
    require_safe(driver, "asking after an event");
    driver.check_context(driver.events.at(event).device);
  });
}

Result cuEventSynchronize(EventHandle event) {
  const Result result = cuEventQuery(event);
  return result == Result::Success ? driver_call([](Driver& driver) { ++driver.calls.waits; })
                                   : result;
}

}  // namespace frit::emulator
