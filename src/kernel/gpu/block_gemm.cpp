#include "kernel/gpu/block_gemm.h"

#include <array>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

#include "kernel/gpu/operand_ring.h"
#include "schedule/gpu/gemm.h"
#include "schedule/gpu/teams.h"
#include "support/fail.h"

namespace frit::kernel {
namespace {

using graph::Op;
using schedule::GemmAxis;
using schedule::kMatrixEdge;

/// A tensor core's result has 16 rows and this many columns. Its operands come in squares of it.
constexpr int kHalfEdge = kMatrixEdge / 2;

/// Neighbouring elements of one row of the tile.
struct Strip {
  Id row = 0;
  /// Counted in strips.
  Id column = 0;
  Id sums = 0;
};

/// What the tensor-core and the plain micro-kernel share.
class TilePart {
 protected:
  TilePart(GpuContext& context, int stage, std::array<OperandRing, 2>& rings)
      : builder_(context.builder),
        team_(*context.team),
        axes_(context.schedule[stage].axes),
        staging_(context.schedule[stage].contract().staging.value()),
        skips_zeros_(context.schedule[stage].contract().skips_zeros),
        rings_(rings) {}

  Id plus(Id value, int64_t more) { return builder_.plus_constant(value, more); }
  Id plus(Id value, Threads threads, int64_t factor) {
    return builder_.index(
        Op::Add, value, builder_.index(Op::Mul, team_.position(threads), builder_.integer(factor)));
  }
  Id new_accumulator(Type type) { return builder_.variable(builder_.identity(Op::Add, type)); }

  Builder& builder_;
  Team& team_;
  const std::vector<schedule::Axis>& axes_;
  const schedule::Staging& staging_;
  bool skips_zeros_;
  std::array<OperandRing, 2>& rings_;
  /// By the row and the column at which each starts in this part.
  std::map<std::pair<int64_t, int64_t>, Id> accumulators_;
};

/// A warp's rectangle of the tile, on tensor cores.
class WarpPart : TilePart {
 public:
  WarpPart(GpuContext& context, int stage, std::array<OperandRing, 2>& rings)
      : TilePart(context, stage, rings) {
    const Threads across{kWarpThreads, axes_[1].threads / kWarpThreads};
    const Threads down{axes_[1].threads, axes_[0].threads};
    edges_ = {staging_.m / down.count, staging_.n / across.count};
    corner_ = {plus(builder_.integer(0), down, edges_[0]),
               plus(builder_.integer(0), across, edges_[1])};
    first_pair_ = plus(team_.position({1, 4}), across, edges_[1] / 2);
    for (int64_t row = 0; row < edges_[0]; row += kMatrixEdge) {
      for (int64_t column = 0; column < edges_[1]; column += kHalfEdge) {
        accumulators_[{row, column}] = new_accumulator({DType::Float32, 4});
      }
    }
  }

  void multiply(Id step) {
    for (int64_t k = 0; k < staging_.k; k += kMatrixEdge) {
      const std::vector<Id> rows = load_squares(0, step, k);
      std::vector<Id> columns;
      for (const Id square : load_squares(1, step, k)) {
        for (const int half : {0, 1})
          columns.push_back(builder_.shuffle({square}, {half, half + 2}));
      }
      for (const auto& [place, sums] : accumulators_) {
        builder_.append({}, MultiplyMatrices{staging_.dtype, rows[place.first / kMatrixEdge],
                                             columns[place.second / kHalfEdge], sums});
      }
    }
  }

  /// Four neighbouring threads have a row between them, two columns each, and the row 8 below it.
  std::vector<Strip> strips() {
    std::vector<Strip> strips;
    const Id first_row = plus(corner_[0], {4, kHalfEdge}, 1);
    for (const auto& [place, variable] : accumulators_) {
      const Id sums = builder_.read(variable);
      for (const int half : {0, 1}) {
        strips.push_back({plus(first_row, place.first + int64_t{half} * kHalfEdge),
                          plus(first_pair_, place.second / 2),
                          builder_.shuffle({sums}, {2 * half, 2 * half + 1})});
      }
    }
    return strips;
  }

