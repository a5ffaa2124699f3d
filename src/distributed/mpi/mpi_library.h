#pragma once

#include <bit>

#include "distributed/mpi/mpi_api.h"
#include "support/os/libraries.h"

namespace frit::distributed::mpi {

[[noreturn]] void raise_status(const char* symbol, int status);

struct Library {
  FindSymbol find;
  bool is_open_mpi;
#define FRIT_DECLARE(member, name, symbol, number) \
  Handle member = is_open_mpi ? find(#symbol) : std::bit_cast<Handle>(intptr_t{number});
  FRIT_MPI_OBJECTS(FRIT_DECLARE)
#undef FRIT_DECLARE
  void* in_place = std::bit_cast<void*>(is_open_mpi ? kOpenMpiInPlace : kMpichInPlace);
  FRIT_MPI_FUNCTIONS(FRIT_ENTRY_POINT)

  bool has_started() const { return flag_from(initialized); }
  bool has_finished() const { return flag_from(finalized); }

  static bool flag_from(const EntryPoint<raise_status, int(int*)>& query) {
    int flag = 0;
    query(&flag);
    return flag != 0;
  }
};

/// The first call loads the launcher's library, or raises an error.
const Library& library();

/// Whether anything in this process, such as mpi4py, has started MPI and not finished it. It loads
/// nothing.
bool is_running();

}  // namespace frit::distributed::mpi
