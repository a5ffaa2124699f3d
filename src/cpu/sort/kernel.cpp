// Divides a sort among threads: by rows, or within each long row if the rows are few.

#include "cpu/sort/kernel.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "cpu/host/threads.h"
#include "cpu/sort/row_sorter.h"
#include "support/fail.h"

namespace frit::cpu {
namespace {

using Sizes = backend::Sorter::Sizes;

/// A shorter row is not worth the four barriers of the threads that would share it.
constexpr int64_t kShortestSharedRow = 16 << 10;

/// So keys that span at most 256 values need only one pass.
constexpr int kNarrowestFirstDigit = 8;

/// Calls `work(share)` for each `share < shares`.
template <typename Work>
void for_each_share(int shares, Work work) {
  if (shares == 1) return work(0);
  std::pair call(&work, shares);
  const auto body = [](void* context, int thread, int thread_count) {
    const auto [own, count] = *static_cast<std::pair<Work*, int>*>(context);
    for (int share = thread; share < count; share += thread_count) (*own)(share);
  };
  run_on_threads(shares, body, &call);
}

/// Each thread scatters its part of the row into the buckets of the first digit. Then they take the
/// buckets one at a time.
template <typename Order>
class SharedRowSorter {
 public:
  using T = Order::Element;
  using Key = Order::Key;

  static int64_t scratch_bytes(int64_t length) { return 2 * length * int64_t{sizeof(Item<Key>)}; }

  SharedRowSorter(const Sizes& sizes, int threads, std::byte* scratch)
      : sizes_(sizes),
        threads_(threads),
        items_(reinterpret_cast<Item<Key>*>(scratch)),
        cursors_(threads) {}

  void run(const T* row, int64_t* positions) {
    // Buckets of about a thousand items fit the first-level cache, and amortise their own passes.
    const int bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(sizes_.length))) - 10;
    const Prefix<Key> digit(range_of(row), std::clamp(bits, kNarrowestFirstDigit, kWidestDigit));
    const size_t buckets = size_t{1} << digit.bits;
    count(row, digit);
    if (digit.is_whole()) {
      scatter(row, digit, [=, count = sizes_.count](uint32_t place, Item<Key> item) {
        if (place < count) positions[place] = item.position;
      });
      return;
    }
    scatter(row, digit, [items = items_](uint32_t place, Item<Key> item) { items[place] = item; });
    const Histogram& ends = cursors_.back();
    const uint32_t fullest = fullest_bucket(digit);
    std::atomic<size_t> next = 0;
    for_each_share(threads_, [&](int share) {
      constexpr size_t kBucketsAtOnce = 2;
      // A thread's own memory stays in its cache, if there is room for that.
      const bool has_own = int64_t{fullest} * threads_ <= sizes_.length;
      for (size_t first = 0; (first = next.fetch_add(kBucketsAtOnce)) < buckets;) {
        for (size_t k = first; k < std::min(first + kBucketsAtOnce, buckets); ++k) {
          const uint32_t start = k > 0 ? ends[k - 1] : 0;
          Item<Key>* const spare = items_ + sizes_.length + (has_own ? share * fullest : start);
          finish_bucket(start, ends[k], spare, positions);
        }
      }
    });
  }

 private:
  /// `in_batches`, for one thread's part of the row.
  void for_each_item(const T* row, int share, auto claim, auto store) const {
    const auto item_at = [row](size_t k) {
      return Item<Key>{Order::key_of(row[k]), static_cast<uint32_t>(k)};
    };
    in_batches(sizes_.length * share / threads_, sizes_.length * (share + 1) / threads_, item_at,
               claim, store);
  }

  KeyRange<Key> range_of(const T* row) const {
    std::vector<KeyRange<Key>> ranges(threads_);
    for_each_share(threads_, [&](int share) {
      KeyRange<Key> own;
      for_each_item(row, share, std::identity(), [&](Key key, Item<Key>) { own.add(key); });
      ranges[share] = own;
    });
    return {std::ranges::min(ranges, {}, &KeyRange<Key>::low).low,
            std::ranges::max(ranges, {}, &KeyRange<Key>::high).high};
  }

  /// Finds where each thread's items start in each bucket.
  void count(const T* row, Prefix<Key> digit) {
    for_each_share(threads_, [&](int share) {
      Histogram counts{};
      for_each_item(
          row, share, [digit](Key key) { return digit.of(key); },
          [&](size_t bucket, Item<Key>) { ++counts[bucket]; });
      cursors_[share] = counts;
    });
    for (uint32_t bucket = 0, start = 0; bucket < 1U << digit.bits; ++bucket) {
      for (Histogram& own : cursors_) start += std::exchange(own[bucket], start);
    }
  }

