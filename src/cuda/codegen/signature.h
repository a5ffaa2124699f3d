#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "cuda/codegen/codegen.h"
#include "cuda/instructions/expression.h"
#include "cuda/instructions/memory.h"
#include "cuda/instructions/prelude.h"
#include "kernel/ir/ir.h"

namespace frit::cuda {

/// The parameters of one nest's function, which are named by position: in0, out0, n0.
class Signature {
 public:
  /// For the instructions that are `live`.
  Signature(const kernel::Kernel& kernel, size_t nest, std::span<const kernel::Id> live);

  const Entry& entry() const { return entry_; }
  /// The function as far as its opening brace.
  std::string declaration() const;
  /// The statements that come first in it, which read the held starts.
  std::vector<std::string> prologue(Prelude& prelude) const;

  /// The scalar or the pointer in a slot.
  Expression read(Prelude& prelude, int slot, DType dtype) const;
  Space space_of(int slot) const;

 private:
  struct Slot {
    DType dtype = DType::Int64;
    bool is_buffer = false;
    bool is_loaded = false;
  };

  Expression argument(Prelude& prelude, int slot) const;
  std::string name_of(int slot) const;
  std::string type_of(int slot) const;
  bool is_unaliased(int slot) const;

  const kernel::Kernel& kernel_;
  std::map<int, Slot> slots_;
  /// Those of the buffers that this nest uses.
  std::vector<kernel::Kernel::Shift> shifts_;
  Entry entry_;
  bool has_batches_ = false;
};

}  // namespace frit::cuda
