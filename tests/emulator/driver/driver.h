#pragma once

#include <functional>
#include <map>
#include <set>
#include <thread>
#include <unordered_map>
#include <vector>

#include "driver/api.h"
#include "driver/devices.h"
#include "emulator.h"
#include "failure.h"
#include "machine/heap.h"
#include "machine/program.h"

namespace frit::emulator {

/// A device's primary context, which is the only kind there is.
struct Context {
  int retains = 0;
  Result sticky_error = Result::Success;
  uint64_t allocated_bytes = 0;
};

struct Function {
  int device;
  Program program;
  uint32_t max_dynamic_shared_bytes;
};

struct Module {
  int device;
  std::vector<FunctionHandle> functions;
  std::vector<uint64_t> variables;
};

/// Work runs when it is issued, so a stream or an event is no more than a handle in a context.
struct Marker {
  int device;
  /// Whether it is a stream that the legacy one waits for.
  bool blocks = false;
};

struct Driver;

/// A launch, a copy or a collective. It looks up its handles and addresses each time that it runs.
using Work = std::function<void(Driver&, StreamHandle)>;

struct Capture {
  CaptureMode mode;
  std::thread::id thread;
  bool is_spoilt = false;
  std::vector<Work> work;
};

struct Graph {
  int device;
  std::vector<Work> work;
};

/// Objects behind handles that are never used again, so that a stale one is always refused.
template <typename Handle, typename Object>
class Registry {
 public:
  explicit Registry(const char* kind) : kind_(kind) {}

  Handle add(Object object) {
    const auto handle = reinterpret_cast<Handle>(last_ += alignof(std::max_align_t));
    objects_.emplace(handle, std::move(object));
    return handle;
  }

  Object& at(Handle handle) {
    const auto found = objects_.find(handle);
    if (found == objects_.end()) {
      fail(Result::InvalidHandle,
           {Hex{reinterpret_cast<uintptr_t>(handle)}, " is no live ", kind_});
    }
    return found->second;
  }

  void remove(Handle handle) {
    at(handle);
    objects_.erase(handle);
  }

  void remove_all_of(int device) {
    std::erase_if(objects_, [&](const auto& entry) { return entry.second.device == device; });
  }

 private:
  const char* kind_;
  uintptr_t last_ = 0x10000;
  std::unordered_map<Handle, Object> objects_;
};

struct Driver {
  /// Fails for an ordinal that no device has.
  static const Device& device(int ordinal);

  /// The device of this thread's context, which must be there and have had no fault.
  int current_device() const;
  /// The device of a stream, whose context must have had no fault.
  int device_of(StreamHandle stream);
  void check_context(int device) const;

  bool is_initialised = false;
  std::array<Context, kDevices.size()> contexts;
  Heap heap;
  Registry<ModuleHandle, Module> modules{"module"};
  Registry<FunctionHandle, Function> functions{"function"};
  Registry<StreamHandle, Marker> streams{"stream"};
  Registry<EventHandle, Marker> events{"event"};
  Registry<PoolHandle, Marker> pools{"pool"};
  std::map<StreamHandle, Capture> captures;
  Registry<GraphHandle, Graph> graphs{"graph"};
  Registry<GraphExecHandle, Graph> executable_graphs{"executable graph"};

  uint64_t seed = 0;
  std::string last_fault;
  std::vector<FritEmulatorLaunch> launches;
  FritEmulatorCalls calls{};
  std::set<std::string> launched_names;
};

/// The device of this thread's current context, whatever its state.
int bound_device();

ContextHandle context_handle(int device);

/// Runs `body` under the driver's lock, and turns a failure into its code.
Result with_driver(const std::function<void(Driver&)>& body);
/// The same, for a call that needs cuInit first.
Result driver_call(const std::function<void(Driver&)>& body);

/// Fails with CUDA_ERROR_INVALID_VALUE.
void require(bool holds, Message otherwise);

template <typename T>
T& output(T* pointer) {
  require(pointer != nullptr, {"a pointer for a result is null"});
  return *pointer;
}

}  // namespace frit::emulator
