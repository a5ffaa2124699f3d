// Includes point one way, so that each folder can be understood from those below it.

#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace frit {
namespace {

namespace fs = std::filesystem;

const fs::path kRoot = FRIT_SOURCE_DIR;

/// What each layer may include, beside itself and whatever those may. A layer is a folder of src/,
/// or one of: "types", the leaves of include/frit; "public", the rest of it; "python"; "llvm".
const std::map<std::string, std::vector<std::string>> kMayUse = {
    {"types", {}},
    {"public", {"types"}},
    {"support", {"types"}},
    {"target", {"support"}},
    {"symbolic", {"target"}},
    {"graph", {"symbolic"}},
    {"runtime", {"symbolic"}},
    {"reference", {"graph", "runtime"}},
    {"schedule", {"graph"}},
    {"segment", {"schedule"}},
    {"kernel", {"schedule"}},
    {"plan", {"segment", "runtime"}},
    {"backend", {"kernel", "runtime"}},
    {"cpu", {"backend"}},
    {"cuda", {"backend"}},
    {"distributed", {"cuda"}},
    {"compiler", {"reference", "plan", "cpu", "distributed"}},
    {"api", {"compiler", "public"}},
    {"python", {"public"}},
};

/// The subfolders of a layer, lowest first; "." is the layer's own folder. Each may include itself
/// and those of lower rank, so two of one rank, such as cpu and gpu, do not know of each other.
const std::map<std::string, std::map<std::string, int>> kRanks = {
    {"types", {{".", 0}, {"ranks", 1}}},
    {"support", {{".", 0}, {"os", 1}}},
    {"graph", {{".", 0}, {"passes", 1}, {"sharding", 2}}},
    {"schedule", {{"ir", 0}, {"steps", 1}, {"cpu", 2}, {"gpu", 2}, {".", 3}}},
    {"segment",
     {{".", 0},
      {"layouts", 1},
      {"places", 1},
      {"sorts", 1},
      {"reductions", 1},
      {"gpu", 2},
      {"chains", 2},
      {"storage", 3},
      {"cuts", 4}}},
    {"kernel", {{"ir", 0}, {"checks", 1}, {"lower", 1}, {"cpu", 2}, {"gpu", 2}}},
    {"cpu", {{"host", 0}, {"codegen", 1}, {"sort", 1}, {".", 2}}},
    {"cuda", {{"driver", 0}, {"instructions", 0}, {"nvrtc", 1}, {"codegen", 1}, {".", 2}}},
    {"distributed", {{"mpi", 0}, {"job", 1}, {"nccl", 2}, {".", 3}}},
    {"compiler", {{"call", 0}, {"report", 0}, {".", 1}}},
    {"api", {{"builder", 0}, {"ops", 1}, {"products", 2}, {"windows", 2}, {"model", 1}, {".", 2}}},
};

const std::set<fs::path> kTypeHeaders = {"array.h", "combine.h", "device.h", "dtype.h",
                                         "error.h", "mesh.h",    "report.h", "transport.h"};

bool may_use(const std::string& user, const std::string& used) {
  if (user == used) return true;
  // Unlike the others, this right is not passed up.
  if (used == "llvm") return user == "cpu";
  return std::ranges::any_of(kMayUse.at(user),
                             [&](const std::string& below) { return may_use(below, used); });
}

/// `path` is as an include would spell it.
std::string layer_of(const fs::path& path) {
  std::string folder = *path.begin();
  if (folder != "frit") return folder;
  return kTypeHeaders.contains(path.filename()) ? "types" : "public";
}

std::string subfolder_of(const fs::path& path) {
  return std::distance(path.begin(), path.end()) > 2 ? std::next(path.begin())->string() : ".";
}

/// Both paths are in one layer.
bool may_use_inside(const fs::path& user, const fs::path& used) {
  if (subfolder_of(user) == subfolder_of(used)) return true;
  const std::map<std::string, int>& ranks = kRanks.at(layer_of(user));
  return ranks.at(subfolder_of(used)) < ranks.at(subfolder_of(user));
}

/// The C++ files under a folder of the repository.
std::vector<fs::path> sources_in(const std::string& top) {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(kRoot / top)) {
    const fs::path& file = entry.path();
    if (file.extension() == ".h" || file.extension() == ".cpp") files.push_back(file);
  }
  return files;
}

std::vector<fs::path> includes_of(const fs::path& file) {
  std::vector<fs::path> paths;
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) {
    if (!line.starts_with("#include")) continue;
    const size_t start = line.find_first_of("\"<") + 1;
    paths.emplace_back(line.substr(start, line.find_first_of("\">", start) - start));
  }
  return paths;
}

TEST(Layers, MayUseWhatIsBelowThemAndNothingElse) {
  EXPECT_TRUE(may_use("plan", "support"));
  EXPECT_FALSE(may_use("runtime", "graph"));
  EXPECT_FALSE(may_use("compiler", "llvm"));
  EXPECT_FALSE(may_use("python", "support"));
  EXPECT_TRUE(may_use_inside("kernel/gpu/a.h", "kernel/ir/b.h"));
  EXPECT_FALSE(may_use_inside("kernel/gpu/a.h", "kernel/cpu/b.h"));
  EXPECT_FALSE(may_use_inside("schedule/gpu/a.h", "schedule/b.h"));
}

TEST(Layers, EveryIncludeKeepsToThem) {
  int checked = 0;
  for (const std::string top : {"include", "src", "python"}) {
    for (const fs::path& file : sources_in(top)) {
      const fs::path path = fs::relative(file, kRoot / top);
      const std::string user = top == "python" ? top : layer_of(path);
      ASSERT_TRUE(kMayUse.contains(user)) << file << " is in no layer";
      for (const fs::path& included : includes_of(file)) {
        const std::string used = layer_of(included);
        EXPECT_NE(used, "..") << file << " climbs out of its folder";
        if (!kMayUse.contains(used) && used != "llvm") continue;
        EXPECT_TRUE(user == used ? may_use_inside(path, included) : may_use(user, used))
            << file << " includes " << included;
        ++checked;
      }
    }
  }
  EXPECT_GT(checked, 0);
}

/// The folder of one target, or the table of targets.
bool is_about_targets(const fs::path& path) {
  return std::ranges::any_of(path.parent_path(), [](const fs::path& folder) {
    return folder == "cpu" || folder == "gpu" || folder == "cuda" || folder == "nccl" ||
           folder == "target";
  });
}

TEST(Targets, AreToldApartOnlyByThePipelineAndTheirOwnFolders) {
  const auto asks =
      testing::ContainsRegex(R"((\.|->)gpu\b|\bGpu\b|target[_()]*\.(name(\.| [=!]=)|starts_with))");
  int askers = 0;
  for (const fs::path& file : sources_in("src")) {
    const fs::path path = fs::relative(file, kRoot / "src");
    if (is_about_targets(path)) continue;
    std::ifstream stream(file);
    for (std::string line; std::getline(stream, line);) {
      if (!testing::Value(line, asks)) continue;
      EXPECT_THAT(path.string(), testing::AnyOf("compiler/compile.cpp", "compiler/backends.cpp"))
          << line;
      ++askers;
    }
  }
  EXPECT_GT(askers, 0);
}

TEST(Folders, HaveAtMostTwentySourceFiles) {
  std::map<fs::path, int> counts;
  for (const std::string top : {"include", "src", "python", "tests"}) {
    for (const fs::path& file : sources_in(top)) ++counts[file.parent_path()];
  }
  for (const auto& [folder, count] : counts) EXPECT_LE(count, 20) << folder;
}

}  // namespace
}  // namespace frit
