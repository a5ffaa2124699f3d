#include "kernel/cpu/vector_loop.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "kernel/cpu/micro_kernel.h"
#include "kernel/lower/body.h"
#include "symbolic/simplify.h"

namespace frit::kernel {
namespace {

using graph::Op;
using schedule::Pattern;
using sym::Expr;

/// A line that gets both streaming and plain stores stalls for about 100 ns. The two at the ends of
/// a run cost less than streaming gains only if it has this many elements.
constexpr int64_t kLongRun = 8192;

constexpr int kLeastStreamingAlignment = 16;

/// Asks for what lies `distance` beyond each cache line that `body` loads from `buffer`.
void prefetch_beyond_loads(Memory& memory, const Body& body, schedule::Buffer buffer, Id address,
                           const Expr& distance) {
  std::vector<Expr> asked;
  for (const schedule::Access& access : body.accesses) {
    const auto shares_line = [&](const Expr& other) {
      const std::optional<int64_t> gap = (access.offset - other).as_constant();
      return gap && *gap >= 0 && *gap * access.element_bytes < kCacheLineBytes;
    };
    if (access.buffer != buffer || std::ranges::any_of(asked, shares_line)) continue;
    asked.push_back(access.offset);
    memory.prefetch(address, access.offset + distance);
  }
}

/// The other pieces of a cat fetch their own inputs, and their own walks through a shared one.
bool is_for(const Body& body, const schedule::Prefetch& prefetch, const schedule::Stage& stage) {
  const auto keeps_pace = [&](const schedule::Prefetch& ahead) {
    return ahead.buffer == prefetch.buffer &&
           std::ranges::any_of(body.accesses, [&](const schedule::Access& access) {
             return access.buffer == ahead.buffer &&
                    !(stage.in_first_copy(ahead.offset) - access.offset).varies();
           });
  };
  return std::ranges::count(body.accesses, prefetch.buffer, &schedule::Access::buffer) != 0 &&
         (keeps_pace(prefetch) || std::ranges::none_of(stage.prefetches, keeps_pace));
}

/// Emits `body` once, with its prefetches.
Stores lower_cpu_body(Context& context, const Body& body, const Lanes& lanes,
                      const sym::Scope& scope) {
  const schedule::Stage& stage = context.schedule[body.stage];
  Memory memory(context, lanes, scope);
  for (const schedule::Prefetch& prefetch : stage.prefetches) {
    if (!prefetch.loop && !prefetch.follows_loads && is_for(body, prefetch, stage))
      memory.prefetch(context.address_of(prefetch.buffer), stage.in_first_copy(prefetch.offset));
  }
  Stores stores =
      (stage.multiplies() ? lower_micro_kernel : lower_body)(context, body, lanes, scope);
  // Only now are the indices known that a load may have looked up.
  for (const auto& [buffer, offset, loop, follows_loads] : stage.prefetches) {
    if (follows_loads)
      prefetch_beyond_loads(memory, body, buffer, context.address_of(buffer),
                            stage.in_first_copy(offset));
  }
  return stores;
}

class VectorLoop {
 public:
  VectorLoop(CpuContext& context, int stage, int lanes, const sym::Scope& scope,
             Frequency frequency)
      : context_(context),
        builder_(context.builder),
        stage_(stage),
        lanes_(lanes),
        scope_(scope),
        frequency_(frequency),
        range_(scope.loops().back()),
        length_(range_.end - range_.begin),
        body_(context.schedule, stage, scope),
        can_mask_(std::ranges::all_of(body_.accesses, [&](const schedule::Access& access) {
          return context.target.masks(access.element_bytes) || !access.offset.contains(variable());
        })) {}

  void emit() {
    const Expr head = head_length();
    if (head == 0 && length_.is_constant()) {
      emit_fixed(length_.constant_term());
      return;
    }
    const Expr start = range_.begin + head;
    const bool is_whole = head == 0 && sym::is_multiple(length_, lanes_);
    const Expr stop =
        is_whole ? range_.end : start + sym::floor_div(range_.end - start, lanes_) * lanes_;
    emit_loop(start, stop, lanes_, frequency_.iterations, !is_whole);
    if (is_whole) return;
    if (head != 0) {
      emit_both_edges(start, stop);
    } else if (can_mask_) {
      emit_edge(value(stop), value(range_.end));
    } else {
      emit_loop(stop, range_.end, 1, 0);
    }
  }

 private:
  sym::Symbol variable() const { return range_.variable; }
  Id value(const Expr& expr) { return context_.indices.scalar(expr, scope_); }
  bool may_be_long() const { return !length_.is_constant() || length_.constant_term() >= kLongRun; }

  /// The iterations to make first, so that the whole vectors of a streamed output are aligned.
  Expr head_length() const {
    if (!can_mask_ || !may_be_long()) return 0;
    for (size_t k = 0; k < body_.results.size(); ++k) {
      if (!body_.results[k].layout.may_stream ||
          schedule::pattern_along(body_.offsets[k], variable()) != Pattern::Dense) {
        continue;
      }
      const Expr first = Lanes{variable(), range_.begin}.in_first(body_.offsets[k]);
      return sym::is_multiple(first, lanes_) ? 0 : sym::mod(-first, lanes_);
    }
    return 0;
  }

