#pragma once

#include "distributed/nccl/nccl_api.h"
#include "support/os/entry_point.h"

namespace frit::distributed::nccl {

[[noreturn]] void raise_status(const char* symbol, int status);

struct Library {
// NOLINTBEGIN(bugprone-macro-parentheses): it declares a member.
#define FRIT_DECLARE(member, symbol, parameters) \
  EntryPoint<raise_status, int parameters> member{#symbol};
  FRIT_NCCL_FUNCTIONS(FRIT_DECLARE)
#undef FRIT_DECLARE
  // NOLINTEND(bugprone-macro-parentheses)
  ErrorText* error_text = nullptr;
  LastError* last_error = nullptr;
};

/// The file that FRIT_NCCL names; else libnccl.so.2, as loaded already by PyTorch, on the loader's
/// path, or in NVIDIA's wheel beside that of NVRTC. The first call loads it, or raises an error.
const Library& library();

}  // namespace frit::distributed::nccl
