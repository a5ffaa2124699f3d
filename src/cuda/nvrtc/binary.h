#pragma once

#include <map>
#include <string>

namespace frit::cuda {

/// What one thread of a `__global__` function takes, as ptxas counts it.
struct Resources {
  int registers = 0;
  /// Of the stores that move registers to local memory.
  int spill_bytes = 0;
  /// Of local memory, spills included. The maths library's sine, cosine and tangent keep a few
  /// words there for huge arguments.
  int stack_bytes = 0;
};

struct Binary {
  std::string ptx;
  /// Empty if the driver has to compile the PTX.
  std::string cubin;
  /// By function name. There are none without a cubin.
  std::map<std::string, Resources> resources;

  /// For the disk cache. Only the same build reads them back.
  std::string to_bytes() const;
  static Binary from_bytes(const std::string& bytes);
};

}  // namespace frit::cuda
