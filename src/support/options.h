#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace frit {

/// The words of FRIT_DUMP.
enum class Dump : uint8_t {
  FusionArgs,
  KernelArgs,
  Graph,
  Passes,
  Segments,
  Schedule,
  Kernel,
  Source
};

/// The words of FRIT_DISABLE.
enum class Feature : uint8_t {
  Vectorize,
  Reorder,
  CancelReshape,
  Tile,
  Stream,
  Prefetch,
  Chain,
  SliceFusion,
  DiskCache,
  CompileAhead,
};

class Options {
 public:
  /// Nothing dumped, everything enabled, for this machine's CPU.
  Options() = default;

  /// From comma lists. An unknown word is an error that lists the known ones.
  Options(std::string_view dump, std::string_view disable, std::string_view cpu);

  /// From FRIT_DUMP, FRIT_DISABLE, FRIT_CPU, FRIT_STREAM_BYTES and FRIT_TOP_K_BYTES.
  static Options from_environment();

  bool dumps(Dump what) const { return ((dumped_ >> static_cast<unsigned>(what)) & 1U) != 0; }
  bool enables(Feature what) const {
    return ((disabled_ >> static_cast<unsigned>(what)) & 1U) == 0;
  }

  /// Of a graph whose extents are expected to vary, if its first plan has this many steps.
  std::optional<size_t> compiles_ahead_from() const {
    return enables(Feature::CompileAhead) ? compiles_ahead_from_ : std::nullopt;
  }
  void compile_ahead_from(size_t steps) { compiles_ahead_from_ = steps; }

  bool dumps_anything() const { return dumped_ != 0; }
  /// Those that change a plan, as text.
  std::string fingerprint() const;

  /// The CPU to compile for; empty for this machine's.
  const std::string& cpu() const { return cpu_; }

  /// From how many bytes moved a kernel's stores bypass the cache, if not the cache's own size.
  std::optional<int64_t> stream_bytes() const { return stream_bytes_; }
  /// Takes the place of `Tuning::top_k_chunk_bytes`.
  std::optional<int64_t> top_k_bytes() const { return top_k_bytes_; }

  /// Prints what `describe` returns to stderr under a heading, if `what` is dumped.
  template <typename Describe>
  void dump(Dump what, Describe describe) const {
    if (dumps(what)) print(what, describe());
  }

  friend bool operator==(const Options&, const Options&) = default;

 private:
  static void print(Dump what, std::string_view text);

  unsigned dumped_ = 0;
  unsigned disabled_ = 0;
  std::string cpu_;
  std::optional<int64_t> stream_bytes_;
  std::optional<int64_t> top_k_bytes_;
  std::optional<size_t> compiles_ahead_from_;
};

}  // namespace frit
