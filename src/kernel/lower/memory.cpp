#include "kernel/lower/memory.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <set>
#include <utility>

#include "symbolic/alignment.h"
#include "symbolic/polynomial.h"
#include "symbolic/rewrite.h"
#include "target/target.h"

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
  std::set<int64_t> distances = {0};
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

Address Memory::dense(Id buffer, const Expr& offset, int count) {
  const Expr first = lanes_.in_first(offset);
  Address address{buffer, indices_.scalar(first, scope_)};
  if (context_.target.aligns_vectors && count > 1) {
    const int bytes = context_.schedule.segment().alignment(context_.buffer_at(buffer));
    const int limit = std::min(count & -count, bytes / size_of(builder_.type(buffer).dtype));
    address.width = sym::alignment_of(first, limit, scope_.assumptions());
  }
  return address;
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

Id Memory::emit(Type type, const Load& load, Reuse reuse) {
  if (reuse == Reuse::Nothing) return builder_.append(type, load);
  if (reuse == Reuse::Unmasked) {
    if (const std::optional<Id> known = builder_.find(type, Load{load.address})) return *known;
  }
  return builder_.add(type, load);
}

Id Memory::load_or_zero(Id buffer, const Expr& offset, Id condition) {
  const Id value = load(buffer, offset, condition, Reuse::Equal);
  if (pattern(offset) != Pattern::Broadcast) return value;
  // One load serves all the lanes, and it is made if any of them needs it.
  const Type type = builder_.type(value);
  return builder_.apply(graph::Op::Where, type.dtype,
                        {condition, value, builder_.constant(type, false)});
}

std::optional<Id> Memory::load_from_run(Id buffer, const Expr& offset, Id condition,
                                        const schedule::Condition& tests,
                                        std::span<const Expr> neighbours) {
  const int depth = scope_.innermost_loop(offset);
  const auto is_outside = [&](const Expr& test) { return scope_.innermost_loop(test) < depth; };
  const Pattern kind = pattern(offset);
  if (context_.target.vector_registers == 0 || depth < 0 ||
      !std::ranges::all_of(tests, is_outside) ||
      (kind != Pattern::Dense && kind != Pattern::Broadcast) || builder_.type(condition).lanes > 1)
    return std::nullopt;
  const sym::LoopRange& loop = scope_.loops()[depth];
  const std::optional<sym::Linear> line = sym::as_linear(offset, loop.variable);
  const int64_t step = line ? line->slope.as_constant().value_or(0) : 0;
  const int64_t end = schedule::without_short_tiles(loop.end).as_constant().value_or(0);
  if (step <= 0 || end <= 0 || end > schedule::kLongestRunOfZeros / step ||
      !scope_.proves(loop.begin))
    return std::nullopt;

  const int skipped = group_around(offset, neighbours, step).below;
  const Expr within = loop.variable * Expr(step) + skipped;
  const DType dtype = builder_.type(buffer).dtype;
  const Id run =
      builder_.add({dtype}, BufferOrZeros{buffer, indices_.scalar(offset - within, scope_),
                                          condition, step * end + lanes_.count});
  if (kind == Pattern::Broadcast) return builder_.add({dtype}, Load{dense(run, within)});
  return builder_.add({dtype, lanes_.count}, Load{dense(run, within), lanes_.active});
}

Id Memory::load(Id buffer, const Expr& offset, Mask condition, Reuse reuse,
                std::span<const Expr> neighbours) {
  const DType dtype = builder_.type(buffer).dtype;
  const Pattern kind = pattern(offset);
  if (kind == Pattern::Broadcast) {
    if (condition && builder_.type(*condition).lanes > 1) {
      const Id needed = builder_.intersect(condition, lanes_.active).value();
      condition = builder_.combine_lanes(graph::Op::Or, needed);
    }
    return emit({dtype}, {dense(buffer, offset), condition}, reuse);
  }
  const Mask mask = builder_.intersect(condition, lanes_.active);
  if (kind == Pattern::Reversed || kind == Pattern::Strided) {
    return load_shuffled(buffer, offset, neighbours, mask, reuse);
  }
  if (kind == Pattern::Gathered && !mask) {
    if (const std::optional<Id> value = load_nearby(buffer, offset, reuse)) return *value;
  }
  const Address address =
      kind == Pattern::Dense ? dense(buffer, offset, lanes_.count) : scattered(buffer, offset);
  note_width(address, offset);
  return emit({dtype, lanes_.count}, {address, mask}, reuse);
}

// Loads the span from the group's lowest element to its highest, and not one element beyond: the
// last vector overlaps the one before it instead.
//
//   stride 3, 4 lanes      a . . b . . c . . d
//                          [-----] [-----]
//                                      [-----]
//
// A GPU takes the span as one vector. With gaps in it, it would load more than a gather does.
Id Memory::load_shuffled(Id buffer, const Expr& offset, std::span<const Expr> neighbours, Mask mask,
                         Reuse reuse) {
  const DType dtype = builder_.type(buffer).dtype;
  const int lanes = lanes_.count;
  const auto step = static_cast<int>(stride(offset));
  const int period = std::abs(step);
  const Group group = group_around(offset, neighbours, period);
  const int width = group.below + group.above + 1;
  const int span = period * (lanes - 1) + width;
  const bool has_any_length = context_.target.vector_registers == 0;
  if (has_any_length && width < period)
    return emit({dtype, lanes}, {scattered(buffer, offset), mask}, reuse);
  const int length = has_any_length ? span : lanes;
  const auto slot_of = [&](int lane) { return step > 0 ? lane : lanes - 1 - lane; };
  const auto start_of = [&](int vector) { return std::min(vector * length, span - length); };
  const Expr lowest = offset - group.below - period * slot_of(0);

  std::vector<Id> vectors;
  for (int vector = 0; vector * length < span; ++vector) {
    std::vector<int> owners;
    for (int element = start_of(vector); element < start_of(vector) + length; ++element) {
      owners.push_back(element % period < width ? slot_of(element / period) : lanes);
    }
    const Address address = dense(buffer, lowest + start_of(vector), length);
    note_width(address, offset);
    vectors.push_back(emit({dtype, length}, {address, spread(mask, std::move(owners))}, reuse));
  }
  std::vector<int> picks;
  for (int lane = 0; lane < lanes; ++lane) {
    const int element = slot_of(lane) * period + group.below;
    const int vector = element / length;
    picks.push_back(vector * length + element - start_of(vector));
  }
  return builder_.shuffle(std::move(vectors), std::move(picks));
}

// For an offset such as `i / 4`, whose lanes all lie within one short vector.
std::optional<Id> Memory::load_nearby(Id buffer, const Expr& offset, Reuse reuse) {
  if (context_.target.vector_registers == 0 || !lanes_.first.is_constant()) return std::nullopt;
  const int lanes = lanes_.count;
  const Expr first = lanes_.in_first(offset);
  std::vector<int> picks;
  for (int lane = 0; lane < lanes; ++lane) {
    const Expr own = sym::Substitution(lanes_.variable.value(), lanes_.first + lane)(offset);
    const int64_t distance = (own - first).as_constant().value_or(-1);
    if (distance < 0 || distance >= lanes) return std::nullopt;
    picks.push_back(static_cast<int>(distance));
  }
  const Type span{builder_.type(buffer).dtype, std::ranges::max(picks) + 1};
  if (!std::has_single_bit(static_cast<unsigned>(span.lanes))) return std::nullopt;
  const Id loaded = emit(span, {dense(buffer, first)}, reuse);
  return span.lanes == 1 ? loaded : builder_.shuffle({loaded}, std::move(picks));
}

void Memory::prefetch(Id buffer, const Expr& offset) {
  if (lanes_.count == 1 || pattern(offset) == Pattern::Gathered) return;
  const int64_t line = kCacheLineBytes / size_of(builder_.type(buffer).dtype);
  const int64_t span = stride(offset) * lanes_.count;
  for (int64_t done = 0; done < std::abs(span); done += line) {
    builder_.append({}, Prefetch{dense(buffer, offset + (span < 0 ? -done : done))});
  }
}

void Memory::note_width(const Address& address, const Expr& offset) {
  context_.census.note_width(context_.buffer_at(address.buffer), offset, address.width);
}

Mask Memory::store_mask(Mask active) {
  return builder_.intersect(lanes_.guarded(builder_, lanes_.is_writer), active);
}

Id Memory::store_vector(Address address, Id vector, Mask active) {
  if (lanes_.forwards) builder_.remember(Load{address}, vector);
  if (context_.holds_in_registers(address.buffer)) return vector;
  return builder_.append(builder_.type(vector), Store{address, vector, store_mask(active)});
}

void Memory::combine(graph::Op combiner, Id buffer, const Expr& offset, Id value) {
  const Id vector = builder_.splat(value, lanes_.count);
  const Address address = lanes_.count == 1 ? dense(buffer, offset) : scattered(buffer, offset);
  builder_.append(builder_.type(vector),
                  Combine{combiner, address, vector, store_mask(lanes_.active)});
}

void Memory::store_interleaved(Id buffer, std::span<const Write> group,
                               std::vector<Written>& written) {
  const int lanes = lanes_.count;
  const auto period = static_cast<int>(group.size());
  const int length = context_.target.vector_registers == 0 ? period * lanes : lanes;
  std::vector<Id> sources;
  for (const Write& write : group) sources.push_back(builder_.splat(write.value, lanes));
  for (int start = 0; start < period * lanes; start += length) {
    std::vector<int> picks;
    std::vector<int> owners;
    for (int element = start; element < start + length; ++element) {
      picks.push_back(element % period * lanes + element / period);
      owners.push_back(element / period);
    }
    const Expr offset = group[0].offset + start;
    const Address address = dense(buffer, offset, length);
    for (const Write& write : group) note_width(address, write.offset);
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
    const Address address = dense(buffer, offset, lanes);
    note_width(address, group[lane].offset);
    const Mask active = spread(lanes_.active, std::vector(lanes, lane));
    written.push_back({store_vector(address, vectors[lane], active), offset, Pattern::Transposed});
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
        is_dense ? dense(buffer, first.offset, lanes_.count) : scattered(buffer, first.offset);
    note_width(address, first.offset);
    const Id vector = builder_.splat(first.value, lanes_.count);
    written.push_back({store_vector(address, vector, lanes_.active), first.offset,
                       is_dense ? Pattern::Dense : Pattern::Gathered});
    left = left.subspan(1);
  }
  return written;
}

}  // namespace frit::kernel
