#include "check/gpu_call.h"

#include <algorithm>
#include <cstdint>
#include <deque>
#include <vector>

#include "cuda/backend.h"
#include "emulator/recovery.h"
#include "frit/error.h"
#include "runtime/placement.h"

namespace frit::fuzz {
namespace {

/// A copy of host memory on a GPU, `margin` bytes into its allocation.
class Copy {
 public:
  Copy(std::span<std::byte> host, size_t margin, Device gpu)
      : host_(host),
        device_(cuda::find_device(gpu.index)),
        memory_(Layout::row_major(DType::UInt8, {static_cast<int64_t>(margin + host.size())}), gpu),
        start_(static_cast<std::byte*>(memory_.data()) + margin) {
    if (!host.empty()) device_.copy_from_host(start_, host.data(), host.size(), nullptr);
  }

  bool holds(const void* address) const {
    return address >= host_.data() && address < host_.data() + host_.size();
  }
  void* translate(const void* address) const {
    return start_ + (static_cast<const std::byte*>(address) - host_.data());
  }

  /// Writes only if something changed, so an input that is read-only faults as on the CPU.
  void bring_back() const {
    std::vector<std::byte> now(host_.size());
    if (!now.empty()) device_.copy_to_host(now.data(), start_, now.size(), nullptr);
    if (!std::ranges::equal(now, host_)) std::ranges::copy(now, host_.begin());
  }

 private:
  std::span<std::byte> host_;
  runtime::Device& device_;
  Array memory_;
  std::byte* start_;
};

/// The memory of each tensor that has any. Those that overlap share an entry.
std::vector<std::span<std::byte>> stretches(std::span<const Argument> arguments) {
  std::vector<std::pair<std::byte*, std::byte*>> bounds;
  for (const Argument& argument : arguments) {
    if (const auto* array = std::get_if<ArrayView>(&argument)) {
      const auto [begin, end] = runtime::reach_of(*array);
      auto* origin = static_cast<std::byte*>(array->data);
      if (begin != end) bounds.emplace_back(origin + begin, origin + end);
    }
  }
  std::ranges::sort(bounds);
  std::vector<std::span<std::byte>> merged;
  for (const auto& [begin, end] : bounds) {
    if (merged.empty() || begin >= std::to_address(merged.back().end())) {
      merged.emplace_back(begin, end);
    } else {
      merged.back() = {merged.back().data(), std::max(end, std::to_address(merged.back().end()))};
    }
  }
  return merged;
}

/// Gives the call a copy of each output that `host` allocates, with the fill that it starts with.
class Mirror : public OutputAllocator {
 public:
  Mirror(std::span<const Argument> arguments, OutputAllocator& host, Device gpu)
      : host_(host), gpu_(gpu), arguments_(arguments.begin(), arguments.end()) {
    for (const std::span<std::byte> stretch : stretches(arguments)) {
      const size_t margin = reinterpret_cast<uintptr_t>(stretch.data()) % kWidestAccessBytes;
      copies_.emplace_back(stretch, margin, gpu);
    }
    for (Argument& argument : arguments_) {
      if (auto* array = std::get_if<ArrayView>(&argument)) {
        const auto copy =
            std::ranges::find_if(copies_, [&](const Copy& x) { return x.holds(array->data); });
        array->data = copy == copies_.end() ? nullptr : copy->translate(array->data);
        array->device = gpu;
      }
    }
  }

  std::span<const Argument> arguments() const { return arguments_; }

  void* allocate(const Layout& layout) override {
    auto* memory = static_cast<std::byte*>(host_.allocate(layout));
    return copies_.emplace_back(std::span(memory, layout.byte_count()), 0, gpu_).translate(memory);
  }
  void view(const OutputView& view) override { host_.view(view); }

  void bring_back() const { std::ranges::for_each(copies_, &Copy::bring_back); }

 private:
  OutputAllocator& host_;
  Device gpu_;
  std::vector<Argument> arguments_;
  std::deque<Copy> copies_;
};

}  // namespace

void run_on_gpu(const compiler::Program& program, std::span<const Argument> arguments,
                OutputAllocator& outputs, Device gpu) {
  Mirror mirror(arguments, outputs, gpu);
  try {
    program.run(mirror.arguments(), mirror, gpu);
    synchronize();
  } catch (const Error&) {
    if (const auto recover = emulator::find_recovery()) {
      recover();
      mirror.bring_back();
    }
    throw;
  }
  mirror.bring_back();
}

bool gpu_recovers() { return emulator::find_recovery() != nullptr; }

}  // namespace frit::fuzz
