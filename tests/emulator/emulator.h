#pragma once

#include <cstddef>
#include <cstdint>

// What tests can ask of the emulator, beside the driver's own calls. All of it has C linkage and
// plain layouts, so that ctypes can use it too.

extern "C" {

/// One call of cuLaunchKernel that ran, to its end or to a fault.
struct FritEmulatorLaunch {
  const char* name;  ///< Valid for the life of the process.
  void* stream;
  uint32_t grid[3];
  uint32_t block[3];
  uint32_t shared_bytes;  ///< The dynamic part.
  int32_t device;
  uint64_t bank_conflicts;  ///< Wavefronts of shared memory beyond the fewest possible.
  uint64_t local_bytes;     ///< Loaded from and stored to local memory, by all threads.
  uint64_t instructions;    ///< PTX instructions, each counted once for every thread that met it.
};

/// What kernels have asked of one allocation. An atomic counts as a load and a store.
struct FritEmulatorTraffic {
  uint64_t load_sectors;  ///< The distinct 32-byte sectors of each warp's instruction, summed.
  uint64_t store_sectors;
  uint64_t load_bytes[5];  ///< By the width of a thread's access: 1, 2, 4, 8 and 16 bytes.
  uint64_t store_bytes[5];
};

/// How often the driver has been asked for these since the reset.
struct FritEmulatorCalls {
  uint64_t kernel_launches;  ///< Calls of cuLaunchKernel, whether they ran or were captured.
  uint64_t graph_launches;
  uint64_t allocations;
  uint64_t waits;  ///< For a stream or a context.
};

FritEmulatorCalls frit_emulator_calls();

/// Why the last kernel faulted or the last call was refused; empty if none has since the reset.
/// The text is valid until this thread asks again.
const char* frit_emulator_last_fault();

size_t frit_emulator_launch_count();

/// Returns false if there is no such launch.
bool frit_emulator_get_launch(size_t index, FritEmulatorLaunch* launch);

/// Takes any address in a live allocation, and returns false for any other.
bool frit_emulator_get_traffic(uint64_t address, FritEmulatorTraffic* traffic);

/// The sums over the launches since the reset.
uint64_t frit_emulator_bank_conflicts();
uint64_t frit_emulator_local_bytes();

/// Device memory that has been allocated and not freed, on all devices.
size_t frit_emulator_live_allocations();
size_t frit_emulator_live_bytes();

/// Forgets launches, calls, traffic and faults, sticky ones too. Memory and handles stay valid.
void frit_emulator_reset();

/// Seeds the order in which later launches run their blocks and warps.
void frit_emulator_set_seed(uint64_t seed);

}  // extern "C"
