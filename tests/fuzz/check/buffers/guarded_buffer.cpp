#include "check/buffers/guarded_buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace frit::fuzz {
namespace {

void require(bool succeeded, const char* call) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), call);
}

void protect(std::span<std::byte> pages, int access) {
  require(mprotect(pages.data(), pages.size(), access) == 0, "mprotect");
}

}  // namespace

GuardedBuffer::GuardedBuffer(size_t bytes, Side side, size_t gap) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t usable = (bytes + gap + page - 1) / page * page;
  const size_t length = usable + 2 * page;
  void* mapping = mmap(nullptr, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(mapping != MAP_FAILED, "mmap");
  mapping_ = {static_cast<std::byte*>(mapping), Unmap{length}};
  pages_ = {mapping_.get() + page, usable};
  bytes_ = pages_.subspan(side == Side::Start ? gap : usable - gap - bytes, bytes);
  protect(pages_, PROT_READ | PROT_WRITE);
  std::ranges::fill(pages_, kFill);
}

void GuardedBuffer::make_read_only() const { protect(pages_, PROT_READ); }

bool GuardedBuffer::margins_are_intact() const {
  const auto is_fill = [](std::byte byte) { return byte == kFill; };
  const auto before = static_cast<size_t>(bytes_.data() - pages_.data());
  return std::ranges::all_of(pages_.first(before), is_fill) &&
         std::ranges::all_of(pages_.subspan(before + bytes_.size()), is_fill);
}

void GuardedBuffer::Unmap::operator()(std::byte* mapping) const { munmap(mapping, length); }

}  // namespace frit::fuzz
