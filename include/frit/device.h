#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace frit {

/// Where memory is, and where kernels run. By default it is the CPU.
struct Device {
  enum class Kind : uint8_t { Cpu, Cuda };

  Kind kind = Kind::Cpu;
  /// As the CUDA driver numbers its GPUs. Frit works in the GPU's primary context.
  int index = 0;

  static constexpr Device cuda(int index = 0) { return {Kind::Cuda, index}; }
  constexpr bool is_cpu() const { return kind == Kind::Cpu; }

  friend bool operator==(const Device&, const Device&) = default;
};

/// "cpu" or "cuda:1"
std::string to_string(Device device);

/// A `cudaStream_t` or a `CUstream`. Null is the legacy default stream. The CPU ignores it.
using Stream = void*;

/// The end of the work that a stream has so far. It is reached at once on the CPU, and on a stream
/// that is being captured, where nothing runs.
class Event {
 public:
  Event(Device device, Stream stream);

  bool is_reached() const;
  void wait() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

/// Waits for all the work on each GPU that Frit has used. Raises the error of a kernel that has
/// met a bad index, a zero divisor or a failed check; that GPU is then unusable, as after any
/// device assertion.
void synchronize();

/// Names a place to look for NVRTC, which is loaded when the first CUDA kernel is compiled.
void add_nvrtc_directory(std::string directory);

}  // namespace frit