 private:
  /// 16 lines by 16 values of k each. Eight threads point to the rows of each quarter: first the
  /// two halves of the lines, and then the same for the second half of k.
  std::vector<Id> load_squares(int operand, Id step, int64_t first_k) {
    OperandRing& ring = rings_[operand];
    const Threads in_quarter{1, kHalfEdge};
    Id line = plus(corner_[operand], {kHalfEdge, 2}, kHalfEdge);
    Id k = plus(builder_.integer(first_k), {2 * kHalfEdge, 2}, kHalfEdge);
    Id& row = ring.is_k_major() ? line : k;
    row = plus(row, in_quarter, 1);
    std::vector<Id> squares;
    for (int64_t done = 0; done < edges_[operand]; done += kMatrixEdge) {
      const LoadMatrices load{ring.at(step, plus(line, done), k), !ring.is_k_major()};
      squares.push_back(builder_.append({DType::Int32, 4}, load));
    }
    return squares;
  }

  std::array<int64_t, 2> edges_{};
  std::array<Id, 2> corner_{};
  Id first_pair_ = 0;
};

/// A thread's squares of the tile, each one vector long and wide. Those of neighbouring threads are
/// neighbours, so that their loads from shared memory are.
class ThreadPart : TilePart {
 public:
  ThreadPart(GpuContext& context, int stage, std::array<OperandRing, 2>& rings)
      : TilePart(context, stage, rings),
        vector_{staging_.dtype, kWidestAccessBytes / size_of(staging_.dtype)},
        threads_{{{axes_[1].threads, axes_[0].threads}, {1, axes_[1].threads}}} {
    for (const int64_t row : starts(0)) {
      for (int line = 0; line < vector_.lanes; ++line) {
        for (const int64_t column : starts(1))
          accumulators_[{row + line, column}] = new_accumulator(vector_);
      }
    }
  }

  void multiply(Id step) {
    builder_.loop(builder_.integer(0), builder_.integer(staging_.k), vector_.lanes, [&](Id k) {
      const auto rows = load_squares(0, step, k);
      const auto columns = load_squares(1, step, k);
      for (const auto& [place, variable] : accumulators_) {
        const auto line = static_cast<int>(place.first % vector_.lanes);
        Id sums = builder_.read(variable);
        for (int i = 0; i < vector_.lanes; ++i) {
          const Id scale =
              builder_.splat(pick(0, rows.at(place.first - line), i, line, 1), vector_.lanes);
          const Id factor = pick(1, columns.at(place.second), i, 0, vector_.lanes);
          sums = builder_.multiply_add(scale, factor, sums, skips_zeros_);
        }
        builder_.assign(variable, sums);
      }
    });
  }

  std::vector<Strip> strips() {
    std::vector<Strip> strips;
    for (const auto& [place, variable] : accumulators_) {
      strips.push_back({first_line(0, place.first),
                        plus(team_.position(threads_[1]), place.second / vector_.lanes),
                        builder_.read(variable)});
    }
    return strips;
  }

 private:
  /// Where the squares of thread 0 start along M (operand 0) or N (operand 1).
  std::vector<int64_t> starts(int operand) const {
    std::vector<int64_t> lines;
    const int64_t edge = operand == 0 ? staging_.m : staging_.n;
    for (int64_t line = 0; line < edge; line += int64_t{threads_[operand].count} * vector_.lanes)
      lines.push_back(line);
    return lines;
  }

  Id first_line(int operand, int64_t start) {
    return plus(plus(builder_.integer(0), threads_[operand], vector_.lanes), start);
  }

  /// By start: the rows of each square, as it lies in shared memory.
  std::map<int64_t, std::vector<Id>> load_squares(int operand, Id step, Id k) {
    OperandRing& ring = rings_[operand];
    std::map<int64_t, std::vector<Id>> squares;
    for (const int64_t start : starts(operand)) {
      for (int row = 0; row < vector_.lanes; ++row) {
        const Address address = ring.is_k_major()
                                    ? ring.at(step, first_line(operand, start + row), k)
                                    : ring.at(step, first_line(operand, start), plus(k, row));
        squares[start].push_back(builder_.append(vector_, Load{address}));
      }
    }
    return squares;
  }

