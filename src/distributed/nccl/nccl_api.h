#pragma once

#include <array>
#include <cstddef>

// The part of nccl.h that Frit uses, so that it builds with no NCCL. A test holds each name, type
// and number to that header's.

namespace frit::distributed::nccl {

/// An `ncclComm_t` or a `cudaStream_t`.
using Handle = void*;

struct UniqueId {
  std::array<char, 128> bytes;
};

// NOLINTBEGIN(performance-enum-size): as in C.
enum class Type : int {
  Int8 = 0,
  UInt8 = 1,
  Int32 = 2,
  Int64 = 4,
  Float16 = 6,
  Float32 = 7,
  Float64 = 8,
  BFloat16 = 9,
};

enum class Op : int { Sum = 0, Product = 1, Max = 2, Min = 3 };
// NOLINTEND(performance-enum-size)

inline constexpr int kInvalidUsage = 5;

/// `ncclGetErrorString`, and `ncclGetLastError`, which ignores its argument.
using ErrorText = const char*(int status);
using LastError = const char*(Handle communicator);

/// Calls `FUNCTION(member, symbol, parameters)` for each entry point that returns a status.
#define FRIT_NCCL_FUNCTIONS(FUNCTION)                                                              \
  FUNCTION(unique_id, ncclGetUniqueId, (UniqueId * id))                                            \
  FUNCTION(join, ncclCommInitRank, (Handle * communicator, int size, UniqueId id, int rank))       \
  FUNCTION(asynchronous_error, ncclCommGetAsyncError, (Handle communicator, int* status))          \
  FUNCTION(all_reduce, ncclAllReduce,                                                              \
           (const void* source, void* target, size_t count, Type type, Op op, Handle communicator, \
            Handle stream))                                                                        \
  FUNCTION(reduce_scatter, ncclReduceScatter,                                                      \
           (const void* source, void* target, size_t count, Type type, Op op, Handle communicator, \
            Handle stream))                                                                        \
  FUNCTION(all_gather, ncclAllGather,                                                              \
           (const void* source, void* target, size_t count, Type type, Handle communicator,        \
            Handle stream))                                                                        \
  FUNCTION(                                                                                        \
      send, ncclSend,                                                                              \
      (const void* source, size_t count, Type type, int peer, Handle communicator, Handle stream)) \
  FUNCTION(receive, ncclRecv,                                                                      \
           (void* target, size_t count, Type type, int peer, Handle communicator, Handle stream))  \
  FUNCTION(start_group, ncclGroupStart, ())                                                        \
  FUNCTION(end_group, ncclGroupEnd, ())

}  // namespace frit::distributed::nccl
