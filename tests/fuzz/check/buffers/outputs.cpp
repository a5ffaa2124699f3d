#include "check/buffers/outputs.h"

#include "target/target.h"

namespace frit::fuzz {

void* GuardedOutputs::allocate(const Layout& layout) {
  using Side = GuardedBuffer::Side;
  const auto bytes = static_cast<size_t>(layout.byte_count());
  const Side side = random_.percent(30) ? Side::Start : Side::End;
  const size_t gap = side == Side::End && random_.percent(30) ? -bytes % kCacheLineBytes : 0;
  returned_.emplace_back(OutputTensor{layout, GuardedBuffer(bytes, side, gap)});
  return std::get<OutputTensor>(returned_.back()).buffer.bytes().data();
}

}  // namespace frit::fuzz
