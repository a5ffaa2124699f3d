#include "support/os/mapped_file.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "support/fail.h"

namespace frit {

MappedFile::MappedFile(const std::filesystem::path& path) {
  const auto refuse = [](std::error_code error) { fail("cannot be read: {}", error.message()); };
  std::error_code error;
  // First, since opening a pipe would wait for its writer.
  if (std::filesystem::file_size(path, error) == 0) return;
  if (error) refuse(error);
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file || std::fseek(file.get(), 0, SEEK_END) != 0) refuse({errno, std::generic_category()});
  size_ = std::ftell(file.get());
  void* start = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fileno(file.get()), 0);
  if (start == MAP_FAILED) refuse({errno, std::generic_category()});
  start_.reset(static_cast<std::byte*>(start), [size = size_](void* at) { munmap(at, size); });
}

}  // namespace frit
