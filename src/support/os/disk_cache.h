#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "frit/report.h"

namespace frit {

/// Bytes by key, in files that any number of processes may use at once. Whatever goes wrong with
/// the disk, `find` gives what was stored for that very key by this user and this build of Frit, or
/// nothing.
class DiskCache {
 public:
  /// With no directory, or no room, it keeps nothing.
  DiskCache(std::filesystem::path directory, int64_t most_bytes)
      : directory_(std::move(directory)), most_bytes_(most_bytes) {}

  /// From FRIT_CACHE_DIR, else XDG_CACHE_HOME or HOME, and from FRIT_CACHE_MIB.
  static DiskCache from_environment();

  bool is_off() const { return directory_.empty() || most_bytes_ == 0; }

  std::optional<std::string> find(std::string_view key) const;
  /// Makes room by removing what was used longest ago. A failure is not an error.
  void store(std::string_view key, std::string_view value) const;

  CacheUsage usage() const;
  void clear() const;

 private:
  std::filesystem::path path_for(std::string_view heading) const;

  std::filesystem::path directory_;
  int64_t most_bytes_;
};

/// The linker's hash of Frit's own library, in hexadecimal.
const std::string& own_build_id();

}  // namespace frit
