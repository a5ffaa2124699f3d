#pragma once

#include <string>
#include <vector>

#include "segment/cuts/piece.h"
#include "segment/example.h"
#include "segment/storage/storage.h"

namespace frit::segment {

/// A tensor that one kernel writes to memory for later ones to read.
struct Cut {
  Value value;
  std::string reason;
};

struct Segmentation {
  /// In the order that they run.
  std::vector<Piece> pieces;
  std::vector<Cut> cuts;
};

/// Cuts a graph into kernels, in time near-linear in its size. One sweep forwards finds the
/// earliest kernel for each node. One sweep backwards then computes each node in the kernels that
/// need it, unless storing it is cheaper. Empty outputs, and those that are `views`, are in no
/// kernel.
///
/// The graph is that of `storage`. Updates come last, unless they are in place already, and with
/// `inputs_overlap` one after another.
Segmentation cut_into_kernels(const Example& example, const Storage& storage,
                              const std::vector<bool>& views, bool inputs_overlap);

std::string to_string(const Segmentation& segmentation);

}  // namespace frit::segment
