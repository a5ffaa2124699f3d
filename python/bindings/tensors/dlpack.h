#pragma once

#include <nanobind/ndarray.h>

#include <cstdint>
#include <optional>

#include "bindings.h"
#include "frit/dtype.h"

namespace frit::python {

/// The table behind `__dlpack_c_exchange_api__` in DLPack 1, as far as the one entry that Frit
/// calls.
struct ExchangeApi {
  uint32_t major_version;
  uint32_t minor_version;
  const void* older_table;
  const void* owning_functions[3];
  /// Returns 0, or sets a Python error. What it describes is borrowed from `tensor`.
  int (*describe)(void* tensor, nb::dlpack::dltensor* description);
};

/// The start of a `DLManagedTensorVersioned`.
struct VersionedTensor {
  static constexpr const char* kCapsuleName = "dltensor_versioned";
  static constexpr uint64_t kReadOnly = 1;

  uint32_t version[2];
  const void* manager_and_deleter[2];
  uint64_t flags;
};

constexpr nb::dlpack::dtype to_dlpack(DType dtype) {
  using enum nb::dlpack::dtype_code;
  const auto scalar = [](nb::dlpack::dtype_code code, uint8_t bits) {
    return nb::dlpack::dtype{static_cast<uint8_t>(code), bits, 1};
  };
  switch (dtype) {
    case DType::Bool: return scalar(Bool, 8);
    case DType::UInt8: return scalar(UInt, 8);
    case DType::Int8: return scalar(Int, 8);
    case DType::Int16: return scalar(Int, 16);
    case DType::Int32: return scalar(Int, 32);
    case DType::Int64: return scalar(Int, 64);
    case DType::Float16: return scalar(Float, 16);
    case DType::BFloat16: return scalar(Bfloat, 16);
    case DType::Float32: return scalar(Float, 32);
    case DType::Float64: return scalar(Float, 64);
  }
  return {};
}

constexpr std::optional<DType> from_dlpack(nb::dlpack::dtype given) {
  for (const DType dtype : kAllDTypes) {
    if (to_dlpack(dtype) == given) return dtype;
  }
  return std::nullopt;
}

}  // namespace frit::python