  /// A known remainder gets the narrowest vector that will do, and a mask only if it needs one.
  void emit_fixed(int64_t length) {
    const auto rest = static_cast<unsigned>(length % lanes_);
    const Expr stop = range_.end - rest;
    emit_loop(range_.begin, stop, lanes_, static_cast<double>(length - rest));
    if (rest == 0) return;
    if (can_mask_ && !std::has_single_bit(rest)) {
      const auto count = static_cast<int>(std::bit_ceil(rest));
      emit_body({variable(), stop, count, first_lanes(builder_.integer(rest), count)}, stop, rest);
      return;
    }
    const auto count = static_cast<int>(std::bit_floor(rest));
    emit_loop(stop, stop + count, count, count);
    emit_loop(stop + count, range_.end, 1, rest - count);
  }

  void emit_loop(const Expr& begin, const Expr& end, int count, double iterations,
                 bool has_edges = false) {
    if (begin == end) return;
    if (end - begin == count) {
      emit_body({variable(), begin, count}, begin, iterations, has_edges);
      return;
    }
    const Id first = value(begin);
    builder_.loop(first, value(end), count, [&](Id counter) {
      context_.indices.bind(variable(), counter);
      emit_body({variable(), variable(), count}, begin, iterations, has_edges);
    });
  }

  /// The head and the tail share one copy of the masked body.
  void emit_both_edges(const Expr& start, const Expr& stop) {
    const Id zero = builder_.integer(0);
    builder_.loop(zero, builder_.integer(2), 1, [&](Id edge) {
      const Id is_head = builder_.apply(Op::Eq, DType::Bool, {edge, zero});
      const auto choose = [&](const Expr& in_head, const Expr& in_tail) {
        return builder_.apply(Op::Where, DType::Int64, {is_head, value(in_head), value(in_tail)});
      };
      const Id begin = choose(range_.begin, sym::max(start, stop));
      emit_edge(begin, choose(sym::min(start, range_.end), range_.end));
    });
  }

  /// Fewer iterations than a vector has lanes; perhaps none.
  void emit_edge(Id begin, Id end) {
    builder_.branch(builder_.apply(Op::Lt, DType::Bool, {begin, end}), [&] {
      context_.indices.bind(variable(), begin);
      const Id active = first_lanes(builder_.apply(Op::Sub, end, begin), lanes_);
      emit_body({variable(), variable(), lanes_, active}, variable(), 0);
    });
  }

  Id first_lanes(Id count, int lanes) {
    const Id numbers = builder_.add({DType::Int32, lanes}, LaneIndex{});
    return builder_.apply(Op::Lt, DType::Bool, {numbers, builder_.cast(count, DType::Int32)});
  }

  /// `start` is the first lane of the first vector that this copy of the body runs.
  void emit_body(const Lanes& lanes, const Expr& start, double iterations, bool has_edges = false) {
    context_.census.count(stage_, body_.accesses, variable(), lanes.count,
                          frequency_.entries * iterations);
    const Id condition = streaming_condition(has_edges);
    for (const auto& [buffer, stores] : lower_cpu_body(context_, body_, lanes, scope_)) {
      const bool may_stream = std::ranges::any_of(body_.results, [&](const schedule::Result& r) {
        return r.layout.may_stream && r.layout.buffer == buffer;
      });
      for (const Written& written : stores) {
        const int alignment = alignment_of(written, lanes, start);
        if (may_stream && alignment >= kLeastStreamingAlignment) {
          const bool is_long = lanes.count == lanes_ && may_be_long();
          context_.streamable.push_back({written.store, buffer, alignment, is_long, condition});
        } else {
          context_.ragged.insert(buffer);
        }
      }
    }
  }

  Id streaming_condition(bool has_edges) {
    const Id is_asked = builder_.add({DType::Bool}, Parameter{context_.kernel.streaming_slot()});
    if (!has_edges) return is_asked;
    const Expr excess = length_ - kLongRun;
    return builder_.apply(Op::And, is_asked, context_.indices.test(excess, {}, scope_));
  }

  /// In bytes; 0 unless the store is of a whole vector.
  int alignment_of(const Written& written, const Lanes& lanes, const Expr& start) const {
    if (lanes.active || written.pattern == Pattern::Gathered) return 0;
    const Expr first = Lanes{variable(), start}.in_first(written.offset);
    int elements = lanes.count;
    while (!sym::is_multiple(first, elements)) elements /= 2;
    return std::min(elements * size_of(builder_.type(written.store).dtype), kCacheLineBytes);
  }

  CpuContext& context_;
  Builder& builder_;
  int stage_;
  int lanes_;
  const sym::Scope& scope_;
  Frequency frequency_;
  sym::LoopRange range_;
  Expr length_;
  Body body_;
  /// Otherwise LLVM would write a branch for each lane, and a scalar loop is better.
  bool can_mask_;
};

}  // namespace

void mark_streaming_stores(CpuContext& context) {
  for (const StreamingStore& candidate : context.streamable) {
    if (!candidate.is_in_long_run && context.ragged.contains(candidate.buffer)) continue;
    auto& store = std::get<Store>(context.kernel.instructions[candidate.store].operation);
    store.streams_if = candidate.condition;
    store.alignment = candidate.alignment;
  }
}

void lower_vector_loop(CpuContext& context, int stage, int lanes, const sym::Scope& scope,
                       Frequency frequency) {
  VectorLoop(context, stage, lanes, scope, frequency).emit();
}

void lower_scalar_body(Context& context, int stage, const sym::Scope& scope, double entries) {
  const Body body(context.schedule, stage, scope);
  context.census.count(stage, body.accesses, std::nullopt, 1, entries);
  lower_cpu_body(context, body, {}, scope);
}

}  // namespace frit::kernel
