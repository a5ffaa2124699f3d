#pragma once

#include "distributed/mpi/mpi_api.h"
#include "support/os/entry_point.h"

namespace frit::distributed::mpi {

[[noreturn]] void raise_status(const char* symbol, int status);

struct Library {
// NOLINTBEGIN(bugprone-macro-parentheses): they declare members.
#define FRIT_DECLARE(member, symbol, name) Handle member = nullptr;
  FRIT_MPI_OBJECTS(FRIT_DECLARE)
#undef FRIT_DECLARE
#define FRIT_DECLARE(member, symbol, parameters) \
  EntryPoint<raise_status, int parameters> member{#symbol};
  FRIT_MPI_FUNCTIONS(FRIT_DECLARE)
#undef FRIT_DECLARE
  // NOLINTEND(bugprone-macro-parentheses)

  bool has_started() const;
  bool has_finished() const;
};

/// The file that FRIT_MPI names, or else libmpi.so.40. The first call loads it, or raises an error.
const Library& library();

/// Whether anything in this process, such as mpi4py, has started MPI and not finished it. It loads
/// nothing.
bool is_running();

}  // namespace frit::distributed::mpi