  /// Element `k` of `count` lines of a square, from `first` on.
  Id pick(int operand, const std::vector<Id>& square, int k, int first, int count) {
    std::vector<int> picks(count);
    std::iota(picks.begin(), picks.end(), first);
    if (!rings_[operand].is_k_major()) return builder_.shuffle({square[k]}, std::move(picks));
    for (int& line : picks) line = line * vector_.lanes + k;
    return builder_.shuffle(square, std::move(picks));
  }

  Type vector_;
  std::array<Threads, 2> threads_;
};

// The main loop over K. One barrier in each step ensures both that this step's slot is full, and
// that the previous step's has been read, so that the fetch for a later step may overwrite it.
template <typename Part>
std::vector<Strip> multiply(GpuContext& context, int stage, std::array<OperandRing, 2>& rings,
                            const sym::Scope& scope) {
  Builder& builder = context.builder;
  const schedule::Staging& staging = context.schedule[stage].contract().staging.value();
  const int ahead = staging.slots - 1;
  const auto if_async = [&](const Operation& operation) {
    if (rings[0].is_async() || rings[1].is_async()) builder.append({}, operation);
  };
  const auto fetch = [&](Id step, const auto& meanwhile) {
    const std::array arrivals = {rings[0].fetch(step), rings[1].fetch(step)};
    if_async(CommitCopies{});
    meanwhile();
    for (const int operand : {0, 1}) rings[operand].finish(arrivals[operand]);
  };
  const auto await = [&](int pending) {
    if_async(AwaitCopies{pending});
    builder.append({}, Barrier{context.team->size()});
  };

  builder.loop(builder.integer(0), builder.integer(ahead), 1, [&](Id step) { fetch(step, [] {}); });
  Part part(context, stage, rings);
  const sym::Expr steps = sym::ceil_div(context.schedule[stage].axes.back().extent, staging.k);
  builder.loop(builder.integer(0), context.indices.scalar(steps, scope), 1, [&](Id step) {
    await(ahead - 1);
    fetch(builder.plus_constant(step, ahead), [&] { part.multiply(step); });
  });
  await(0);
  return part.strips();
}

}  // namespace

void lower_block_gemm(GpuContext& context, int stage, const sym::Scope& scope) {
  const schedule::Schedule& schedule = context.schedule;
  const std::vector<schedule::Axis>& axes = schedule[stage].axes;
  const Body body(schedule, stage, schedule.scope_of_body(stage, scope));
  const schedule::Result& result = body.results.front();
  const Id tile = context.team->open({result.layout.buffer.position}, result.layout.dtype,
                                     staging_bytes(schedule, stage));
  context.place_scratch(result.layout.buffer, tile);

  ensure(context.kernel.as<Scratch>(tile)->is_shared, "the tile of a product is in shared memory");
  const OperandRing first(context, body, GemmAxis::M, scope, tile, 0);
  std::array rings = {first, OperandRing(context, body, GemmAxis::N, scope, tile, first.bytes())};
  const std::vector<Strip> strips = axes.back().binding == schedule::Binding::Matrix
                                        ? multiply<WarpPart>(context, stage, rings, scope)
                                        : multiply<ThreadPart>(context, stage, rings, scope);

  // The tile has room for every strip, even where the product ends inside it.
  const sym::Symbol column{sym::Symbol::Role::Loop, schedule.variable_count()};
  const sym::Scope inside =
      schedule.scope_of_body(stage, scope.with_loop({column, 0, axes[1].extent}));
  for (const Strip& strip : strips) {
    context.indices.bind(axes[0].variable, strip.row);
    context.indices.bind(column, strip.column);
    const int count = context.builder.type(strip.sums).lanes;
    const Lanes lanes{axes[1].variable, column * sym::Expr(count), count};
    Memory(context, lanes, inside).store(tile, {{body.offsets.front(), strip.sums}});
  }
  context.census.count(stage, std::span(body.accesses).last(1), axes[1].variable,
                       context.builder.type(strips.front().sums).lanes, 1);
  context.team->await_writers(std::span(&tile, 1));
}

}  // namespace frit::kernel
