#include "driver/driver.h"

#include <mutex>

namespace frit::emulator {
namespace {

constexpr int kDriverVersion = 13020;

/// Repeats a fault, whose own message stays the last.
class StickyError : public Failure {
  using Failure::Failure;
};

struct ErrorText {
  Result error;
  const char* name;
  const char* text;
};

constexpr ErrorText kErrors[] = {
    {Result::Success, "CUDA_SUCCESS", "no error"},
    {Result::InvalidValue, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    {Result::OutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {Result::NotInitialized, "CUDA_ERROR_NOT_INITIALIZED", "initialization error"},
    {Result::InvalidDevice, "CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal"},
    {Result::InvalidImage, "CUDA_ERROR_INVALID_IMAGE", "invalid kernel image"},
    {Result::InvalidContext, "CUDA_ERROR_INVALID_CONTEXT", "invalid device context"},
    {Result::NoBinaryForGpu, "CUDA_ERROR_NO_BINARY_FOR_GPU", "no kernel image suits the device"},
    {Result::InvalidPtx, "CUDA_ERROR_INVALID_PTX", "PTX compilation failed"},
    {Result::InvalidHandle, "CUDA_ERROR_INVALID_HANDLE", "invalid resource handle"},
    {Result::NotFound, "CUDA_ERROR_NOT_FOUND", "named symbol not found"},
    {Result::IllegalAddress, "CUDA_ERROR_ILLEGAL_ADDRESS", "illegal memory access"},
    {Result::ContextIsDestroyed, "CUDA_ERROR_CONTEXT_IS_DESTROYED", "context is destroyed"},
    {Result::Assert, "CUDA_ERROR_ASSERT", "device-side assert triggered"},
    {Result::MisalignedAddress, "CUDA_ERROR_MISALIGNED_ADDRESS", "misaligned address"},
    {Result::LaunchFailed, "CUDA_ERROR_LAUNCH_FAILED", "unspecified launch failure"},
    {Result::NotSupported, "CUDA_ERROR_NOT_SUPPORTED", "operation not supported"},
    {Result::IllegalState, "CUDA_ERROR_ILLEGAL_STATE", "the state does not allow it"},
    {Result::StreamCaptureUnsupported, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED",
     "not permitted during a capture"},
    {Result::StreamCaptureInvalidated, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED",
     "an earlier error spoilt the capture"},
    {Result::StreamCaptureImplicit, "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT",
     "the legacy stream would depend on a capture"},
    {Result::StreamCaptureWrongThread, "CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD",
     "another thread began the capture"},
};

Result describe(Result error, const char* ErrorText::* field, const char** description) {
  if (!description) return Result::InvalidValue;
  *description = nullptr;
  for (const ErrorText& known : kErrors) {
    if (known.error == error) *description = known.*field;
  }
  return *description ? Result::Success : Result::InvalidValue;
}

}  // namespace

const Device& Driver::device(int ordinal) {
  if (static_cast<size_t>(ordinal) >= kDevices.size())
    fail(Result::InvalidDevice, {"there is no device ", ordinal});
  return kDevices[ordinal];
}

int Driver::current_device() const {
  const int device = bound_device();
  check_context(device);
  return device;
}

int Driver::device_of(StreamHandle stream) {
  if (reinterpret_cast<uintptr_t>(stream) <= kPerThreadStream) return current_device();
  const int device = streams.at(stream).device;
  check_context(device);
  return device;
}

void Driver::check_context(int device) const {
  const Context& context = contexts[device];
  if (context.retains == 0) {
    fail(Result::ContextIsDestroyed, {"the context of device ", device, " has been released"});
  }
  if (context.sticky_error != Result::Success) throw StickyError(context.sticky_error, last_fault);
}

Result with_driver(const std::function<void(Driver&)>& body) {
  // Never destroyed, since other libraries' destructors still call the driver at exit.
  static Driver& driver = *new Driver;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  try {
    body(driver);
    return Result::Success;
  } catch (const StickyError& error) {
    return error.result;
  } catch (const Failure& failure) {
    driver.last_fault = failure.what();
    return failure.result;
  } catch (const std::bad_alloc&) {
    driver.last_fault = "the host is out of memory";
    return Result::OutOfMemory;
  }
}

Result driver_call(const std::function<void(Driver&)>& body) {
  return with_driver([&](Driver& driver) {
    if (!driver.is_initialised) fail(Result::NotInitialized, {"cuInit has not been called"});
    body(driver);
  });
}

void require(bool holds, Message otherwise) {
  if (!holds) fail(Result::InvalidValue, otherwise);
}

Result cuInit(unsigned flags) {
  return with_driver([&](Driver& driver) {
    require(flags == 0, {"the flags of cuInit must be 0"});
    driver.is_initialised = true;
  });
}

Result cuDriverGetVersion(int* version) {
  return with_driver([&](Driver&) { output(version) = kDriverVersion; });
}

Result cuGetErrorName(Result error, const char** name) {
  return describe(error, &ErrorText::name, name);
}

Result cuGetErrorString(Result error, const char** text) {
  return describe(error, &ErrorText::text, text);
}

}  // namespace frit::emulator
