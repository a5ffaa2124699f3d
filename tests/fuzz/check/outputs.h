#pragma once

#include <vector>

#include "check/guarded_buffer.h"
#include "frit/array.h"
#include "random.h"

namespace frit::fuzz {

struct OutputTensor {
  Layout layout;
  GuardedBuffer buffer;
};

/// Puts each output against a guard page, or on a cache line as near to one as it can be.
class GuardedOutputs : public OutputAllocator {
 public:
  explicit GuardedOutputs(uint64_t seed) : random_(seed) {}

  void* allocate(const Layout& layout) override;

  const std::vector<OutputTensor>& tensors() const { return tensors_; }

 private:
  Random random_;
  std::vector<OutputTensor> tensors_;
};

}  // namespace frit::fuzz
