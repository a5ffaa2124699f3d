#pragma once

#include <variant>
#include <vector>

#include "check/buffers/guarded_buffer.h"
#include "frit/array.h"
#include "random.h"

namespace frit::fuzz {

struct OutputTensor {
  Layout layout;
  GuardedBuffer buffer;
};

using Returned = std::variant<OutputTensor, OutputView>;

/// Puts each output against a guard page, or on a cache line as near to one as it can be.
class GuardedOutputs : public OutputAllocator {
 public:
  explicit GuardedOutputs(uint64_t seed) : random_(seed) {}

  void* allocate(const Layout& layout) override;
  void view(const OutputView& view) override { returned_.emplace_back(view); }

  const std::vector<Returned>& returned() const { return returned_; }

 private:
  Random random_;
  std::vector<Returned> returned_;
};

}  // namespace frit::fuzz
