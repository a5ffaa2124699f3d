#pragma once

#include "driver/driver.h"

// The rules of stream capture, as cuda.h gives them. A call that breaks one also spoils the
// capture.

namespace frit::emulator {

/// Runs `work` now, or keeps it for a graph if the stream is being captured.
void submit(Driver& driver, StreamHandle stream, Work work);

/// For a call that cannot go into a graph, such as one that waits for the stream.
void require_uncaptured(Driver& driver, StreamHandle stream, const char* call);
/// The same for all the streams of a device.
void require_no_capture(Driver& driver, int device, const char* call);

/// For a call that a graph would not repeat, such as an allocation. Only the relaxed mode allows
/// it.
void require_safe(Driver& driver, const char* call);

}  // namespace frit::emulator
