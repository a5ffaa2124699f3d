#pragma once

#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "case.h"
#include "check/buffers/inputs.h"

namespace frit::fuzz {

/// The arguments of one call, and the memory behind them.
class Arguments {
 public:
  explicit Arguments(const Call& call);

  std::span<const Argument> values() const { return values_; }
  const InputTensor& tensor(size_t position) const { return tensors_.at(position); }
  const std::string& description() const { return description_; }

 private:
  std::map<size_t, InputTensor> tensors_;
  std::deque<OverlappingTensor> overlapping_;
  std::vector<Argument> values_;
  std::string description_;
};

}  // namespace frit::fuzz
