#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "backend/backend.h"
#include "cuda/codegen/codegen.h"
#include "runtime/kernel.h"

// A merge sort. Blocks sort tiles of a row in shared memory, and each further launch merges pairs
// of sorted *runs*. A run keeps only the elements that can be among the row's first `count`.

namespace frit::cuda {

/// Its entries sort the tiles, and merge.
Source sort_source(const backend::Sorter& sorter, const Gpu& gpu);

/// The launches of one sort, in order, each with the position of its entry.
std::vector<std::pair<size_t, runtime::Grid>> sort_grids(const runtime::Launch& launch,
                                                         int threads);

/// `kernel` has the entries of that source, of so many `threads`. It must outlive the result.
std::unique_ptr<runtime::Kernel> make_sort_kernel(const runtime::Kernel& kernel, int threads);

}  // namespace frit::cuda
