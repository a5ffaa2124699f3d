#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace frit {

/// A driver that passes its calls on to the emulator, and shows or changes what the emulator, whose
/// work is done at once, has no notion of.
struct Spy {
  /// A stream that claims to be captured.
  void* captured = nullptr;
  bool has_gpus = true;
  bool has_memory_pools = true;
  bool events_are_reached = true;

  /// Calls that wait for a stream or a context.
  int waits = 0;
  int loaded_modules = 0;
  /// These are counted, and then refused, since the emulator runs only PTX.
  int offered_cubins = 0;
  /// The host's side of each copy to the GPU.
  std::vector<std::span<const std::byte>> uploads;
  /// The stream of each launch, and each that was told to wait for an event.
  std::vector<void*> launches;
  std::vector<void*> followers;
  /// The stream of each free.
  std::vector<void*> frees;
};

Spy& spy();

}  // namespace frit
