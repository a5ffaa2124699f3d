#include "distributed/mpi/locate.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <string_view>

#include "support/os/environment.h"
#include "support/os/libraries.h"

namespace frit::distributed::mpi {
namespace {

namespace fs = std::filesystem;

/// The programs that start a host's ranks: Open MPI 4's, Open MPI 5's, and Hydra.
constexpr std::array<std::string_view, 8> kLaunchers = {
    "orterun", "orted", "mpirun", "prterun", "prted", "prte", "hydra_pmi_proxy", "mpiexec.hydra"};

std::vector<std::string> file_names(MpiFamily family) {
  if (family == MpiFamily::OpenMpi) return {"libmpi.so.40"};
  return {"libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12"};
}

/// Zero if it is unknown.
pid_t parent_of(pid_t process) {
  std::ifstream status(fs::path("/proc") / std::to_string(process) / "status");
  pid_t parent = 0;
  for (std::string word; status >> word;) {
    if (word == "PPid:" && status >> parent) break;
  }
  return parent;
}

/// The folder above the `bin` of the launcher that this process descends from.
std::optional<fs::path> launchers_prefix() {
  for (pid_t process = getppid(); process > 0; process = parent_of(process)) {
    std::error_code unreadable;
    const fs::path program =
        fs::read_symlink(fs::path("/proc") / std::to_string(process) / "exe", unreadable);
    if (std::ranges::count(kLaunchers, program.filename().string()) != 0)
      return program.parent_path().parent_path();
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> loaded_path() {
  for (const std::string& path : loaded_libraries()) {
    if (path == path_in("FRIT_MPI") && !path.empty()) return path;
    for (const std::string_view stem : {"libmpi.so", "libmpich.so", "libmpi_cray.so"}) {
      if (file_name(path).starts_with(stem)) return path;
    }
  }
  return std::nullopt;
}

std::vector<std::string> candidate_paths(MpiFamily family) {
  if (is_set("FRIT_MPI")) return {path_in("FRIT_MPI")};
  if (const std::optional<std::string> loaded = loaded_path()) return {*loaded};
  std::vector<std::string> paths;
  if (const std::optional<fs::path> prefix = launchers_prefix()) {
    utsname system{};
    uname(&system);
    const std::string debians = std::string("lib/") + system.machine + "-linux-gnu";
    for (const std::string& folder :
         std::vector<std::string>{"lib", "lib64", "lib/release", debians}) {
      for (const std::string& name : file_names(family)) {
        std::error_code unreadable;
        if (const fs::path path = *prefix / folder / name; fs::exists(path, unreadable))
          paths.push_back(path);
      }
    }
  }
  std::ranges::copy(file_names(family), std::back_inserter(paths));
  return paths;
}

}  // namespace frit::distributed::mpi
