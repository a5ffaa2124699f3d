#pragma once

#include "cuda/codegen/signature.h"
#include "cuda/codegen/values.h"
#include "cuda/instructions/memory.h"
#include "cuda/instructions/prelude.h"
#include "kernel/ir/ir.h"

namespace frit::cuda {

/// Writes the statements that touch memory. Those of width 1 are for the current lane.
class AccessWriter {
 public:
  AccessWriter(const kernel::Kernel& kernel, const Signature& signature, Prelude& prelude,
               Values& values)
      : kernel_(kernel), signature_(signature), prelude_(prelude), values_(values) {}

  void write(kernel::Id id, const kernel::Scratch& scratch);
  void write(kernel::Id id, const kernel::Load& load);
  void write(kernel::Id id, const kernel::Store& store);
  void write(kernel::Id id, const kernel::Combine& combine);
  void write(kernel::Id id, const kernel::Copy& copy);
  void write(kernel::Id id, const kernel::LoadMatrices& load);

 private:
  Access access_of(const kernel::Address& address, const kernel::Mask& mask) const;
  /// The element at which the part that starts at lane `k` is found.
  Expression offset(const kernel::Address& address, const Expression& k);
  Expression pointer(const kernel::Address& address, const Expression& k);
  Expression current_lane(kernel::Id value) const;
  void write_parts(const kernel::Address& address, const kernel::Mask& mask, kernel::Id vector,
                   bool is_load);
  void write_for_each_part(int lanes, int width, const Expression& access);

  const kernel::Kernel& kernel_;
  const Signature& signature_;
  Prelude& prelude_;
  Values& values_;
};

}  // namespace frit::cuda
