#include <string>

#include "api/builder/builder.h"
#include "frit/ops.h"
#include "runtime/failure.h"
#include "support/fail.h"

namespace frit::ops {

void check(const Value& condition, std::string_view message) {
  if (message.size() > runtime::kLongestMessage) {
    fail("check: the message may have {} bytes, not {}", runtime::kLongestMessage, message.size());
  }
  if (message.find('\0') != std::string_view::npos) fail("check: the message has a null character");
  api::Builder builder(condition, "check");
  builder.add(graph::Check{std::string(message)}, {builder.take(condition)});
}

}  // namespace frit::ops
