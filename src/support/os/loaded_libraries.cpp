#include "support/os/loaded_libraries.h"

#include <link.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "support/fail.h"
#include "support/rounding.h"

namespace frit {
namespace {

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

}  // namespace

std::vector<std::string> loaded_libraries() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* found) {
        static_cast<std::vector<std::string>*>(found)->emplace_back(library->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

const std::string& own_build_id() {
  static const std::string id = [] {
    std::string found;
    dl_iterate_phdr(read_own_build_id, &found);
    ensure(!found.empty(), "the library is linked with a build ID");
    return found;
  }();
  return id;
}

}  // namespace frit
