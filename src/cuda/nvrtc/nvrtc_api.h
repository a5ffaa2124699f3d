#pragma once

#include <cstddef>

namespace frit::cuda {

/// The part of nvrtc.h that Frit uses, so that it builds with no CUDA toolkit. A test holds these
/// types to that header's. A result of 0 is success.
struct NvrtcApi {
  using Program = void*;

  int (*version)(int* major, int* minor);
  const char* (*error_string)(int result);
  int (*architecture_count)(int* count);
  int (*architectures)(int* architectures);
  int (*create_program)(Program* program, const char* source, const char* name, int header_count,
                        const char* const* headers, const char* const* header_names);
  int (*destroy_program)(Program* program);
  int (*compile_program)(Program program, int option_count, const char* const* options);

  /// Something that a compilation leaves in its program.
  struct Product {
    int (*size)(Program program, size_t* bytes);
    int (*copy)(Program program, char* destination);
  };
  Product log;
  Product ptx;
  Product cubin;
};

}  // namespace frit::cuda
