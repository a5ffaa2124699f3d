// Generates tokens greedily from a file that export_llama.py wrote, with no Python:
//
//   generate smol.frit COUNT TOKEN...

#include <frit/frit.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <exception>
#include <iostream>
#include <span>
#include <string>
#include <vector>

namespace {

/// The model appends `tokens` to its cache.
int64_t next_token(const frit::Model& model, std::span<int64_t> tokens) {
  const frit::Layout layout = frit::Layout::row_major(frit::DType::Int64, {1, std::ssize(tokens)});
  const std::array<frit::Argument, 1> inputs = {
      frit::ArrayView{tokens.data(), layout.dtype, layout.sizes, layout.strides}};
  const frit::Array result = model.run(inputs).front();
  const std::span logits(static_cast<const float*>(result.data()), result.layout().element_count());
  return std::ranges::max_element(logits) - logits.begin();
}

}  // namespace

int main(int count, char** words) try {
  const std::vector<std::string> arguments(words + 1, words + count);
  if (arguments.size() < 3) {
    std::cerr << "usage: generate MODEL COUNT TOKEN...\n";
    return 2;
  }
  const frit::Model model = frit::load(arguments[0]);
  std::vector<int64_t> tokens;
  for (const std::string& token : std::span(arguments).subspan(2))
    tokens.push_back(std::stoll(token));
  for (int left = std::stoi(arguments[1]); left > 0; --left) {
    tokens = {next_token(model, tokens)};
    std::cout << tokens.front() << (left > 1 ? " " : "\n") << std::flush;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "generate: " << error.what() << "\n";
  return 1;
}