  /// Leaves the last thread's cursors at the ends of the buckets.
  void scatter(const T* row, Prefix<Key> digit, auto store) {
    for_each_share(threads_, [&](int share) {
      Histogram cursors = cursors_[share];
      for_each_item(
          row, share, [&cursors, digit](Key key) { return cursors[digit.of(key)]++; }, store);
      cursors_[share] = cursors;
    });
  }

  uint32_t fullest_bucket(Prefix<Key> digit) const {
    const Histogram& ends = cursors_.back();
    uint32_t fullest = ends[0];
    for (size_t k = 1; k < size_t{1} << digit.bits; ++k)
      fullest = std::max(fullest, ends[k] - ends[k - 1]);
    return fullest;
  }

  void finish_bucket(int64_t start, int64_t end, Item<Key>* spare, int64_t* positions) const {
    if (start >= sizes_.count) return;
    const std::span<Item<Key>> bucket(items_ + start, items_ + end);
    const Item<Key>* sorted = radix_sort(bucket, spare);
    for (int64_t k = start; k < std::min(end, sizes_.count); ++k) positions[k] = sorted++->position;
  }

  Sizes sizes_;
  int threads_;
  Item<Key>* items_;
  std::vector<Histogram> cursors_;
};

template <typename Order>
class SortKernel final : public runtime::Kernel {
 public:
  void run(std::span<const uint64_t> inputs, std::span<const uint64_t> outputs,
           const runtime::Launch& launch, const runtime::Queue& queue) const override {
    const auto* const elements = std::bit_cast<const typename Order::Element*>(inputs[0]);
    auto* const positions = std::bit_cast<int64_t*>(outputs[0]);
    const Sizes sizes = Sizes::of(launch);
    const Division division = divide(launch);
    const runtime::Temporary scratch = queue.allocate_temporary(division.scratch_bytes);
    const auto sort_rows = [&](auto sorter, int64_t first, int64_t end) {
      for (int64_t row = first; row < end; ++row)
        sorter.run(elements + row * sizes.length, positions + row * sizes.count);
    };
    if (division.shares_rows) {
      sort_rows(SharedRowSorter<Order>(sizes, division.threads, scratch.get()), 0, sizes.rows);
      return;
    }
    for_each_share(division.threads, [&](int share) {
      std::byte* const own = scratch.get() + division.scratch_bytes / division.threads * share;
      sort_rows(RowSorter<Order>(sizes.length, sizes.count, own),
                sizes.rows * share / division.threads, sizes.rows * (share + 1) / division.threads);
    });
  }

  int64_t scratch_bytes(const runtime::Launch& launch) const override {
    return divide(launch).scratch_bytes;
  }
  bool wakes_threads(const runtime::Launch& launch) const override {
    return divide(launch).threads > 1;
  }
  void keeping_threads(const std::function<void()>& work) const override {
    cpu::keeping_threads(work);
  }

 private:
  struct Division {
    int threads = 1;
    bool shares_rows = false;
    int64_t scratch_bytes = 0;
  };

  static Division divide(const runtime::Launch& launch) {
    const auto [rows, length, count] = Sizes::of(launch);
    const int useful = threads_worth(launch.divisible_work);
    const bool is_sorted_whole = RowSorter<Order>::block_for(length, count) == 0;
    if (is_sorted_whole && rows < useful && length >= kShortestSharedRow)
      return {useful, true, SharedRowSorter<Order>::scratch_bytes(length)};
    const int threads = static_cast<int>(std::min<int64_t>(useful, rows));
    return {threads, false, threads * RowSorter<Order>::scratch_bytes(length, count)};
  }
};

template <typename T>
std::unique_ptr<runtime::Kernel> kernel_for(bool is_descending) {
  if (is_descending) return std::make_unique<SortKernel<Order<T, true>>>();
  return std::make_unique<SortKernel<Order<T, false>>>();
}

}  // namespace

std::unique_ptr<runtime::Kernel> make_sort_kernel(const backend::Sorter& sorter) {
  switch (sorter.dtype) {
    case DType::Int32: return kernel_for<int32_t>(sorter.is_descending);
    case DType::Int64: return kernel_for<int64_t>(sorter.is_descending);
    case DType::Float32: return kernel_for<float>(sorter.is_descending);
    case DType::Float64: return kernel_for<double>(sorter.is_descending);
    default: unreachable();
  }
}

}  // namespace frit::cpu
