#include "distributed/world.h"

#include "distributed/lone.h"
#include "support/fail.h"

namespace frit::distributed {

const Ranks& ranks() {
  static const Ranks found = find_launcher().ranks;
  return found;
}

runtime::Communicator& communicator_for(runtime::Device& /*device*/) {
  if (ranks().size > 1) throw Unsupported("a collective: no transport joins the ranks");
  static LoneCommunicator& lone = *new LoneCommunicator;
  return lone;
}

}  // namespace frit::distributed
