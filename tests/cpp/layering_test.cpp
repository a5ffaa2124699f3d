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

/// What each layer may include, beside itself and whatever those may. A layer is a folder of src/,
/// or one of: "types", the leaves of include/frit; "public", the rest of it; "python"; "llvm".
const std::map<std::string, std::vector<std::string>> kMayUse = {
    {"types", {}},
    {"public", {"types"}},
    {"support", {"types"}},
    {"symbolic", {"support"}},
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

const std::set<fs::path> kTypeHeaders = {"array.h", "cache.h", "combine.h",   "device.h",
                                         "dtype.h", "error.h", "interrupt.h", "report.h"};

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
}

TEST(Layers, EveryIncludeKeepsToThem) {
  const fs::path root = FRIT_SOURCE_DIR;
  int checked = 0;
  for (const std::string top : {"include", "src", "python"}) {
    if (!fs::exists(root / top)) continue;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root / top)) {
      const fs::path& file = entry.path();
      if (file.extension() != ".h" && file.extension() != ".cpp") continue;
      const std::string user = top == "python" ? top : layer_of(fs::relative(file, root / top));
      ASSERT_TRUE(kMayUse.contains(user)) << file << " is in no layer";
      for (const fs::path& included : includes_of(file)) {
        const std::string used = layer_of(included);
        EXPECT_NE(used, "..") << file << " climbs out of its folder";
        if (!kMayUse.contains(used) && used != "llvm") continue;
        EXPECT_TRUE(may_use(user, used)) << file << " includes " << included;
        ++checked;
      }
    }
  }
  EXPECT_GT(checked, 0);
}

}  // namespace
}  // namespace frit
