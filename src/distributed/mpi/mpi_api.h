#pragma once

#include <cstdint>

// The part of mpi.h that Frit uses, so that it builds and loads with no MPI. There are two binary
// interfaces: Open MPI's, in libmpi.so.40, and that which MPICH shares with Intel MPI, MVAPICH and
// Cray's. A test holds these to Open MPI's header, and the tests of ranks run on both.

namespace frit::distributed::mpi {

/// A communicator, a datatype, an operation, an error handler or a request. Open MPI's are
/// pointers. MPICH's are 32-bit integers, which on a little-endian machine pass in the same
/// register and start at the same address. So one that MPI is to fill in must start as null.
using Handle = void*;

/// Room for the status of either, which Frit never reads.
struct Status {
  int64_t words[4];
};

using CopyAttribute = int(Handle communicator, int key, void* state, void* value, void* copy,
                          int* is_copied);
using DeleteAttribute = int(Handle communicator, int key, void* value, void* state);

inline constexpr int kThreadMultiple = 3;
inline constexpr int kLongestErrorText = 1024;
inline constexpr intptr_t kOpenMpiInPlace = 1;
inline constexpr intptr_t kMpichInPlace = -1;

/// Calls `OBJECT(member, name, symbol, number)` for each predefined handle. It is the address of
/// the symbol in Open MPI, and the number in MPICH.
#define FRIT_MPI_OBJECTS(OBJECT)                                 \
  OBJECT(world, MPI_COMM_WORLD, ompi_mpi_comm_world, 0x44000000) \
  OBJECT(self, MPI_COMM_SELF, ompi_mpi_comm_self, 0x44000001)    \
  OBJECT(byte, MPI_BYTE, ompi_mpi_byte, 0x4c00010d)              \
  OBJECT(int32, MPI_INT32_T, ompi_mpi_int32_t, 0x4c000439)       \
  OBJECT(int64, MPI_INT64_T, ompi_mpi_int64_t, 0x4c00083a)       \
  OBJECT(float32, MPI_FLOAT, ompi_mpi_float, 0x4c00040a)         \
  OBJECT(float64, MPI_DOUBLE, ompi_mpi_double, 0x4c00080b)       \
  OBJECT(sum, MPI_SUM, ompi_mpi_op_sum, 0x58000003)              \
  OBJECT(errors_return, MPI_ERRORS_RETURN, ompi_mpi_errors_return, 0x54000001)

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
  FUNCTION(split, MPI_Comm_split, (Handle communicator, int colour, int key, Handle* part))     \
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
  FUNCTION(test, MPI_Test, (Handle * request, int* is_done, Status* status))                    \
  FUNCTION(start_all_gather, MPI_Iallgather,                                                    \
           (const void* source, int count, Handle type, void* target, int target_count,         \
            Handle target_type, Handle communicator, Handle* request))                          \
  FUNCTION(all_gather, MPI_Allgather,                                                           \
           (const void* source, int count, Handle type, void* target, int target_count,         \
            Handle target_type, Handle communicator))                                           \
  FUNCTION(all_to_all, MPI_Alltoall,                                                            \
           (const void* source, int count, Handle type, void* target, int target_count,         \
            Handle target_type, Handle communicator))                                           \
  FUNCTION(all_reduce, MPI_Allreduce,                                                           \
           (const void* source, void* target, int count, Handle type, Handle operation,         \
            Handle communicator))                                                               \
  FUNCTION(reduce_scatter, MPI_Reduce_scatter_block,                                            \
           (const void* source, void* target, int count, Handle type, Handle operation,         \
            Handle communicator))

}  // namespace frit::distributed::mpi
