#include "check/buffers/arguments.h"

#include "support/text.h"

namespace frit::fuzz {

Arguments::Arguments(const Call& call) {
  for (const auto& argument : call) {
    std::string text;
    const auto* recipe = std::get_if<TensorRecipe>(&argument);
    if (recipe != nullptr && recipe->overlap) {
      const ArrayView base = tensor(recipe->overlap->position).view();
      values_.emplace_back(overlapping_.emplace_back(*recipe, base).view());
      text = to_string(overlapping_.back());
    } else if (recipe != nullptr) {
      const InputTensor& own = tensors_.try_emplace(values_.size(), *recipe).first->second;
      values_.emplace_back(own.view());
      text = to_string(own);
    } else if (const auto* z = std::get_if<ComplexNumber>(&argument)) {
      values_.emplace_back(*z);
      text = strformat("{}{:+}j", z->real, z->imag);
    } else {
      const auto& number = std::get<Number>(argument);
      values_.emplace_back(number);
      text = std::visit([](auto value) { return strformat("{}", value); }, number);
    }
    description_ += strformat("  input {}: {}\n", values_.size() - 1, text);
  }
}

}  // namespace frit::fuzz
