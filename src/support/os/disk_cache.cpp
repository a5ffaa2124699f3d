#include "support/os/disk_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "support/fail.h"
#include "support/hash.h"
#include "support/os/environment.h"
#include "support/os/loaded_libraries.h"

// A file holds a heading, the value, and a checksum of both. The heading has the whole key, so two
// keys with one hash only evict each other.

namespace frit {
namespace {

namespace fs = std::filesystem;

/// Each has an equal part of the room, so that making room lists few files.
constexpr int kShelves = 16;
constexpr int kDefaultMebibytes = 512;
constexpr std::string_view kExtension = ".frit";
constexpr size_t kChecksumDigits = 16;

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

uint64_t hash_of(std::string_view bytes) {
  uint64_t hash = bytes.size();
  for (size_t at = 0; at < bytes.size(); at += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, &bytes[at], std::min(sizeof word, bytes.size() - at));
    hash = hash_combine(hash, word);
  }
  return hash;
}

std::string checksum_of(std::string_view bytes) { return strformat("{:016x}", hash_of(bytes)); }

std::string heading_for(std::string_view key) {
  return strformat("frit {} {}\n{}", own_build_id(), key.size(), key);
}

fs::path shelf_in(const fs::path& directory, uint64_t number) {
  return directory / strformat("{:x}", number % kShelves);
}

File open_descriptor(int descriptor, const char* mode) {
  File file(descriptor >= 0 ? fdopen(descriptor, mode) : nullptr, std::fclose);
  if (!file && descriptor >= 0) close(descriptor);
  return file;
}

/// The contents are machine code, so a file that someone else could have written is not read.
std::optional<std::string> read_own_file(const fs::path& path, int64_t most_bytes) {
  const File file =
      open_descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK), "rb");
  struct stat status{};
  if (!file || fstat(fileno(file.get()), &status) != 0 || !S_ISREG(status.st_mode) ||
      status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0 ||
      status.st_size > most_bytes) {
    return std::nullopt;
  }
  std::string bytes(status.st_size, '\0');
  if (std::fread(bytes.data(), 1, bytes.size(), file.get()) != bytes.size()) return std::nullopt;
  futimens(fileno(file.get()), nullptr);  // Eviction goes by this time.
  return bytes;
}

/// Readers see the old file or the new. One that a killed process leaves is evicted like any other.
void replace_file(const fs::path& path, std::string_view bytes) {
  std::string draft = strformat("{}/draft-XXXXXX{}", path.parent_path().string(), kExtension);
  const int descriptor = mkostemps(draft.data(), static_cast<int>(kExtension.size()), O_CLOEXEC);
  File file = open_descriptor(descriptor, "wb");
  if (!file) return;
  const bool is_written = std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size();
  const bool is_closed = std::fclose(file.release()) == 0;
  if (!is_written || !is_closed || std::rename(draft.c_str(), path.c_str()) != 0) {
    unlink(draft.c_str());
  }
}

struct StoredFile {
  std::pair<int64_t, int64_t> last_use;
  int64_t bytes = 0;
  fs::path path;
};

std::vector<StoredFile> files_on(const fs::path& shelf) {
  std::vector<StoredFile> files;
  std::error_code error;
  for (fs::directory_iterator next(shelf, error), end; next != end; next.increment(error)) {
    struct stat status{};
    if (next->path().extension() == kExtension && lstat(next->path().c_str(), &status) == 0) {
      files.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, status.st_size, *next});
    }
  }
  return files;
}

void evict_down_to(int64_t room, const fs::path& shelf) {
  std::vector<StoredFile> files = files_on(shelf);
  std::ranges::sort(files, std::greater(), &StoredFile::last_use);
  for (const StoredFile& file : files) {
    room -= file.bytes;
    if (room < 0) unlink(file.path.c_str());
  }
}

}  // namespace

DiskCache::DiskCache(fs::path directory, int64_t most_bytes)
    : directory_(std::move(directory)), most_bytes_(most_bytes) {}

DiskCache DiskCache::from_environment() {
  const auto under = [](const char* variable, const char* rest) {
    return first_set({variable}) != nullptr ? path_in(variable) + rest : "";
  };
  std::string directory = under("FRIT_CACHE_DIR", "");
  if (directory.empty()) directory = under("XDG_CACHE_HOME", "/frit");
  if (directory.empty()) directory = under("HOME", "/.cache/frit");
  return {directory, int64_t{first_number({"FRIT_CACHE_MIB"}).value_or(kDefaultMebibytes)} << 20};
}

fs::path DiskCache::path_for(std::string_view heading) const {
  const uint64_t hash = hash_of(heading);
  return shelf_in(directory_, hash) / strformat("{:016x}{}", hash, kExtension);
}

std::optional<std::string> DiskCache::find(std::string_view key) const {
  if (is_off()) return std::nullopt;
  const std::string heading = heading_for(key);
  const std::optional<std::string> bytes = read_own_file(path_for(heading), most_bytes_);
  if (!bytes || bytes->size() < heading.size() + kChecksumDigits) return std::nullopt;
  const std::string_view body(bytes->data(), bytes->size() - kChecksumDigits);
  if (!body.starts_with(heading) || !bytes->ends_with(checksum_of(body))) return std::nullopt;
  return std::string(body.substr(heading.size()));
}

void DiskCache::store(std::string_view key, std::string_view value) const {
  if (is_off()) return;
  std::string bytes = heading_for(key);
  const fs::path path = path_for(bytes);
  bytes += value;
  bytes += checksum_of(bytes);
  const int64_t room = most_bytes_ / kShelves - std::ssize(bytes);
  if (room < 0) return;

  std::error_code ignored;
  const fs::path shelf = path.parent_path();
  fs::create_directories(shelf.parent_path().parent_path(), ignored);
  for (const fs::path& folder : {directory_, shelf}) mkdir(folder.c_str(), S_IRWXU);
  evict_down_to(room, shelf);
  replace_file(path, bytes);
}

CacheUsage DiskCache::usage() const {
  CacheUsage usage{.directory = directory_, .most_bytes = most_bytes_};
  for (int number = 0; number < kShelves && !directory_.empty(); ++number) {
    for (const StoredFile& file : files_on(shelf_in(directory_, number))) {
      ++usage.kernels;
      usage.bytes += file.bytes;
    }
  }
  return usage;
}

void DiskCache::clear() const {
  for (int number = 0; number < kShelves && !directory_.empty(); ++number) {
    const fs::path shelf = shelf_in(directory_, number);
    for (const StoredFile& file : files_on(shelf)) {
      std::error_code error;
      fs::remove(file.path, error);
      if (error) fail("cache: cannot remove {}: {}", file.path.string(), error.message());
    }
    rmdir(shelf.c_str());
  }
}

}  // namespace frit
