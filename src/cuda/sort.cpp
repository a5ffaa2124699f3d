#include "cuda/sort.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "support/rounding.h"
#include "support/text.h"
#include "support/transformed.h"

namespace frit::cuda {
namespace {

constexpr int kSortThreads = 256;
/// A tile has so many items for each thread of its block.
constexpr int64_t kItemsPerThread = 4;
/// A key and a position, in either width.
constexpr int64_t kItemBytes = 16;

constexpr std::string_view kSortSource = R"(
// Equal keys are ordered by position, so the sort is stable. Padding comes after every element.
// The position is as wide as the key, so that a copy reads no bytes that were never written.
struct alignas(2 * sizeof(Key)) Item { Key key, position; };

__device__ __forceinline__ bool precedes(Item a, Item b) {
  return a.key < b.key || (a.key == b.key && (unsigned)a.position < (unsigned)b.position);
}

__device__ __forceinline__ Key key_of(Key bits) {
  const Key sign = (Key)1 << (8 * sizeof(Key) - 1), magnitude = bits & ~sign;
  if (kInfinity != 0) bits = magnitude > kInfinity ? ~sign : (bits & sign) ? -magnitude : magnitude;
  return kIsDescending ? ~(bits ^ sign) : bits ^ sign;
}

__device__ __forceinline__ long long block_number() {
  return (long long)blockIdx.y * gridDim.x + blockIdx.x;
}

// The last launch has one run for each row, and writes only positions.
__device__ __forceinline__ void store(void* target, long long place, Item item, long long runs) {
  if (runs == 1) {
    ((long long*)target)[place] = item.position;
  } else {
    ((Item*)target)[place] = item;
  }
}

// A bitonic sort of each run of `span` elements, a power of two. A tile has one run or several.
extern "C" __global__ void __launch_bounds__(kThreads)
sort_tiles(const Key* source, void* target, long long rows, long long length, long long span,
           long long runs, long long kept) {
  __shared__ Item items[kTile];
  const int width = span;
  const long long first_run = block_number() * (kTile / width);
  for (int k = threadIdx.x; k < kTile; k += kThreads) {
    const long long run = first_run + k / width, position = run % runs * width + k % width;
    const bool exists = run < rows * runs && position < length;
    items[k] = {exists ? key_of(source[run / runs * length + position]) : ~(Key)0, (unsigned)position};
  }
  for (int size = 2; size <= width; size *= 2) {
    for (int gap = size / 2; gap > 0; gap /= 2) {
      __syncthreads();
      for (int pair = threadIdx.x; pair < kTile / 2; pair += kThreads) {
        const int low = 2 * pair - (pair & (gap - 1));
        const int high = low ^ (2 * gap == size ? size - 1 : gap);
        const Item a = items[low], b = items[high];
        if (precedes(b, a)) items[low] = b, items[high] = a;
      }
    }
  }
  __syncthreads();
  for (int k = threadIdx.x; k < kTile; k += kThreads) {
    const long long run = first_run + k / width;
    if (run < rows * runs && k % width < kept) store(target, run * kept + k % width, items[k], runs);
  }
}

// Each thread takes one item of a pair of runs, and finds its rank in the other by bisection.
extern "C" __global__ void __launch_bounds__(kThreads)
merge_runs(const Item* source, void* target, long long rows, long long earlier_runs, long long width,
           long long runs, long long kept) {
  const long long thread = block_number() * kThreads + threadIdx.x;
  const long long run = thread / (2 * width), within = thread % (2 * width);
  if (run >= rows * runs) return;
  const Item* pair = source + (run / runs * earlier_runs + run % runs * 2) * width;
  const bool is_alone = run % runs * 2 + 1 == earlier_runs, is_second = within >= width;
  const Item item = is_alone && is_second ? Item{~(Key)0, ~0u} : pair[within];
  long long place = within;
  if (!is_alone) {
    const Item* other = is_second ? pair : pair + width;
    long long low = 0;
    for (long long high = width; low < high;) {
      const long long middle = (low + high) / 2;
      // Padding may tie, and the first run's then goes first.
      const bool is_before = is_second ? !precedes(item, other[middle]) : precedes(other[middle], item);
      if (is_before) low = middle + 1; else high = middle;
    }
    place = within % width + low;
  }
  if (place < kept) store(target, run * kept + place, item, runs);
}
)";

// The positions of the entries in the source.
constexpr size_t kSortTiles = 0;
constexpr size_t kMergeRuns = 1;
constexpr size_t kEntryCount = 2;

/// One launch. It leaves each row as `runs` runs of `kept` items.
struct Pass {
  size_t entry = kSortTiles;
  int64_t blocks = 0;
  /// How many elements, or else runs, each row has before it.
  int64_t source_count = 0;
  /// How many items it takes as one run.
  int64_t width = 0;
  int64_t runs = 0;
  int64_t kept = 0;
};

std::vector<Pass> passes_of(const runtime::Launch& launch, int threads) {
  const auto [rows, length, count] = backend::Sorter::Sizes::of(launch);
  const int64_t tile = kItemsPerThread * threads;
  const int64_t span = std::min(power_of_two_above(length), tile);
  const int64_t tiles = divide_up(length, span);
  std::vector<Pass> passes = {{.blocks = divide_up(rows * tiles, tile / span),
                               .source_count = length,
                               .width = span,
                               .runs = tiles,
                               .kept = std::min(span, count)}};
  while (passes.back().runs > 1) {
    const Pass last = passes.back();
    const int64_t runs = divide_up(last.runs, 2);
    passes.push_back({.entry = kMergeRuns,
                      .blocks = divide_up(rows * runs * 2 * last.kept, threads),
                      .source_count = last.runs,
                      .width = last.kept,
                      .runs = runs,
                      .kept = std::min(2 * last.kept, count)});
  }
  return passes;
}

class MergeSort final : public runtime::Kernel {
 public:
  MergeSort(const runtime::Kernel& kernel, int threads) : kernel_(kernel), threads_(threads) {}

