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
  using Code = nb::dlpack::dtype_code;
  Code code = is_floating(dtype) ? Code::Float : is_signed_integer(dtype) ? Code::Int : Code::UInt;
  if (dtype == DType::Bool) code = Code::Bool;
  if (dtype == DType::BFloat16) code = Code::Bfloat;
  if (dtype == DType::Float8E4M3FN) code = Code::Float8_E4M3FN;
  if (dtype == DType::Float8E5M2) code = Code::Float8_E5M2;
  if (is_complex(dtype)) code = Code::Complex;
  return {.code = static_cast<uint8_t>(code),
          .bits = static_cast<uint8_t>(8 * size_of(dtype)),
          .lanes = 1};
}

constexpr std::optional<DType> from_dlpack(nb::dlpack::dtype given) {
  for (const DType dtype : kAllDTypes) {
    if (8 * size_of(dtype) == given.bits && to_dlpack(dtype) == given) return dtype;
  }
  return std::nullopt;
}

}  // namespace frit::python
