#include "distributed/mpi/mpi_library.h"

#include <dlfcn.h>

#include <array>
#include <string>
#include <vector>

#include "distributed/mpi/locate.h"
#include "support/fail.h"

namespace frit::distributed::mpi {
namespace {

Library bound_to(void* library, const std::string& path) {
  // From the global scope, because a program that links to MPI has its own copy of each object.
  const auto find = [path](const char* symbol) {
    void* address = dlsym(RTLD_DEFAULT, symbol);
    if (address == nullptr) throw Unsupported(strformat("{} lacks MPI's {}", path, symbol));
    return address;
  };
  return {.find = find, .is_open_mpi = dlsym(library, "ompi_mpi_comm_world") != nullptr};
}

Library open() {
  const MpiFamily family = find_launcher().mpi.value_or(MpiFamily::OpenMpi);
  std::vector<std::string> failures;
  for (const std::string& path : candidate_paths(family)) {
    // Open MPI's plugins expect its symbols to be global.
    if (void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL))
      return bound_to(library, path);
    failures.emplace_back(dlerror());
  }
  throw Unsupported(
      strformat("{} was not found ({}); install it, or set FRIT_MPI to the path of its library",
                family == MpiFamily::OpenMpi ? "Open MPI" : "MPICH", failures.front()));
}

}  // namespace

const Library& library() {
  // If this throws, the next call tries again. Never destroyed, since it may be used at exit.
  static const Library& instance = *new Library(open());
  return instance;
}

bool is_running() { return loaded_path() && library().has_started() && !library().has_finished(); }

void raise_status(const char* symbol, int status) {
  std::array<char, kLongestErrorText + 1> text{};
  int length = 0;
  library().error_text.unchecked(status, text.data(), &length);
  fail("MPI: {} failed with {}", symbol, text.data());
}

}  // namespace frit::distributed::mpi
