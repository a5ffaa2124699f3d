#pragma once

#include <span>

#include "generate/builder.h"

namespace frit::fuzz {

/// One way to extend a graph. To fuzz a new operator, write a function that adds it, valid in every
/// call, and give that a row in one of the tables below.
struct Generator {
  /// Its share of the draws, among the rows of all the tables.
  int weight;
  Value (*extend)(Builder& builder);
};

std::span<const Generator> elementwise_generators();
std::span<const Generator> movement_generators();
std::span<const Generator> reduction_generators();
std::span<const Generator> product_generators();
std::span<const Generator> weight_generators();
std::span<const Generator> chain_generators();
std::span<const Generator> indexing_generators();
std::span<const Generator> window_generators();
std::span<const Generator> sliding_generators();
std::span<const Generator> complex_generators();
std::span<const Generator> sort_generators();
/// These add an output that overwrites an input.
std::span<const Generator> update_generators();
/// Checks, and errors in the elements that no output needs, or that an update follows.
std::span<const Generator> error_generators();
/// Stacks of operators that models use, and that single random steps would seldom line up.
std::span<const Generator> idiom_generators();

}  // namespace frit::fuzz
