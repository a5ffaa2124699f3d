// A differential fuzzer: random programs must give what the reference interpreter gives.

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <exception>
#include <filesystem>
#include <fstream>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "check/check.h"
#include "check/environment.h"
#include "check/schedules.h"
#include "check/trace.h"
#include "generate/generate.h"
#include "script/script.h"
#include "shrink/processes.h"
#include "shrink/shrink.h"
#include "support/text.h"

namespace frit::fuzz {
namespace {

constexpr std::string_view kUsage =
    "usage: frit_fuzz [--seed N] [--programs N] [--only N [--edits E] [--script F]] [--shrink N]\n"
    "                 [--device D]\n"
    "  --seed N      the first program's seed; the others count up from it (default 0)\n"
    "  --programs N  how many programs to try (default 1000)\n"
    "  --only N      try just the program with this seed, and print it\n"
    "  --edits E     and first make it smaller in these ways, which shrinking has printed\n"
    "  --script F    and rather than try it, write it to the file F, as a Python script\n"
    "  --shrink N    make this failing program a small script in build/fuzz, as a run that ends\n"
    "                does with its first\n"
    "  --device D    cpu (the default), cuda or cuda:N; FRIT_CUDA_DRIVER may name the emulator\n"
    "FRIT_CPU, FRIT_DISABLE and FRIT_TOP_K_BYTES, if set, override what each program asks for.\n";

struct Settings {
  uint64_t first_seed = 0;
  uint64_t programs = 1000;
  std::optional<uint64_t> only;
  Edits edits;
  std::filesystem::path script;
  std::optional<uint64_t> to_shrink;
  Device device;
};

std::optional<uint64_t> parse_number(std::string_view digits) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error != std::errc() || end != digits.end()) return std::nullopt;
  return number;
}

std::optional<Edits> parse_edits(std::string_view list) {
  Edits edits;
  while (!list.empty()) {
    const std::string_view first = list.substr(0, list.find(','));
    const std::optional<uint64_t> number = parse_number(first);
    if (!number) return std::nullopt;
    edits.push_back(*number);
    list.remove_prefix(std::min(first.size() + 1, list.size()));
  }
  return edits;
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
    const std::optional<Edits> edits = parse_edits(words[1]);
    if (flag == "--seed" && number) {
      settings.first_seed = *number;
    } else if (flag == "--programs" && number) {
      settings.programs = *number;
    } else if (flag == "--only" && number) {
      settings.only = number;
    } else if (flag == "--edits" && edits) {
      settings.edits = *edits;
    } else if (flag == "--script") {
      settings.script = words[1];
    } else if (flag == "--shrink" && number) {
      settings.to_shrink = number;
    } else if (flag == "--device" && device) {
      settings.device = *device;
    } else {
      return std::nullopt;
    }
  }
  if (!settings.only && !(settings.edits.empty() && settings.script.empty())) return std::nullopt;
  return settings;
}

/// Unbuffered, so that a later crash loses nothing.
void print(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

Case make_case(uint64_t seed, Device device) {
  constexpr uint64_t kScheduledEvery = 4;
  const Case test = generate_case(seed, device);
  const ScopedEnvironment environment(test);
  return seed % kScheduledEvery == 0 ? with_random_schedule(test) : test;
}

std::string how_to_repeat(uint64_t seed, const Settings& settings, std::string_view command) {
  const std::string edits = settings.edits.empty() ? "" : " --edits " + join(settings.edits, ",");
  return strformat("seed {0}; repeat with: {1} --only {0}{2}", seed, command, edits);
}

/// Prints the program if it fails, or if it is the only one.
bool passes(uint64_t seed, const Settings& settings, std::string_view command) {
  trace::restart();
  trace::append(strformat("\n{}\n", how_to_repeat(seed, settings, command)));
  std::optional<std::string> failure;
  try {
    const Case test = edited(make_case(seed, settings.device), settings.edits);
    const ScopedEnvironment environment(test);
    for (const auto& [variable, value] : environment.settings()) {
      trace::append(strformat("under {}={}\n", variable, value));
    }
    failure = find_disagreement(test);
  } catch (const std::exception& error) {
    failure = strformat("raised: {}", error.what());
  }
  if (failure) trace::append(strformat("FAILED: seed {}: {}\n", seed, *failure));
  if (failure || settings.only) print(trace::text());
  return !failure;
}

bool writes_script(uint64_t seed, const Settings& settings, std::string_view command) {
  const Case test = edited(make_case(seed, settings.device), settings.edits);
  const std::string text = python_script(test, how_to_repeat(seed, settings, command));
  std::error_code ignored;
  std::filesystem::create_directories(settings.script.parent_path(), ignored);
  const bool is_written = (std::ofstream(settings.script) << text << std::flush).good();
  print(strformat("{} {}\n", is_written ? "wrote" : "cannot write", settings.script.string()));
  return is_written;
}

void print_shrunk(uint64_t seed, Device device, std::string_view command) {
  const std::string repeat = strformat("{} --only {}", command, seed);
  print(strformat("\nShrinking seed {}\n", seed));
  print(shrink_in_processes(make_case(seed, device), repeat,
                            strformat("build/fuzz/graph_{}.py", seed)));
}

int run(std::span<char*> command_line) {
  const std::optional<Settings> settings = parse(command_line.subspan(1));
  if (!settings) {
    print(kUsage);
    return 2;
  }
  const std::string command = strformat("'{}' --device {}", command_line[0], settings->device);
  if (settings->to_shrink) {
    print_shrunk(*settings->to_shrink, settings->device, command);
    return 0;
  }
  if (!settings->script.empty()) return writes_script(*settings->only, *settings, command) ? 0 : 1;
  trace::print_on_fatal_signals();
  if (settings->only) return passes(*settings->only, *settings, command) ? 0 : 1;

  std::vector<uint64_t> failed;
  for (uint64_t offset = 0; offset < settings->programs; ++offset) {
    const uint64_t seed = settings->first_seed + offset;
    if (!passes(seed, *settings, command)) failed.push_back(seed);
  }
  if (!failed.empty()) print_shrunk(failed.front(), settings->device, command);
  print(strformat("{} of {} programs agree with the reference\n",
                  settings->programs - failed.size(), settings->programs));
  return failed.empty() ? 0 : 1;
}

}  // namespace
}  // namespace frit::fuzz

int main(int argc, char** argv) { return frit::fuzz::run({argv, static_cast<size_t>(argc)}); }
