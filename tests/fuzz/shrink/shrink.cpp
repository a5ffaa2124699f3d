#include "shrink/shrink.h"

#include <utility>

#include "shrink/edits.h"

namespace frit::fuzz {

Case edited(Case test, const Edits& edits) {
  for (const size_t edit : edits) test = simpler_cases(test).at(edit);
  return test;
}

Edits shrink(Case test, const std::function<bool(const Case&, const Edits&)>& still_fails) {
  Edits edits;
  std::vector<Case> cases = simpler_cases(test);
  // After a success it goes on from the same place, since the edits before it have just failed.
  size_t next = 0;
  for (size_t failures = 0; failures < cases.size();) {
    next %= cases.size();
    edits.push_back(next);
    if (still_fails(cases[next], edits)) {
      test = std::move(cases[next]);
      cases = simpler_cases(test);
      failures = 0;
    } else {
      edits.pop_back();
      ++next;
      ++failures;
    }
  }
  return edits;
}

}  // namespace frit::fuzz
