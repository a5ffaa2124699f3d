#include "distributed/mpi/mpi_library.h"

#include <dlfcn.h>

#include <array>

#include "support/fail.h"
#include "support/os/environment.h"

namespace frit::distributed::mpi {
namespace {

std::string path() { return path_in("FRIT_MPI", "libmpi.so.40"); }

/// From the global scope, because a program that links to MPI has its own copy of each object.
void* find(const char* symbol) {
  void* address = dlsym(RTLD_DEFAULT, symbol);
  if (address == nullptr) throw Unsupported(strformat("{} lacks Open MPI's {}", path(), symbol));
  return address;
}

Library open() {
  // Open MPI's plugins expect its symbols to be global.
  if (dlopen(path().c_str(), RTLD_NOW | RTLD_GLOBAL) == nullptr) {
    throw Unsupported(strformat(
        "Open MPI was not found ({}); install it, or set FRIT_MPI to the path of libmpi.so.40",
        dlerror()));
  }
  return {.find = find};
}

}  // namespace

const Library& library() {
  // If this throws, the next call tries again. Never destroyed, since it may be used at exit.
  static const Library& instance = *new Library(open());
  return instance;
}

bool is_running() {
  return dlopen(path().c_str(), RTLD_LAZY | RTLD_NOLOAD) != nullptr && library().has_started() &&
         !library().has_finished();
}

void raise_status(const char* symbol, int status) {
  std::array<char, kLongestErrorText + 1> text{};
  int length = 0;
  library().error_text.unchecked(status, text.data(), &length);
  fail("MPI: {} failed with {}", symbol, text.data());
}

}  // namespace frit::distributed::mpi
