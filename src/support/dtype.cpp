#include "frit/dtype.h"

#include <string_view>

namespace frit {
namespace {

struct DTypeInfo {
  std::string_view name;
  int size;
};

constexpr std::array<DTypeInfo, kAllDTypes.size()> kInfo = {{
    {"bool", 1},
    {"uint8", 1},
    {"int8", 1},
    {"int16", 2},
    {"int32", 4},
    {"int64", 8},
    {"float16", 2},
    {"bfloat16", 2},
    {"float32", 4},
    {"float64", 8},
}};

}  // namespace

int size_of(DType dtype) { return kInfo[static_cast<size_t>(dtype)].size; }

std::string to_string(DType dtype) { return std::string(kInfo[static_cast<size_t>(dtype)].name); }

}  // namespace frit