  void run(std::span<const uint64_t> inputs, std::span<const uint64_t> outputs,
           const runtime::Launch& launch, const runtime::Queue& queue) const override {
    const int64_t bytes = scratch_bytes(launch);
    const runtime::Temporary scratch = bytes > 0 ? queue.allocate_temporary(bytes) : nullptr;
    std::array halves = {std::bit_cast<uint64_t>(scratch.get()),
                         std::bit_cast<uint64_t>(scratch.get()) + bytes / 2};
    uint64_t source = inputs[0];
    for (const Pass& pass : passes_of(launch, threads_)) {
      const uint64_t target = pass.runs == 1 ? outputs[0] : halves[0];
      runtime::Launch own{.integers = {backend::Sorter::Sizes::of(launch).rows, pass.source_count,
                                       pass.width, pass.runs, pass.kept},
                          .grids = std::vector(kEntryCount, runtime::Grid{.extents = {0}})};
      own.grids[pass.entry].extents = {pass.blocks};
      kernel_.run({&source, 1}, {&target, 1}, own, queue);
      source = target;
      std::swap(halves[0], halves[1]);
    }
  }

  int64_t scratch_bytes(const runtime::Launch& launch) const override {
    int64_t items = 0;
    for (const Pass& pass : passes_of(launch, threads_))
      items = std::max(items, pass.runs > 1 ? pass.runs * pass.kept : 0);
    return 2 * backend::Sorter::Sizes::of(launch).rows * items * kItemBytes;
  }

 private:
  const runtime::Kernel& kernel_;
  int threads_;
};

}  // namespace

Source sort_source(const backend::Sorter& sorter, const Gpu& gpu) {
  const auto threads = static_cast<int>(power_of_two_below(std::min<int64_t>(
      {kSortThreads, gpu.block_threads, gpu.shared_bytes / (kItemsPerThread * kItemBytes)})));
  const uint64_t infinity =
      is_floating(sorter.dtype) ? graph::identity(graph::Op::Min, sorter.dtype).bits : 0;
  const std::string constants = strformat(
      "using Key = {};\nconstexpr Key kInfinity = {:#x};\nconstexpr bool kIsDescending = {};\n"
      "constexpr int kTile = {}, kThreads = {};\n",
      size_of(sorter.dtype) == 4 ? "unsigned" : "unsigned long long", infinity,
      sorter.is_descending, kItemsPerThread * threads, threads);
  // The source, the target and five integers. Slot 2 says whether the call outgrows the cache.
  const std::vector<int> slots = {0, 1, 3, 4, 5, 6, 7};
  return {constants + std::string(kSortSource),
          {{"sort_tiles", threads, slots}, {"merge_runs", threads, slots}}};
}

std::vector<std::pair<size_t, runtime::Grid>> sort_grids(const runtime::Launch& launch,
                                                         int threads) {
  return transformed(passes_of(launch, threads), [](const Pass& pass) {
    return std::pair(pass.entry, runtime::Grid{{pass.blocks}});
  });
}

std::unique_ptr<runtime::Kernel> make_sort_kernel(const runtime::Kernel& kernel, int threads) {
  return std::make_unique<MergeSort>(kernel, threads);
}

}  // namespace frit::cuda
