#pragma once

#include <optional>
#include <string>

#include "cpu/codegen/writer.h"

// Loads and stores. In memory a bool is a byte.

namespace frit::cpu {

/// Elements in memory: lane `k` is `k` elements after `pointer`, or else `lane_offsets[k]`.
struct Location {
  std::string pointer;
  std::optional<Value> lane_offsets;
};

/// The pointer `offset` elements of `dtype` after `base`.
std::string write_pointer(Writer& writer, DType dtype, const std::string& base,
                          const std::string& offset);

/// `pointer` if the scalar `condition` is true, and otherwise one to that many `bytes` of zeros.
std::string write_pointer_or_zeros(const Value& condition, const std::string& pointer,
                                   int64_t bytes);

/// `mask` has a lane for each of the result's, or one for all.
Value write_load(Writer& writer, Type type, const Location& from, const std::optional<Value>& mask);

void write_store(const Value& value, const Location& to, const std::optional<Value>& mask);

/// A store that bypasses the cache. A fence must follow before another thread reads it.
void write_streaming_store(const Value& value, const std::string& pointer, int alignment);

void write_prefetch(Writer& writer, const std::string& pointer);

}  // namespace frit::cpu
