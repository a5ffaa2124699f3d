#include "driver/capture.h"

namespace frit::emulator {
namespace {

bool is_legacy(StreamHandle stream) {
  return reinterpret_cast<uintptr_t>(stream) < kPerThreadStream;
}

[[noreturn]] void spoil(Capture& capture, Result result, Message message) {
  capture.is_spoilt = true;
  fail(result, message);
}

/// That of a stream which the legacy one would wait for, or null.
Capture* find_blocking_capture(Driver& driver, StreamHandle legacy) {
  for (auto& [stream, capture] : driver.captures) {
    const Marker& marker = driver.streams.at(stream);
    if (marker.blocks && marker.device == driver.device_of(legacy)) return &capture;
  }
  return nullptr;
}

/// Null if the stream is not being captured.
Capture* find_capture(Driver& driver, StreamHandle stream) {
  driver.device_of(stream);
  if (Capture* other = is_legacy(stream) ? find_blocking_capture(driver, stream) : nullptr) {
    spoil(*other, Result::StreamCaptureImplicit,
          {"the legacy stream was used while a blocking stream is being captured"});
  }
  const auto found = driver.captures.find(stream);
  return found != driver.captures.end() ? &found->second : nullptr;
}

thread_local CaptureMode thread_mode = CaptureMode::Global;

}  // namespace

void submit(Driver& driver, StreamHandle stream, Work work) {
  Capture* capture = find_capture(driver, stream);
  if (capture == nullptr) {
    work(driver, stream);
  } else if (capture->is_spoilt) {
    fail(Result::StreamCaptureInvalidated, {"an earlier error has spoilt the stream's capture"});
  } else {
    capture->work.push_back(std::move(work));
  }
}

void require_uncaptured(Driver& driver, StreamHandle stream, const char* call) {
  if (Capture* capture = find_capture(driver, stream)) {
    spoil(*capture, Result::StreamCaptureUnsupported,
          {call, " on a stream that is being captured"});
  }
}

void require_no_capture(Driver& driver, int device, const char* call) {
  for (const auto& [stream, capture] : driver.captures) {
    if (driver.streams.at(stream).device == device) require_uncaptured(driver, stream, call);
  }
}

void require_safe(Driver& driver, const char* call) {
  if (thread_mode == CaptureMode::Relaxed) return;
  for (auto& [stream, capture] : driver.captures) {
    const bool is_own = capture.thread == std::this_thread::get_id();
    if (capture.mode == CaptureMode::Global || (is_own && capture.mode != CaptureMode::Relaxed)) {
      spoil(capture, Result::StreamCaptureUnsupported,
            {call, " during a capture that is not relaxed"});
    }
  }
}

Result cuStreamBeginCapture_v2(StreamHandle stream, CaptureMode mode) {
  return driver_call([&](Driver& driver) {
    require(mode >= CaptureMode::Global && mode <= CaptureMode::Relaxed,
            {"an unknown capture mode"});
    if (is_legacy(stream)) {
      fail(Result::StreamCaptureUnsupported, {"the legacy stream cannot be captured"});
    }
    driver.check_context(driver.streams.at(stream).device);
    if (!driver.captures.emplace(stream, Capture{mode, std::this_thread::get_id()}).second) {
      fail(Result::IllegalState, {"the stream is being captured already"});
    }
  });
}

Result cuStreamEndCapture(StreamHandle stream, GraphHandle* graph) {
  return driver_call([&](Driver& driver) {
    const int device = driver.device_of(stream);
    output(graph) = nullptr;
    const auto ended = driver.captures.extract(stream);
    if (!ended) fail(Result::IllegalState, {"the stream is not being captured"});
    const Capture& capture = ended.mapped();
    if (capture.mode != CaptureMode::Relaxed && capture.thread != std::this_thread::get_id()) {
      fail(Result::StreamCaptureWrongThread, {"another thread began the capture"});
    }
    if (capture.is_spoilt) {
      fail(Result::StreamCaptureInvalidated, {"an earlier error has spoilt the stream's capture"});
    }
    *graph = driver.graphs.add({device, capture.work});
  });
}

Result cuStreamIsCapturing(StreamHandle stream, CaptureStatus* status) {
  return driver_call([&](Driver& driver) {
    driver.device_of(stream);
    if (is_legacy(stream) && find_blocking_capture(driver, stream) != nullptr) {
      fail(Result::StreamCaptureImplicit, {"a blocking stream is being captured"});
    }
    const Capture* capture = find_capture(driver, stream);
    output(status) = capture == nullptr   ? CaptureStatus::None
                     : capture->is_spoilt ? CaptureStatus::Invalidated
                                          : CaptureStatus::Active;
  });
}

Result cuThreadExchangeStreamCaptureMode(CaptureMode* mode) {
  return driver_call([&](Driver&) {
    require(output(mode) != CaptureMode::ThreadLocal, {"the emulator's threads lack that mode"});
    std::swap(*mode, thread_mode);
  });
}

Result cuGraphDestroy(GraphHandle graph) {
  return driver_call([&](Driver& driver) { driver.graphs.remove(graph); });
}

Result cuGraphInstantiateWithFlags(GraphExecHandle* executable, GraphHandle graph,
                                   unsigned long long flags) {
  return driver_call([&](Driver& driver) {
    driver.current_device();
    require(flags == 0, {"the emulator has no flags for a graph"});
    output(executable) = driver.executable_graphs.add(driver.graphs.at(graph));
  });
}

Result cuGraphExecDestroy(GraphExecHandle executable) {
  return driver_call([&](Driver& driver) { driver.executable_graphs.remove(executable); });
}

Result cuGraphLaunch(GraphExecHandle executable, StreamHandle stream) {
  return driver_call([&](Driver& driver) {
    const Graph& graph = driver.executable_graphs.at(executable);
    require(driver.device_of(stream) == graph.device, {"the graph belongs to another context"});
    require_uncaptured(driver, stream, "cuGraphLaunch");
    ++driver.calls.graph_launches;
    for (const Work& work : graph.work) {
      if (driver.contexts[graph.device].sticky_error == Result::Success) work(driver, stream);
    }
  });
}

}  // namespace frit::emulator
