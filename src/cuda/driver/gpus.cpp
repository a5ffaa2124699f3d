#include "cuda/driver/gpus.h"

#include <array>

#include "cuda/driver/driver.h"
#include "support/fail.h"
#include "support/rounding.h"

namespace frit::cuda {
namespace {

constexpr Gpu model(int architecture, int processors, int64_t shared_kibibytes) {
  return {.architecture = architecture,
          .processors = processors,
          .block_threads = 1024,
          .shared_bytes = shared_kibibytes << 10};
}

constexpr std::array kTypicalGpus = {
    model(70, 80, 96),     // V100
    model(75, 40, 64),     // T4
    model(80, 108, 163),   // A100
    model(86, 82, 99),     // RTX 3090
    model(87, 16, 163),    // Jetson AGX Orin
    model(89, 128, 99),    // RTX 4090
    model(90, 132, 227),   // H100 SXM
    model(100, 148, 227),  // B200
    model(120, 170, 99),   // RTX 5090
    model(121, 48, 99),    // GB10
};

/// Before Volta, the threads of a warp cannot wait for one another in teams.
constexpr int kOldestArchitecture = 70;

std::string name_of(const Gpu& gpu) { return strformat("sm_{}", gpu.architecture); }

}  // namespace

Gpu typical_gpu(std::string_view architecture) {
  for (const Gpu& gpu : kTypicalGpus) {
    if (name_of(gpu) == architecture) return gpu;
  }
  fail("explain: unknown GPU architecture '{}'; the known ones are {}", architecture,
       join(kTypicalGpus, ", ", name_of));
}

InstalledGpu::InstalledGpu(int index) : index_(index) {
  if (const int found = count(); index < 0 || index >= found) {
    fail("there is no device cuda:{}: the driver finds {} GPU{}", index, found,
         found == 1 ? "" : "s");
  }
  driver().find_device(&handle_, index);
}

int InstalledGpu::count() {
  int count = 0;
  driver().device_count(&count);
  return count;
}

int InstalledGpu::current() {
  int handle = 0;
  if (driver().current_device.unchecked(&handle) != kSuccess) return 0;
  for (int index = 1; index < count(); ++index) {
    if (InstalledGpu(index).handle() == handle) return index;
  }
  return 0;
}

int InstalledGpu::attribute(Attribute attribute) const {
  int value = 0;
  driver().device_attribute(&value, attribute, handle_);
  return value;
}

int InstalledGpu::architecture() const {
  return 10 * attribute(Attribute::MajorVersion) + attribute(Attribute::MinorVersion);
}

Gpu InstalledGpu::properties() const {
  if (architecture() < kOldestArchitecture) {
    throw Unsupported(strformat("the GPU ({}) is too old: Frit needs sm_{} or later", description(),
                                kOldestArchitecture));
  }
  return {.architecture = architecture(),
          .processors = attribute(Attribute::Processors),
          .block_threads = static_cast<int>(power_of_two_below(attribute(Attribute::BlockThreads))),
          .shared_bytes = attribute(Attribute::OptInSharedBytes)};
}

std::string InstalledGpu::description() const {
  std::array<char, 256> name{};
  driver().device_name(name.data(), name.size() - 1, handle_);
  return strformat("cuda:{}, {}, sm_{}", index_, name.data(), architecture());
}

}  // namespace frit::cuda
