#include "support/os/disk_cache.h"

#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <span>
#include <vector>

#include "support/fail.h"
#include "support/hash.h"
#include "support/os/environment.h"
#include "support/rounding.h"

// A file holds a heading, the value, and a checksum of both. The heading has the whole key, so two
// keys with one hash only evict each other.

namespace frit {
namespace {

namespace fs = std::filesystem;

/// Each subdirectory has an equal part of the size limit, so that an eviction lists few files.
constexpr int kShards = 16;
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

/// Empty if `notes`, a segment of an ELF file, has none.
std::string build_id_in(std::span<const unsigned char> notes) {
  const auto padded = [](int64_t size) { return divide_up(size, 4) * 4; };
  for (ElfW(Nhdr) note{}; notes.size() >= sizeof note;) {
    std::memcpy(&note, notes.data(), sizeof note);
    const size_t start = sizeof note + padded(note.n_namesz);
    if (note.n_type == NT_GNU_BUILD_ID) {
      return join(notes.subspan(start, note.n_descsz), "",
                  [](int byte) { return strformat("{:02x}", byte); });
    }
    notes = notes.subspan(std::min<size_t>(start + padded(note.n_descsz), notes.size()));
  }
  return "";
}

int read_own_build_id(dl_phdr_info* library, size_t /*size*/, void* result) {
  const std::span segments(library->dlpi_phdr, library->dlpi_phnum);
  const auto own_place = reinterpret_cast<uintptr_t>(&read_own_build_id) - library->dlpi_addr;
  const auto has_this_function = [&](const ElfW(Phdr) & segment) {
    return segment.p_type == PT_LOAD && own_place - segment.p_vaddr < segment.p_memsz;
  };
  if (std::ranges::none_of(segments, has_this_function)) return 0;
  for (const ElfW(Phdr) & segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
    const auto* notes = reinterpret_cast<unsigned char*>(library->dlpi_addr + segment.p_vaddr);
    *static_cast<std::string*>(result) += build_id_in({notes, segment.p_memsz});
  }
  return 1;
}

std::string heading_for(std::string_view key) {
  return strformat("frit {} {}\n{}", own_build_id(), key.size(), key);
}

fs::path shard_in(const fs::path& directory, uint64_t number) {
  return directory / strformat("{:x}", number % kShards);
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

std::vector<StoredFile> files_in(const fs::path& shard) {
  std::vector<StoredFile> files;
  std::error_code error;
  for (fs::directory_iterator next(shard, error), end; next != end; next.increment(error)) {
    struct stat status{};
    if (next->path().extension() == kExtension && lstat(next->path().c_str(), &status) == 0) {
      files.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, status.st_size, *next});
    }
  }
  return files;
}

void evict_down_to(int64_t room, const fs::path& shard) {
  std::vector<StoredFile> files = files_in(shard);
  std::ranges::sort(files, std::greater(), &StoredFile::last_use);
  for (const StoredFile& file : files) {
    room -= file.bytes;
    if (room < 0) unlink(file.path.c_str());
  }
}

}  // namespace

const std::string& own_build_id() {
  static const std::string id = [] {
    std::string found;
    dl_iterate_phdr(read_own_build_id, &found);
    ensure(!found.empty(), "the library is linked with a build ID");
    return found;
  }();
  return id;
}

DiskCache DiskCache::from_environment() {
  const auto under = [](const char* variable, const char* rest) {
    return is_set(variable) ? path_in(variable) + rest : "";
  };
  std::string directory = under("FRIT_CACHE_DIR", "");
  if (directory.empty()) directory = under("XDG_CACHE_HOME", "/frit");
  if (directory.empty()) directory = under("HOME", "/.cache/frit");
  return {directory, int64_t{first_number({"FRIT_CACHE_MIB"}).value_or(kDefaultMebibytes)} << 20};
}

fs::path DiskCache::path_for(std::string_view heading) const {
  const uint64_t hash = hash_of(heading);
  return shard_in(directory_, hash) / strformat("{:016x}{}", hash, kExtension);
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
  const int64_t room = most_bytes_ / kShards - std::ssize(bytes);
  if (room < 0) return;

  std::error_code ignored;
  const fs::path shard = path.parent_path();
  fs::create_directories(shard.parent_path().parent_path(), ignored);
  for (const fs::path& folder : {directory_, shard}) mkdir(folder.c_str(), S_IRWXU);
  evict_down_to(room, shard);
  replace_file(path, bytes);
}

CacheUsage DiskCache::usage() const {
  CacheUsage usage{.directory = directory_, .most_bytes = most_bytes_};
  for (int number = 0; number < kShards && !directory_.empty(); ++number) {
    for (const StoredFile& file : files_in(shard_in(directory_, number))) {
      ++usage.kernels;
      usage.bytes += file.bytes;
    }
  }
  return usage;
}

void DiskCache::clear() const {
  for (int number = 0; number < kShards && !directory_.empty(); ++number) {
    const fs::path shard = shard_in(directory_, number);
    for (const StoredFile& file : files_in(shard)) {
      std::error_code error;
      fs::remove(file.path, error);
      if (error) fail("cache: cannot remove {}: {}", file.path.string(), error.message());
    }
    rmdir(shard.c_str());
  }
}

}  // namespace frit
