#pragma once

#include <cstddef>

#include "distributed/nccl/nccl_api.h"

// The part of nccl.h that the emulator stands in for. Its declarations are the product's own, which
// a test holds to that header.

namespace frit::distributed::nccl {

// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses)
extern "C" {
#define FRIT_DECLARE(member, symbol, parameters) int symbol parameters;
FRIT_NCCL_FUNCTIONS(FRIT_DECLARE)
#undef FRIT_DECLARE
ErrorText ncclGetErrorString;
LastError ncclGetLastError;
}
// NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses)

}  // namespace frit::distributed::nccl
