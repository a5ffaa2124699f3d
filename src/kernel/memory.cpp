#include "kernel/memory.h"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <utility>

#include "support/target.h"
#include "symbolic/polynomial.h"

namespace frit::kernel {
namespace {

using schedule::Pattern;
using sym::Expr;

/// How far the loads that interleave with one reach below and above it, within one period.
struct Group {
  int below = 0;
  int above = 0;
};

Group group_around(const Expr& offset, std::span<const Expr> neighbours, int64_t period) {
  std::set<int64_t> distances;
  for (const Expr& other : neighbours) {
    if (std::ranges::equal(other.terms(), offset.terms())) {
      distances.insert(other.constant_term() - offset.constant_term());
    }
  }
  // Groups start from the lowest offset, so that every member finds the same one.
  int64_t first = *distances.begin();
  while (first + period <= 0) first = *distances.lower_bound(first + period);
  const int64_t last = *std::prev(distances.lower_bound(first + period));
  return {static_cast<int>(-first), static_cast<int>(last)};
}

}  // namespace

Pattern Memory::pattern(const Expr& offset) const {
  return lanes_.count == 1 ? Pattern::Dense : schedule::pattern_along(offset, *lanes_.variable);
}

int64_t Memory::stride(const Expr& offset) const {
  return sym::factor_out(offset, sym::Atom(*lanes_.variable)).slope.constant_term();
}

Address Memory::dense(Id buffer, const Expr& offset) {
  return {buffer, indices_.scalar(lanes_.in_first(offset), scope_)};
}

Address Memory::scattered(Id buffer, const Expr& offset) {
  if (const auto line = sym::as_linear(offset, *lanes_.variable)) {
    return {buffer, dense(buffer, offset).offset, indices_.ramp(line->slope, lanes_.count, scope_)};
  }
  return {buffer, builder_.integer(0),
          builder_.splat(indices_.per_lane(offset, lanes_, scope_), lanes_.count)};
}

Mask Memory::spread(Mask mask, std::vector<int> picks) {
  if (!mask || builder_.type(*mask).lanes == 1) return mask;
  return builder_.shuffle({*mask, builder_.constant(builder_.type(*mask), false)},
                          std::move(picks));
}

Id Memory::emit(Type type, const Load& load) {
  return is_written_ ? builder_.append(type, load) : builder_.add(type, load);
}

Id Memory::load_current(Id buffer, const Expr& offset, Mask condition) {
  is_written_ = true;
  const Id value = load(buffer, offset, std::span(&offset, 1), condition);
  is_written_ = false;
  return value;
}

Id Memory::load(Id buffer, const Expr& offset, std::span<const Expr> neighbours, Mask condition) {
  const DType dtype = builder_.type(buffer).dtype;
  const Pattern kind = pattern(offset);
  if (kind == Pattern::Broadcast) {
    if (condition && builder_.type(*condition).lanes > 1) {
      const Id needed = builder_.intersect(condition, lanes_.active).value();
      condition = builder_.combine_lanes(graph::Op::Or, needed);
    }
    return emit({dtype}, {dense(buffer, offset), condition});
  }
  const Mask mask = builder_.intersect(condition, lanes_.active);
  if (kind == Pattern::Reversed || kind == Pattern::Strided) {
    return load_shuffled(buffer, offset, neighbours, mask);
  }
  const Address address =
      kind == Pattern::Dense ? dense(buffer, offset) : scattered(buffer, offset);
  return emit({dtype, lanes_.count}, {address, mask});
}

// Loads the span from the group's lowest element to its highest, and not one element beyond: the
// last vector overlaps the one before it instead.
//
//   stride 3, 4 lanes      a . . b . . c . . d
//                          [-----] [-----]
//                                      [-----]
Id Memory::load_shuffled(Id buffer, const Expr& offset, std::span<const Expr> neighbours,
                         Mask mask) {
  const int lanes = lanes_.count;
  const auto step = static_cast<int>(stride(offset));
  const int period = std::abs(step);
  const Group group = group_around(offset, neighbours, period);
  const int width = group.below + group.above + 1;
  const int span = period * (lanes - 1) + width;
  const auto slot_of = [&](int lane) { return step > 0 ? lane : lanes - 1 - lane; };
  const auto start_of = [&](int vector) { return std::min(vector * lanes, span - lanes); };
  const Expr lowest = offset - group.below - period * slot_of(0);

  std::vector<Id> vectors;
  for (int vector = 0; vector * lanes < span; ++vector) {
    std::vector<int> owners;
    for (int element = start_of(vector); element < start_of(vector) + lanes; ++element) {
      owners.push_back(element % period < width ? slot_of(element / period) : lanes);
    }
    const Load load{dense(buffer, lowest + start_of(vector)), spread(mask, std::move(owners))};
    vectors.push_back(emit({builder_.type(buffer).dtype, lanes}, load));
  }
  std::vector<int> picks;
  for (int lane = 0; lane < lanes; ++lane) {
    const int element = slot_of(lane) * period + group.below;
    const int vector = element / lanes;
    picks.push_back(vector * lanes + element - start_of(vector));
  }
  return builder_.shuffle(std::move(vectors), std::move(picks));
}

void Memory::prefetch(Id buffer, const Expr& offset) {
  if (lanes_.count == 1 || pattern(offset) == Pattern::Gathered) return;
  const int64_t line = kCacheLineBytes / size_of(builder_.type(buffer).dtype);
  const int64_t span = stride(offset) * lanes_.count;
  for (int64_t done = 0; done < std::abs(span); done += line) {
    builder_.append({}, Prefetch{dense(buffer, offset + (span < 0 ? -done : done))});
  }
}

Id Memory::store_vector(Address address, Id value, Mask mask) {
  const Id vector = builder_.splat(value, lanes_.count);
  return builder_.append(builder_.type(vector), Store{address, vector, mask});
}

void Memory::store_interleaved(Id buffer, std::span<const Write> group,
                               std::vector<Written>& written) {
  const int lanes = lanes_.count;
  const auto period = static_cast<int>(group.size());
  std::vector<Id> sources;
  for (const Write& write : group) sources.push_back(builder_.splat(write.value, lanes));
  for (int vector = 0; vector < period; ++vector) {
    std::vector<int> picks;
    std::vector<int> owners;
    for (int element = vector * lanes; element < (vector + 1) * lanes; ++element) {
      picks.push_back(element % period * lanes + element / period);
      owners.push_back(element / period);
    }
    const Expr offset = group[0].offset + vector * lanes;
    const Address address = dense(buffer, offset);
    const Id value = builder_.shuffle(sources, std::move(picks));
    const Id store = store_vector(address, value, spread(lanes_.active, std::move(owners)));
    written.push_back({store, offset, Pattern::Strided});
  }
}

// Each round zips vector k with vector k + n/2. After log n rounds, vector k holds every lane k.
void Memory::store_transposed(Id buffer, std::span<const Write> group, const Expr& slope,
                              std::vector<Written>& written) {
  const int lanes = lanes_.count;
  std::vector<Id> vectors;
  for (const Write& write : group) vectors.push_back(builder_.splat(write.value, lanes));
  for (int round = 1; round < lanes; round *= 2) {
    std::vector<Id> zipped;
    for (int half = 0; half < lanes; ++half) {
      std::vector<int> picks(lanes);
      for (int lane = 0; lane < lanes; ++lane) {
        picks[lane] = lane % 2 * lanes + half % 2 * (lanes / 2) + lane / 2;
      }
      zipped.push_back(
          builder_.shuffle({vectors[half / 2], vectors[half / 2 + lanes / 2]}, std::move(picks)));
    }
    vectors = std::move(zipped);
  }
  for (int lane = 0; lane < lanes; ++lane) {
    const Expr offset = group[0].offset + slope * lane;
    written.push_back({store_vector(dense(buffer, offset), vectors[lane],
                                    spread(lanes_.active, std::vector(lanes, lane))),
                       offset, Pattern::Transposed});
  }
}

std::vector<Written> Memory::store(Id buffer, std::vector<Write> writes) {
  std::ranges::sort(writes, {}, &Write::offset);
  std::vector<Written> written;
  for (std::span<const Write> left = writes; !left.empty();) {
    const Write& first = left.front();
    const Pattern kind = pattern(first.offset);
    int64_t run = 1;
    while (run < std::ssize(left) && left[run].offset == first.offset + run) ++run;
    if (kind == Pattern::Strided && stride(first.offset) > 0 && run >= stride(first.offset)) {
      store_interleaved(buffer, left.first(stride(first.offset)), written);
      left = left.subspan(stride(first.offset));
      continue;
    }
    const bool is_dense = kind == Pattern::Dense;
    if (!is_dense && run >= lanes_.count) {
      if (const auto line = sym::as_linear(first.offset, *lanes_.variable)) {
        store_transposed(buffer, left.first(lanes_.count), line->slope, written);
        left = left.subspan(lanes_.count);
        continue;
      }
    }
    const Address address =
        is_dense ? dense(buffer, first.offset) : scattered(buffer, first.offset);
    written.push_back({store_vector(address, first.value, lanes_.active), first.offset,
                       is_dense ? Pattern::Dense : Pattern::Gathered});
    left = left.subspan(1);
  }
  return written;
}

}  // namespace frit::kernel
