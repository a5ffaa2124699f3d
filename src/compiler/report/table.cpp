#include <algorithm>
#include <array>

#include "frit/report.h"
#include "support/text.h"

namespace frit {
namespace {

using Row = std::vector<std::string>;

std::string amount(int64_t bytes) {
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB"};
  if (bytes < 1024) return strformat("{} B", bytes);
  double scaled = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; scaled >= 1024 && unit + 1 < kUnits.size(); ++unit) scaled /= 1024;
  return strformat("{:.1f} {}", scaled, kUnits[unit]);
}

/// The first row is the heading. A table with no other row is left out.
std::string table(const std::vector<Row>& rows) {
  if (rows.size() < 2) return "";
  std::vector<size_t> widths(rows[0].size());
  for (const Row& row : rows) {
    for (size_t k = 0; k < row.size(); ++k) widths[k] = std::max(widths[k], row[k].size());
  }
  std::string text;
  for (const Row& row : rows) {
    for (size_t k = 0; k + 1 < row.size(); ++k) text += strformat("  {:<{}}", row[k], widths[k]);
    text += strformat("  {}\n", row.back());
  }
  return text;
}

std::string describe(const KernelReport& kernel) {
  std::vector<Row> loops = {{"stage", "loop", "extent", "binding"}};
  for (const LoopReport& loop : kernel.loops) {
    const std::string extent = std::to_string(loop.extent);
    loops.push_back({std::to_string(loop.stage), loop.variable,
                     loop.expression == extent ? extent : extent + " = " + loop.expression,
                     loop.binding});
  }
  std::vector<Row> accesses = {{"access", "tensor", "width", "pattern", "offset"}};
  for (const AccessReport& access : kernel.accesses) {
    accesses.push_back({access.is_store ? "store" : "load", access.tensor,
                        std::to_string(access.vector_width), access.pattern, access.index});
  }
  std::vector<Row> launches = {
      {"launch", "blocks", "threads", "shared", "registers", "spilled", "local"}};
  for (const LaunchReport& launch : kernel.launches) {
    launches.push_back({launch.name, std::to_string(launch.blocks), std::to_string(launch.threads),
                        amount(launch.shared_bytes), std::to_string(launch.registers),
                        amount(launch.spill_bytes), amount(launch.local_bytes)});
  }
  return strformat("\n{}: {} scheduler, {} moved\n{}{}{}", kernel.name, kernel.scheduler,
                   amount(kernel.bytes_moved), table(loops), table(accesses), table(launches));
}

std::string describe(std::string_view heading, const std::vector<Remark>& remarks) {
  std::vector<Row> rows = {{"name", "size", "reason"}};
  for (const Remark& remark : remarks) {
    rows.push_back({remark.name, amount(remark.bytes), remark.reason});
  }
  return remarks.empty() ? "" : strformat("\n{}:\n{}", heading, table(rows));
}

/// Empty if they are all kernels, which are listed anyway.
std::string describe(const std::vector<StepReport>& steps) {
  if (std::ranges::count(steps, "kernel", &StepReport::kind) == std::ssize(steps)) return "";
  std::vector<Row> rows = {{"name", "reads", "writes", "does"}};
  for (const StepReport& step : steps) {
    rows.push_back({step.name, join(step.inputs), join(step.outputs), step.detail});
  }
  return strformat("\nsteps:\n{}", table(rows));
}

}  // namespace

std::string to_string(const Report& report) {
  std::string text = strformat(
      "{} kernel{} for {}, compiled in {:.1f} ms: {} moved, {} of intermediates\n",
      report.kernels.size(), report.kernels.size() == 1 ? "" : "s", report.target,
      1e3 * report.compile_seconds, amount(report.bytes_moved), amount(report.intermediate_bytes));
  text += describe(report.steps);
  for (const KernelReport& kernel : report.kernels) text += describe(kernel);
  return text + describe("cuts", report.cuts) + describe("copies", report.copies) +
         describe("fallbacks", report.fallbacks);
}

}  // namespace frit
