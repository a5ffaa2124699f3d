// A differential fuzzer: random programs must give what the reference interpreter gives.

#include <charconv>
#include <cstdio>
#include <exception>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "check/check.h"
#include "check/environment.h"
#include "check/trace.h"
#include "generate/generate.h"
#include "support/text.h"

namespace frit::fuzz {
namespace {

constexpr std::string_view kUsage =
    "usage: frit_fuzz [--seed N] [--programs N] [--only N] [--device D]\n"
    "  --seed N      the first program's seed; the others count up from it (default 0)\n"
    "  --programs N  how many programs to try (default 1000)\n"
    "  --only N      try just the program with this seed, and print it\n"
    "  --device D    cpu (the default), cuda or cuda:N; FRIT_CUDA_DRIVER may name the emulator\n"
    "FRIT_CPU and FRIT_DISABLE, if set, override what each program asks for.\n";

struct Settings {
  uint64_t first_seed = 0;
  uint64_t programs = 1000;
  std::optional<uint64_t> only;
  Device device;
};

std::optional<uint64_t> parse_number(std::string_view digits) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error != std::errc() || end != digits.end()) return std::nullopt;
  return number;
}

std::optional<Device> parse_device(std::string_view name) {
  constexpr std::string_view kNumbered = "cuda:";
  if (name == "cpu") return Device{};
  if (name == "cuda") return Device::cuda();
  if (!name.starts_with(kNumbered)) return std::nullopt;
  const std::optional<uint64_t> index = parse_number(name.substr(kNumbered.size()));
  if (!index) return std::nullopt;
  return Device::cuda(static_cast<int>(*index));
}

std::optional<Settings> parse(std::span<char*> words) {
  if (words.size() % 2 != 0) return std::nullopt;
  Settings settings;
  for (; !words.empty(); words = words.subspan(2)) {
    const std::string_view flag = words[0];
    const std::optional<uint64_t> number = parse_number(words[1]);
    const std::optional<Device> device = parse_device(words[1]);
    if (flag == "--seed" && number) {
      settings.first_seed = *number;
    } else if (flag == "--programs" && number) {
      settings.programs = *number;
    } else if (flag == "--only" && number) {
      settings.only = number;
    } else if (flag == "--device" && device) {
      settings.device = *device;
    } else {
      return std::nullopt;
    }
  }
  return settings;
}

/// Unbuffered, so that a later crash loses nothing.
void print(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

/// Prints the program if it fails, or if `is_verbose`.
bool passes(uint64_t seed, Device device, std::string_view command, bool is_verbose) {
  trace::clear();
  trace::append(
      strformat("\nseed {0}; repeat with: {1} --device {2} --only {0}\n", seed, command, device));
  std::optional<std::string> failure;
  try {
    const Case test = generate_case(seed, device);
    const ScopedEnvironment environment(test);
    if (!environment.settings().empty()) trace::append("under " + environment.settings() + "\n");
    failure = find_disagreement(test);
  } catch (const std::exception& error) {
    failure = strformat("raised: {}", error.what());
  }
  if (failure) trace::append(strformat("FAILED: seed {}: {}\n", seed, *failure));
  if (failure || is_verbose) print(trace::text());
  return !failure;
}

int run(std::span<char*> command_line) {
  const std::optional<Settings> settings = parse(command_line.subspan(1));
  if (!settings) {
    print(kUsage);
    return 2;
  }
  trace::print_on_fatal_signals();
  const uint64_t first = settings->only.value_or(settings->first_seed);
  const uint64_t programs = settings->only ? 1 : settings->programs;
  uint64_t agreed = 0;
  for (uint64_t offset = 0; offset < programs; ++offset) {
    agreed += passes(first + offset, settings->device, command_line[0], settings->only.has_value())
                  ? 1
                  : 0;
  }
  print(strformat("{} of {} programs agree with the reference\n", agreed, programs));
  return agreed == programs ? 0 : 1;
}

}  // namespace
}  // namespace frit::fuzz

int main(int argc, char** argv) { return frit::fuzz::run({argv, static_cast<size_t>(argc)}); }
