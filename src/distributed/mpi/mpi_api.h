#pragma once

#include <cstddef>

// The part of Open MPI's mpi.h that Frit uses, so that it builds and loads with no MPI. It is the
// same for every release with the library libmpi.so.40. A test holds it to that header.

namespace frit::distributed::mpi {

/// A communicator, a datatype, an error handler or a request.
using Handle = void*;

struct Status {
  int source;
  int tag;
  int error;
  int cancelled;
  size_t bytes;
};

using CopyAttribute = int(Handle communicator, int key, void* state, void* value, void* copy,
                          int* is_copied);
using DeleteAttribute = int(Handle communicator, int key, void* value, void* state);

inline constexpr int kAnyTag = -1;
inline constexpr int kThreadMultiple = 3;
inline constexpr int kLongestErrorText = 256;

/// Calls `OBJECT(member, symbol, name)` for each predefined handle, which is the symbol's address.
#define FRIT_MPI_OBJECTS(OBJECT)                     \
  OBJECT(world, ompi_mpi_comm_world, MPI_COMM_WORLD) \
  OBJECT(self, ompi_mpi_comm_self, MPI_COMM_SELF)    \
  OBJECT(byte, ompi_mpi_byte, MPI_BYTE)              \
  OBJECT(errors_return, ompi_mpi_errors_return, MPI_ERRORS_RETURN)

/// Calls `FUNCTION(member, symbol, parameters)` for each entry point. All return an `int`.
#define FRIT_MPI_FUNCTIONS(FUNCTION)                                                            \
  FUNCTION(init, MPI_Init_thread, (int* count, char*** arguments, int required, int* provided)) \
  FUNCTION(initialized, MPI_Initialized, (int* flag))                                           \
  FUNCTION(finalize, MPI_Finalize, ())                                                          \
  FUNCTION(finalized, MPI_Finalized, (int* flag))                                               \
  FUNCTION(abort, MPI_Abort, (Handle communicator, int code))                                   \
  FUNCTION(error_text, MPI_Error_string, (int error, char* text, int* length))                  \
  FUNCTION(size, MPI_Comm_size, (Handle communicator, int* size))                               \
  FUNCTION(rank, MPI_Comm_rank, (Handle communicator, int* rank))                               \
  FUNCTION(duplicate, MPI_Comm_dup, (Handle communicator, Handle * copy))                       \
  FUNCTION(set_error_handler, MPI_Comm_set_errhandler, (Handle communicator, Handle handler))   \
  FUNCTION(create_key, MPI_Comm_create_keyval,                                                  \
           (CopyAttribute * copy, DeleteAttribute * remove, int* key, void* state))             \
  FUNCTION(set_attribute, MPI_Comm_set_attr, (Handle communicator, int key, void* value))       \
  FUNCTION(start_send, MPI_Isend,                                                               \
           (const void* data, int count, Handle type, int peer, int tag, Handle communicator,   \
            Handle* request))                                                                   \
  FUNCTION(start_receive, MPI_Irecv,                                                            \
           (void* data, int count, Handle type, int peer, int tag, Handle communicator,         \
            Handle* request))                                                                   \
  FUNCTION(wait, MPI_Wait, (Handle * request, Status * status))                                 \
  FUNCTION(probe, MPI_Iprobe,                                                                   \
           (int peer, int tag, Handle communicator, int* has_come, Status* status))             \
  FUNCTION(count_of, MPI_Get_count, (const Status* status, Handle type, int* count))

}  // namespace frit::distributed::mpi
