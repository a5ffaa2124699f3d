#include "shrink/processes.h"

#include <cctype>
#include <cstdio>
#include <memory>
#include <string_view>

#include "shrink/shrink.h"
#include "support/fail.h"

namespace frit::fuzz {
namespace {

std::string output_of(const std::string& command) {
  const auto close = [](FILE* pipe) { pclose(pipe); };
  // NOLINTNEXTLINE(bugprone-command-processor): it is the line that the user is given for a shell.
  const std::unique_ptr<FILE, decltype(close)> pipe(popen(command.c_str(), "r"), close);
  if (!pipe) fail("cannot run {}", command);
  std::string output;
  for (int c = 0; (c = std::fgetc(pipe.get())) != EOF;) output += static_cast<char>(c);
  return output;
}

/// The first words of the failure, or nothing. Its numbers change as the case shrinks.
std::string kind_of_failure(std::string_view output) {
  constexpr size_t kLetters = 48;
  const size_t start = output.find("FAILED: ");
  if (start == std::string_view::npos) return "";
  const std::string_view line = output.substr(start, output.find('\n', start) - start);
  if (line.find(": output ") != std::string_view::npos) return "a wrong output";
  std::string letters;
  for (const char c : line) {
    if (std::isalpha(static_cast<unsigned char>(c)) != 0) letters += c;
  }
  return letters.substr(0, kLetters);
}

}  // namespace

std::string shrink_in_processes(const Case& test, const std::string& repeat,
                                const std::string& script) {
  const auto attempt = [&](const Edits& edits, std::string_view flags = {}) {
    return output_of(strformat("exec {} --edits '{}' {} 2>&1", repeat, join(edits, ","), flags));
  };
  const std::string kind = kind_of_failure(attempt({}));
  if (kind.empty()) return "It does not fail in a process of its own.\n";
  const Edits smallest = shrink(test, [&](const Case& /*candidate*/, const Edits& edits) {
    return kind_of_failure(attempt(edits)) == kind;
  });
  return attempt(smallest) + attempt(smallest, strformat("--script '{}'", script));
}

}  // namespace frit::fuzz
