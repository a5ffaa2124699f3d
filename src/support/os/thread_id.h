#pragma once

#include <sys/syscall.h>
#include <unistd.h>

namespace frit {

/// The kernel's ID of this thread. glibc has `gettid` only from 2.30, and wheels support 2.28.
inline pid_t thread_id() { return static_cast<pid_t>(syscall(SYS_gettid)); }

}  // namespace frit
