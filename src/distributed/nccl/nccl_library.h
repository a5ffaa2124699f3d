#pragma once

#include "distributed/nccl/nccl_api.h"
#include "support/os/libraries.h"

namespace frit::distributed::nccl {

[[noreturn]] void raise_status(const char* symbol, int status);

struct Library {
  FindSymbol find;
  FRIT_NCCL_FUNCTIONS(FRIT_ENTRY_POINT)
  ErrorText* error_text = reinterpret_cast<ErrorText*>(find("ncclGetErrorString"));
  LastError* last_error = reinterpret_cast<LastError*>(find("ncclGetLastError"));
};

/// The file that FRIT_NCCL names; else libnccl.so.2, as loaded already by PyTorch, on the loader's
/// path, or in NVIDIA's wheel beside that of NVRTC. The first call loads it, or raises an error.
const Library& library();

}  // namespace frit::distributed::nccl
