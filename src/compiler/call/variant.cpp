#include "compiler/call/variant.h"

#include "runtime/placement.h"

namespace frit::compiler {

Variant Variant::of(const backend::Backend& backend, std::span<const Argument> arguments,
                    bool inputs_overlap) {
  Variant variant{&backend, {}, inputs_overlap};
  if (!backend.target().aligns_vectors) return variant;
  variant.alignments.emplace();
  for (const Argument& argument : arguments) {
    const auto* array = std::get_if<ArrayView>(&argument);
    variant.alignments->push_back(runtime::alignment_of(array != nullptr ? array->data : nullptr));
  }
  return variant;
}

}  // namespace frit::compiler
