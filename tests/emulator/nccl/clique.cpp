#include "nccl/clique.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <random>
#include <thread>

#include "failure.h"

namespace frit::emulator {
namespace {

constexpr std::chrono::seconds kPatience{60};

}  // namespace

struct Clique::Mailbox {
  std::atomic<uint64_t> meetings;
  size_t length;
  /// Its pages cost nothing until they are touched.
  std::byte message[64 << 20];
};

std::string Clique::fresh_name() {
  return join({"/frit-nccl-", getpid(), "-", std::random_device()()});
}

Clique::Clique(const std::string& name, int size, int rank) : size_(size), rank_(rank) {
  const size_t bytes = size * sizeof(Mailbox);
  const int file = shm_open(name.c_str(), O_CREAT | O_RDWR, 0600);
  void* memory = file >= 0 && ftruncate(file, bytes) == 0
                     ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                     : MAP_FAILED;
  close(file);
  if (memory == MAP_FAILED) fail(Result::InvalidValue, {"cannot share the memory ", name});
  mailboxes_ = static_cast<Mailbox*>(memory);
  meet();
  shm_unlink(name.c_str());
}

std::vector<Bytes> Clique::gather(std::span<const std::byte> message) {
  Mailbox& own = mailboxes_[rank_];
  if (message.size() > sizeof own.message) {
    fail(Result::NotSupported, {"the emulator cannot send ", message.size(), " bytes at once"});
  }
  own.length = message.size();
  std::ranges::copy(message, own.message);
  meet();
  std::vector<Bytes> all;
  for (const Mailbox& box : std::span(mailboxes_, size_)) {
    all.emplace_back(box.message, box.message + box.length);
  }
  meet();
  return all;
}

void Clique::meet() {
  const uint64_t meetings = ++mailboxes_[rank_].meetings;
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  for (int rank = 0; rank < size_; ++rank) {
    while (mailboxes_[rank].meetings < meetings) {
      if (std::chrono::steady_clock::now() > deadline) {
        fail(Result::LaunchFailed, {"a GPU would wait for ever for rank ", rank});
      }
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }
}

}  // namespace frit::emulator
