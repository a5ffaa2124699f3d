#include "cpu/host/machine.h"

#include <llvm/ADT/StringMap.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/TargetParser/Host.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "support/fail.h"

namespace frit::cpu {
namespace {

enum class Family : uint8_t { X86, AArch64 };

#if defined(__x86_64__)
constexpr Family kHostFamily = Family::X86;
constexpr Family kOtherFamily = Family::AArch64;
#elif defined(__aarch64__)
constexpr Family kHostFamily = Family::AArch64;
constexpr Family kOtherFamily = Family::X86;
#else
#error "Frit's CPU back end runs on x86-64 and AArch64"
#endif

using Features = std::set<std::string, std::less<>>;

std::string triple_of(Family family) {
  return family == Family::X86 ? "x86_64-unknown-linux-gnu" : "aarch64-unknown-linux-gnu";
}

/// Registering a family takes time, so each waits until a machine needs it.
void register_with_llvm(Family family) {
  static std::once_flag x86;
  static std::once_flag aarch64;
  if (family == Family::X86) {
    std::call_once(x86, [] {
      LLVMInitializeX86TargetInfo();
      LLVMInitializeX86TargetMC();
      LLVMInitializeX86Target();
      LLVMInitializeX86AsmPrinter();
    });
  } else {
    std::call_once(aarch64, [] {
      LLVMInitializeAArch64TargetInfo();
      LLVMInitializeAArch64TargetMC();
      LLVMInitializeAArch64Target();
      LLVMInitializeAArch64AsmPrinter();
    });
  }
}

/// What `cpu` has after the `changes` ("+avx2,-fma"), or nothing if the family has no such CPU.
std::optional<Features> features_of(Family family, const std::string& cpu,
                                    const std::string& changes) {
  register_with_llvm(family);
#if LLVM_VERSION_MAJOR >= 22
  const llvm::Triple triple(triple_of(family));
#else
  const std::string triple = triple_of(family);
#endif
  std::string problem;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, problem);
  if (target == nullptr) fail_internally(problem);

  // LLVM prints a warning when it is handed a name that it does not know, so ask first.
  using Subtarget = std::unique_ptr<llvm::MCSubtargetInfo>;
  if (!Subtarget(target->createMCSubtargetInfo(triple, "", ""))->isCPUStringValid(cpu)) return {};

  const Subtarget subtarget(target->createMCSubtargetInfo(triple, cpu, changes));
  Features features;
  for (const llvm::SubtargetFeatureKV& feature : subtarget->getAllProcessorFeatures()) {
    if (subtarget->hasFeature(feature.Value)) features.emplace(feature.Key);
  }
  if (family == Family::X86 && !features.contains("64bit")) return {};
  return features;
}

Machine describe(Family family, const std::string& cpu, const Features& features) {
  Machine machine{.triple = triple_of(family), .cpu = cpu, .is_x86 = family == Family::X86};
  Target& target = machine.target;
  target.name = "cpu:" + (family == Family::AArch64 && cpu == "generic" ? "aarch64" : cpu);
  for (const MatrixInstruction& row : kMatrixInstructions) {
    if (features.contains(row.cpu_feature)) machine.dot_products.push_back(&row);
  }
  target.dot_products = machine.dot_products;
  if (family == Family::AArch64) {
    target.vector_registers = 32;
    machine.has_fma = true;
    machine.converts_float16 = true;
    machine.converts_bfloat16 = features.contains("bf16");
    return machine;
  }
  machine.has_fma = features.contains("fma");
  machine.converts_float16 = features.contains("f16c");
  machine.has_avx512 = features.contains("avx512bw") && features.contains("avx512dq") &&
                       features.contains("avx512vl");
  target.has_streaming_stores = true;
  if (machine.has_avx512) {
    target.vector_bytes = 64;
    target.vector_registers = 32;
    target.narrowest_masked_bytes = 1;
    target.registers_in_table = 1;
  } else if (features.contains("avx2")) {
    target.vector_bytes = 32;
    target.narrowest_masked_bytes = 4;
    target.registers_in_table = 2;
    machine.has_avx2 = true;
  }
  return machine;
}

/// The size of the first core's cache at `level`, 2 or 3; 0 if the system does not say.
int64_t host_cache_bytes(int level) {
  // The kernel knows best: glibc answers for a whole AMD package, and not at all on AArch64.
  for (int index = 0;; ++index) {
    const std::string folder = strformat("/sys/devices/system/cpu/cpu0/cache/index{}/", index);
    int found_level = 0;
    int64_t kibibytes = 0;
    if (!(std::ifstream(folder + "level") >> found_level)) break;
    if (found_level == level && std::ifstream(folder + "size") >> kibibytes) return kibibytes << 10;
  }
  return std::max(sysconf(level == 2 ? _SC_LEVEL2_CACHE_SIZE : _SC_LEVEL3_CACHE_SIZE), 0L);
}

Machine describe_host() {
  // A hypervisor may hide features that the CPU's name implies. Removals sort last, and so win.
  std::set<std::string> sorted_changes;
  for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
    sorted_changes.insert((feature.getValue() ? "+" : "-") + feature.getKey().str());
  }
  const std::string changes = join(sorted_changes, ",");
  const std::string cpu = llvm::sys::getHostCPUName().str();
  const std::optional<Features> features = features_of(kHostFamily, cpu, changes);
  ensure(features.has_value(), "LLVM knows the name that it gives this CPU");

