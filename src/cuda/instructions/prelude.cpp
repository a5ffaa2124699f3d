#include "cuda/instructions/prelude.h"

#include "cuda/instructions/expression.h"
#include "support/text.h"

namespace frit::cuda {
namespace {

void replace(std::string& text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos;)
    text.replace(at, from.size(), to);
}

}  // namespace

void Prelude::declare(std::string_view declaration) {
  if (declared_.emplace(declaration).second) text_.append(declaration) += "\n\n";
}

void Prelude::declare(DType dtype) {
  if (is_half(dtype)) declare(strformat("using {} = unsigned short;", type_name(dtype)));
}

std::string Prelude::define(std::string_view function, DType dtype) {
  std::string text(function);
  text.erase(0, text.find_first_not_of('\n'));
  text.erase(text.find_last_not_of('\n') + 1);
  replace(text, "$T", type_name(dtype));
  replace(text, "$U", unsigned_name(dtype));
  replace(text, "$N", std::to_string(8 * size_of(dtype)));

  size_t start = 0;
  while (text.compare(start, 2, "//") == 0 || text.compare(start, 8, "template") == 0) {
    start = text.find('\n', start) + 1;
  }
  const size_t name_end = text.find('(', start);
  const size_t name_start = text.rfind(' ', name_end) + 1;
  std::string name = text.substr(name_start, name_end - name_start);
  declare(text.insert(start, "__device__ __forceinline__\n"));
  return name;
}

}  // namespace frit::cuda
