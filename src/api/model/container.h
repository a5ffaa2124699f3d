#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <string>

#include "frit/array.h"

// A model's file is a safetensors file: the length of a JSON header, that header, and the tensors
// end to end. Frit adds its format's version and a checksum to the header's metadata.

namespace frit::api {

/// Row-major, in memory that someone else owns.
struct StoredTensor {
  Layout layout;
  const std::byte* data = nullptr;
};

struct Container {
  std::map<std::string, std::string> metadata;
  std::map<std::string, StoredTensor> tensors;
};

/// Each tensor that fills whole cache lines also starts on one.
void write_container(const Container& container,
                     const std::function<void(std::span<const std::byte>)>& write);

/// Its tensors lie in `file`. The message of an error continues a sentence about the file.
Container read_container(std::span<const std::byte> file);

}  // namespace frit::api
