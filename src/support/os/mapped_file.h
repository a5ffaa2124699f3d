#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>

namespace frit {

/// A whole file in memory, for reading. Copies share the mapping.
class MappedFile {
 public:
  /// Raises an error, with the system's reason, if it cannot be mapped.
  explicit MappedFile(const std::filesystem::path& path);

  /// They start on a page.
  std::span<const std::byte> bytes() const { return {start_.get(), size_}; }

 private:
  std::shared_ptr<std::byte> start_;
  size_t size_ = 0;
};

}  // namespace frit
