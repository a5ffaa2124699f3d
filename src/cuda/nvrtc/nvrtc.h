#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "cuda/nvrtc/nvrtc_api.h"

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

/// NVIDIA's run-time compiler, version 12 or 13. Any thread may use it, and it is never unloaded.
class Nvrtc {
 public:
  struct Version {
    int major = 0;
    int minor = 0;
    friend auto operator<=>(const Version&, const Version&) = default;
  };

  enum class Output : uint8_t { Ptx, PtxAndCubin };

  /// The process's, loaded on first use. It is the file that FRIT_NVRTC names; else the first found
  /// of: one that is loaded already, one in an added directory, one on the loader's path, and the
  /// toolkit's in CUDA_HOME, CUDA_PATH or /usr/local/cuda. One that is too new for the driver comes
  /// last. With none, an `Error` says what to install, and the next call looks again.
  static const Nvrtc& get();

  /// Another place for `get` to look.
  static void add_directory(std::string directory);

  /// Loads a path, or a name for the loader to find. An `Error` says why it cannot.
  explicit Nvrtc(const std::string& library);

  Version version() const { return version_; }
  const std::string& path() const { return path_; }

  /// `architecture` is 90 for sm_90. One that is newer than this NVRTC gets only PTX, for the
  /// newest that it knows. One that is too old is an `Error`, and bad source an `InternalError`.
  Binary compile(const std::string& source, int architecture, Output output) const;

 private:
  int nearest_architecture(int architecture) const;
  std::vector<std::string> options(int architecture, bool assembles) const;

  NvrtcApi api_{};
  Version version_;
  std::string path_;
  std::vector<int> architectures_;
};

/// "13.0"
std::string to_string(const Nvrtc::Version& version);

}  // namespace frit::cuda
