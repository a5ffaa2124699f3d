#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <list>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "cuda/driver/driver.h"
#include "cuda/driver/event.h"

namespace frit::cuda {

/// Resources that the host has dropped, but that the work queued on some streams may still use.
///
/// Waiting for the GPU would stall the host, and spoil any capture. Nor can a stream be asked at
/// the time, since its owner may have destroyed it. So each gets an event when a caller next names
/// it.
template <typename Resource>
class Retirements {
 public:
  struct Retired {
    Resource resource;
    /// The streams that used it and have no event yet, and the events of the others.
    std::set<Stream> unmarked;
    std::vector<Event> marks;
  };

  size_t size() const { return size_; }

  /// It makes no call to the driver, so a destructor may run it at any time.
  void add(Resource resource, std::set<Stream> users) {
    if (!is_driver_in_use()) return;
    const std::lock_guard lock(mutex_);
    retired_.push_back({resource, std::move(users)});
    size_ = retired_.size();
  }

  /// Marks the work so far on `stream`, which is not being captured. Then takes those whose streams
  /// are all marked, if `is_ready` accepts their marks.
  std::list<Retired> take_marked(Handle context, Stream stream, const auto& is_ready) {
    std::list<Retired> taken;
    if (reinterpret_cast<uintptr_t>(stream) == kPerThreadStream) return taken;
    const std::lock_guard lock(mutex_);
    for (auto next = retired_.begin(); next != retired_.end();) {
      const auto entry = next++;
      if (entry->unmarked.contains(stream)) entry->marks.emplace_back(context, stream);
      entry->unmarked.erase(stream);
      if (entry->unmarked.empty() && std::ranges::all_of(entry->marks, is_ready)) {
        taken.splice(taken.end(), retired_, entry);
      }
    }
    size_ = retired_.size();
    return taken;
  }

  /// For a caller that then waits for the whole GPU.
  std::list<Retired> take_all() {
    const std::lock_guard lock(mutex_);
    size_ = 0;
    return std::exchange(retired_, {});
  }

 private:
  std::mutex mutex_;
  std::list<Retired> retired_;
  std::atomic<size_t> size_ = 0;
};

}  // namespace frit::cuda
