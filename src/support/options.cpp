#include "support/options.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <span>

#include "support/fail.h"

namespace frit {
namespace {

// In the order of the enums.
constexpr auto kDumpWords = std::to_array<std::string_view>(
    {"fusion_args", "kernel_args", "graph", "passes", "segments", "schedule", "kernel", "source"});
constexpr auto kFeatureWords = std::to_array<std::string_view>(
    {"vectorize", "reorder", "cancel_reshape", "tile", "stream", "prefetch", "chain",
     "slice_fusion", "disk_cache", "compile_ahead"});

std::string without_case_or_spaces(std::string_view text) {
  std::string result;
  for (const unsigned char letter : text) {
    if (std::isspace(letter) == 0) result += static_cast<char>(std::tolower(letter));
  }
  return result;
}

/// One bit for each of the `known` words in `list`.
unsigned parse_words(std::string_view variable, std::string_view list,
                     std::span<const std::string_view> known) {
  unsigned found = 0;
  while (!list.empty()) {
    const size_t length = std::min(list.find(','), list.size());
    const std::string word = without_case_or_spaces(list.substr(0, length));
    list.remove_prefix(std::min(length + 1, list.size()));
    if (word.empty()) continue;
    const auto place = std::ranges::find(known, word);
    if (place == known.end()) {
      fail("{}: unknown word '{}'; the known ones are {}", variable, word, join(known));
    }
    found |= 1U << (place - known.begin());
  }
  return found;
}

std::string_view environment(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

std::optional<int64_t> bytes_in(const char* variable) {
  const std::string text(environment(variable));
  if (text.empty()) return std::nullopt;
  int64_t bytes = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), bytes);
  if (error != std::errc() || *end != 0 || bytes < 0)
    fail("{}: '{}' is not a number of bytes", variable, text);
  return bytes;
}

}  // namespace

Options::Options(std::string_view dump, std::string_view disable, std::string_view cpu)
    : dumped_(parse_words("FRIT_DUMP", dump, kDumpWords)),
      disabled_(parse_words("FRIT_DISABLE", disable, kFeatureWords)),
      cpu_(without_case_or_spaces(cpu)) {}

Options Options::from_environment() {
  Options options(environment("FRIT_DUMP"), environment("FRIT_DISABLE"), environment("FRIT_CPU"));
  options.stream_bytes_ = bytes_in("FRIT_STREAM_BYTES");
  options.top_k_bytes_ = bytes_in("FRIT_TOP_K_BYTES");
  return options;
}

std::string Options::fingerprint() const {
  return strformat("{} {} {} {}", disabled_, cpu_, stream_bytes_.value_or(-1),
                   top_k_bytes_.value_or(-1));
}

void Options::print(Dump what, std::string_view text) {
  const std::string block =
      strformat("=== frit: {} ===\n{}{}", kDumpWords[static_cast<size_t>(what)], text,
                text.ends_with('\n') ? "" : "\n");
  std::fputs(block.c_str(), stderr);
}

}  // namespace frit
