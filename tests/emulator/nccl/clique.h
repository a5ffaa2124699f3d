#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace frit::emulator {

using Bytes = std::vector<std::byte>;

/// Processes on one host that swap messages through shared memory.
class Clique {
 public:
  /// A name that no other has.
  static std::string fresh_name();

  /// Waits for the others.
  Clique(const std::string& name, int size, int rank);

  /// Every rank's message. It fails where a GPU would hang: if some rank never comes.
  std::vector<Bytes> gather(std::span<const std::byte> message);

  int size() const { return size_; }
  int rank() const { return rank_; }

 private:
  struct Mailbox;

  void meet();

  int size_;
  int rank_;
  /// One for each rank. They stay mapped.
  Mailbox* mailboxes_;
};

}  // namespace frit::emulator
