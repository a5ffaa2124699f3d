#include "kernel/gpu/team.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "schedule/ir/segment.h"

namespace frit::kernel {
namespace {

using graph::Op;
using sym::Expr;

int lanes_in_access(Type type) {
  return std::min(type.lanes, kWidestAccessBytes / size_of(type.dtype));
}

}  // namespace

ScratchLayout lay_out_scratch(const std::map<ScratchName, sym::Expr>& sizes, int64_t shared_bytes,
                              const schedule::Schedule& schedule) {
  sym::Assumptions& assumptions = schedule.assumptions();
  std::set<int> tiles;
  for (const schedule::Stage& stage : schedule.stages()) {
    if (stage.multiplies()) tiles.insert(stage.results.front().layout.buffer.position);
  }
  std::vector<std::pair<ScratchName, sym::Expr>> by_size(sizes.begin(), sizes.end());
  std::ranges::stable_sort(by_size, {}, [&](const auto& entry) {
    return std::pair(!tiles.contains(entry.first.buffer), assumptions.example(entry.second));
  });
  ScratchLayout layout;
  for (const auto& [name, bytes] : by_size) {
    const bool fits = assumptions.decide(shared_bytes - layout.shared_bytes - bytes);
    sym::Expr& used = fits ? layout.shared_bytes : layout.global_bytes;
    layout.places[name] = {fits, used};
    used = used + bytes;
  }
  return layout;
}

Id Team::position(Threads threads) {
  if (threads.count == 1) return builder_.integer(0);
  Id number = seat_.thread;
  if (threads.stride > 1) {
    const int shift = std::countr_zero(static_cast<unsigned>(threads.stride));
    number = builder_.apply(Op::ShiftRight, number, builder_.integer(shift));
  }
  if (threads.stride * threads.count == size_) return number;
  return builder_.apply(Op::And, number, builder_.integer(threads.count - 1));
}

Mask Team::is_first(Threads threads) {
  if (threads.count == 1) return std::nullopt;
  return builder_.apply(Op::Eq, DType::Bool, {position(threads), builder_.integer(0)});
}

Id Team::open(ScratchName name, DType dtype, const Expr& bytes, std::optional<Swizzle> swizzle) {
  const bool has_place = layout_.places.contains(name);
  Scratch scratch{.offset = builder_.integer(0), .is_shared = true, .swizzle = swizzle};
  if (has_place) {
    const ScratchLayout::Place& place = layout_.places.at(name);
    scratch.is_shared = place.is_shared;
    scratch.offset =
        place.is_shared
            ? builder_.index(Op::Add, seat_.shared_start, indices_.scalar(place.offset, scope_))
            : builder_.index(Op::Add, seat_.global_start, indices_.wide(place.offset));
  }
  const Id buffer = builder_.append({dtype}, scratch);
  opened_[buffer] = {name, bytes};
  if (!has_place) in_registers_.insert(buffer);
  return buffer;
}

std::map<ScratchName, Expr> Team::sizes_read() const {
  std::map<ScratchName, Expr> sizes;
  for (const Instruction& instruction : builder_.kernel().instructions) {
    const auto* load = std::get_if<Load>(&instruction.operation);
    if (load == nullptr || !opened_.contains(load->address.buffer)) continue;
    const auto& [name, bytes] = opened_.at(load->address.buffer);
    Expr& most = sizes.try_emplace(name, bytes).first->second;
    most = sym::max(most, bytes);
  }
  return sizes;
}

void Team::await_readers(std::span<const Id> buffers) {
  const auto is_reused = [&](Id buffer) {
    return std::ranges::any_of(opened_, [&](const auto& other) {
      return other.first != buffer && other.second.first == opened_.at(buffer).first;
    });
  };
  if (is_in_loop_ || std::ranges::any_of(buffers, is_reused)) await_writers(buffers);
}

void Team::await_writers(std::span<const Id> buffers) {
  const auto is_in_memory = [&](Id buffer) { return !holds_in_registers(buffer); };
  if (size_ > 1 && std::ranges::any_of(buffers, is_in_memory)) builder_.append({}, Barrier{size_});
}

void Team::repeating(const std::function<void()>& emit) {
  const bool was_in_loop = std::exchange(is_in_loop_, true);
  emit();
  is_in_loop_ = was_in_loop;
}

Id Team::butterfly(Partial partial, Threads threads) {
  Id value = partial.value;
  for (int distance = threads.stride * threads.count / 2; distance >= threads.stride;
       distance /= 2) {
    const Exchange exchange{value, Exchange::Partner::Xor, distance, std::min(size_, kWarpThreads)};
    value =
        builder_.apply(partial.combiner, value, builder_.append(builder_.type(value), exchange));
  }
  return value;
}

Address Team::elements(Id buffer, Id slot, int lanes) {
  return {.buffer = buffer, .offset = builder_.times_constant(slot, lanes), .width = lanes};
}

std::vector<Id> Team::combine(std::vector<Partial> partials, Threads threads, int buffer) {
  const Threads in_warp{threads.stride,
                        std::clamp(kWarpThreads / threads.stride, 1, threads.count)};
  const Threads warps{in_warp.stride * in_warp.count, threads.count / in_warp.count};
  std::vector<Id> totals;
  for (const Partial& partial : partials) totals.push_back(butterfly(partial, in_warp));
  if (warps.count == 1) return totals;

  // A vector wider than one access goes in parts, so that neighbouring threads use different banks.
  std::vector<Partial> parts;
  for (size_t k = 0; k < totals.size(); ++k) {
    const Type type = builder_.type(totals[k]);
    std::vector<int> picks(lanes_in_access(type));
    for (int first = 0; first < type.lanes; first += lanes_in_access(type)) {
      std::iota(picks.begin(), picks.end(), first);
      parts.push_back({partials[k].combiner, builder_.shuffle({totals[k]}, picks)});
    }
  }
  const std::vector<Id> combined = combine_warps(parts, in_warp, warps, buffer);
  for (auto next = combined.begin(); Id& total : totals) {
    const Type type = builder_.type(total);
    const auto first = std::exchange(next, next + type.lanes / lanes_in_access(type));
    total = builder_.shuffle({first, next}, schedule::natural_order(type.lanes));
  }
  return totals;
}

// Each thread leaves its value in its own slot, and fetches those of the same lane in other warps,
// with no bank conflict. Lanes that hold the same value divide the warps among them, and then
// combine again.
std::vector<Id> Team::combine_warps(std::span<const Partial> partials, Threads in_warp,
                                    Threads warps, int buffer) {
  std::vector<Id> buffers;
  for (const Partial& partial : partials) {
    const Type type = builder_.type(partial.value);
    const ScratchName name{buffer, static_cast<int>(buffers.size()) + 1};
    buffers.push_back(open(name, type.dtype, size_ * type.lanes * size_of(type.dtype)));
  }
  await_readers(buffers);
  for (size_t k = 0; k < partials.size(); ++k) {
    const Type type = builder_.type(partials[k].value);
    builder_.append(type, Store{elements(buffers[k], seat_.thread, type.lanes), partials[k].value});
  }
  await_writers(buffers);

  const Threads sharing{in_warp.stride, std::min(in_warp.count, warps.count)};
  const Id warps_away = builder_.index(Op::Sub, position(sharing), position(warps));
  const Id first =
      builder_.index(Op::Add, seat_.thread, builder_.times_constant(warps_away, warps.stride));
  std::vector<Id> totals;
  for (size_t k = 0; k < partials.size(); ++k) {
    Partial total = partials[k];
    const Type type = builder_.type(total.value);
    for (int64_t warp = 0; warp < warps.count; warp += sharing.count) {
      const Id slot = builder_.plus_constant(first, warp * warps.stride);
      const Id part = builder_.append(type, Load{elements(buffers[k], slot, type.lanes)});
      total.value = warp == 0 ? part : builder_.apply(total.combiner, total.value, part);
    }
    totals.push_back(butterfly(total, sharing));
  }
  return totals;
}

Scanned Team::scan(Partial partial, int count, int buffer) {
  const Type type = builder_.type(partial.value);
  const auto combine_if = [&](Id condition, Id earlier, Id later, Id otherwise) {
    const Id both = builder_.apply(partial.combiner, earlier, later);
    return builder_.apply(Op::Where, type.dtype, {condition, both, otherwise});
  };
  const auto reaches = [&](Threads threads, int least) {
    return builder_.apply(Op::Le, DType::Bool, {builder_.integer(least), position(threads)});
  };

  const Threads in_warp{1, std::min(count, kWarpThreads)};
  Id prefix = partial.value;
  for (int distance = 1; distance < in_warp.count; distance *= 2) {
    const Id below =
        builder_.append(type, Exchange{prefix, Exchange::Partner::Below, distance, in_warp.count});
    prefix = combine_if(reaches(in_warp, distance), below, prefix, prefix);
  }
  if (count <= kWarpThreads) {
    return {prefix,
            builder_.append(type, Exchange{prefix, Exchange::Partner::Fixed, count - 1, count})};
  }

  const Threads warps{kWarpThreads, count / kWarpThreads};
  const Id slots = open({buffer, 1}, type.dtype, size_ * size_of(type.dtype));
  await_readers(std::span(&slots, 1));
  builder_.append(type, Store{elements(slots, seat_.thread, 1), prefix});
  await_writers(std::span(&slots, 1));
  const Id first = builder_.index(Op::Sub, seat_.thread, position({1, count}));
  Id total = builder_.identity(partial.combiner, type);
  Id before = total;
  for (int warp = 0; warp < warps.count; ++warp) {
    const Id last = builder_.plus_constant(first, (warp + 1) * kWarpThreads - 1);
    const Id part = builder_.append(type, Load{elements(slots, last, 1)});
    if (warp + 1 < warps.count) before = combine_if(reaches(warps, warp + 1), total, part, before);
    total = builder_.apply(partial.combiner, total, part);
  }
  return {builder_.apply(partial.combiner, before, prefix), total};
}

}  // namespace frit::kernel
