#include "emulator.h"

#include "driver/driver.h"

namespace {

using frit::emulator::Allocation;
using frit::emulator::Driver;
using frit::emulator::with_driver;

uint64_t sum_over_launches(uint64_t FritEmulatorLaunch::* counter) {
  uint64_t sum = 0;
  with_driver([&](const Driver& driver) {
    for (const FritEmulatorLaunch& launch : driver.launches) sum += launch.*counter;
  });
  return sum;
}

}  // namespace

const char* frit_emulator_last_fault() {
  thread_local std::string message;
  with_driver([](const Driver& driver) { message = driver.last_fault; });
  return message.c_str();
}

FritEmulatorCalls frit_emulator_calls() {
  FritEmulatorCalls calls{};
  with_driver([&](const Driver& driver) { calls = driver.calls; });
  return calls;
}

size_t frit_emulator_launch_count() {
  size_t count = 0;
  with_driver([&](const Driver& driver) { count = driver.launches.size(); });
  return count;
}

bool frit_emulator_get_launch(size_t index, FritEmulatorLaunch* launch) {
  bool exists = false;
  with_driver([&](const Driver& driver) {
    exists = index < driver.launches.size();
    if (exists) *launch = driver.launches[index];
  });
  return exists;
}

bool frit_emulator_get_traffic(uint64_t address, FritEmulatorTraffic* traffic) {
  bool exists = false;
  with_driver([&](Driver& driver) {
    const Allocation* allocation = driver.heap.find(address);
    exists = allocation != nullptr;
    if (exists) *traffic = allocation->traffic;
  });
  return exists;
}

uint64_t frit_emulator_bank_conflicts() {
  return sum_over_launches(&FritEmulatorLaunch::bank_conflicts);
}

uint64_t frit_emulator_local_bytes() { return sum_over_launches(&FritEmulatorLaunch::local_bytes); }

size_t frit_emulator_live_allocations() {
  size_t count = 0;
  with_driver([&](Driver& driver) {
    for (const auto& [address, allocation] : driver.heap.allocations()) {
      count += allocation.kind == Allocation::Kind::Device;
    }
  });
  return count;
}

size_t frit_emulator_live_bytes() {
  size_t bytes = 0;
  with_driver([&](const Driver& driver) {
    for (const auto& context : driver.contexts) bytes += context.allocated_bytes;
  });
  return bytes;
}

void frit_emulator_reset() {
  with_driver([](Driver& driver) {
    driver.launches.clear();
    driver.calls = {};
    driver.last_fault.clear();
    for (auto& context : driver.contexts) context.sticky_error = frit::emulator::Result::Success;
    for (auto& [address, allocation] : driver.heap.allocations()) allocation.traffic = {};
  });
}

void frit_emulator_set_seed(uint64_t seed) {
  with_driver([&](Driver& driver) { driver.seed = seed; });
}