  Machine machine = describe(kHostFamily, cpu, *features);
  machine.features = changes;
  machine.is_runnable = true;
  machine.target.threads = std::max(sysconf(_SC_NPROCESSORS_CONF), 1L);
  if (const int64_t own = host_cache_bytes(2); own > 0) machine.target.core_cache_bytes = own;
  if (const int64_t shared = host_cache_bytes(3); shared > 0) {
    machine.target.shared_cache_bytes = shared;
  }
  return machine;
}

/// Whether this machine runs the code for another CPU of its own family.
bool host_runs(const std::string& cpu, const Features& features) {
  // Linux reports too few of an AArch64 CPU's features to compare them.
  if (kHostFamily == Family::AArch64) return cpu == "generic" || cpu == llvm::sys::getHostCPUName();

  // Only extensions that a compiler uses count: hypervisors hide many of the system ones.
  constexpr auto kPrefixes =
      std::to_array<std::string_view>({"avx", "bmi", "egpr", "f16c", "fma", "gfni", "lzcnt",
                                       "movbe", "popcnt", "ss", "tbm", "xop"});
  return std::ranges::none_of(llvm::sys::getHostCPUFeatures(), [&](const auto& feature) {
    const std::string_view name = feature.getKey();
    return !feature.getValue() && features.contains(name) &&
           std::ranges::any_of(kPrefixes, [&](auto prefix) { return name.starts_with(prefix); });
  });
}

Machine describe_named(std::string_view name) {
  for (const Family family : {kHostFamily, kOtherFamily}) {
    const std::string cpu(family == Family::AArch64 && name == "aarch64" ? "generic" : name);
    if (const std::optional<Features> features = features_of(family, cpu, "")) {
      Machine machine = describe(family, cpu, *features);
      machine.is_runnable = family == kHostFamily && host_runs(cpu, *features);
      return machine;
    }
  }
  fail(
      "unknown CPU '{}': use LLVM's name for a 64-bit x86 or Arm CPU, such as x86-64-v3, znver4, "
      "aarch64 or neoverse-n1",
      name);
}

Machine describe(std::string_view name) {
  constexpr std::string_view kLike = "like-";
  if (name.empty()) return describe_host();
  if (!name.starts_with(kLike)) return describe_named(name);
  Machine machine = describe_host();
  machine.target = describe_named(name.substr(kLike.size())).target;
  machine.target.name = strformat("cpu:{}", name);
  machine.target.has_streaming_stores &= machine.is_x86;
  return machine;
}

}  // namespace

const Machine& find_machine(std::string_view name) {
  static std::mutex mutex;
  // Never destroyed: programs that refer to a machine may outlive this file's statics.
  static auto& machines = *new std::map<std::string, Machine, std::less<>>;

  const std::lock_guard lock(mutex);
  auto found = machines.find(name);
  if (found == machines.end()) {
    found = machines.emplace(name, describe(name)).first;
    Target& target = found->second.target;
    target.tuning = cpu_tuning(target.core_cache_bytes);
  }
  return found->second;
}

}  // namespace frit::cpu
