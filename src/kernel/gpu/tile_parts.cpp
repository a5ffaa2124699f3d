#include "kernel/gpu/tile_parts.h"

#include <map>
#include <numeric>
#include <utility>

#include "schedule/gpu/teams.h"

namespace frit::kernel {
namespace {

using graph::Op;
using schedule::kMatrixEdge;

/// A tensor core's result has 16 rows and this many columns. Its operands come in squares of it.
constexpr int kHalfEdge = kMatrixEdge / 2;

/// What the tensor-core and the plain micro-kernel share.
class PartInRegisters : public TilePart {
 protected:
  PartInRegisters(GpuContext& context, int stage)
      : builder_(context.builder),
        team_(*context.team),
        axes_(context.schedule[stage].axes),
        staging_(context.schedule[stage].contract().staging.value()),
        skips_zeros_(context.schedule[stage].contract().skips_zeros) {}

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
  /// By the row and the column at which each starts in this part.
  std::map<std::pair<int64_t, int64_t>, Id> accumulators_;
};

/// A warp's rectangle of the tile, on tensor cores.
class WarpPart final : public PartInRegisters {
 public:
  WarpPart(GpuContext& context, int stage) : PartInRegisters(context, stage) {
    const Threads across{kWarpThreads, axes_[1].threads / kWarpThreads};
    const Threads down{axes_[1].threads, axes_[0].threads};
    edges_ = {staging_.m / down.count, staging_.n / across.count};
    corner_ = {plus(builder_.integer(0), down, edges_[0]),
               plus(builder_.integer(0), across, edges_[1])};
    first_row_ = plus(corner_[0], {4, kHalfEdge}, 1);
    first_pair_ = plus(team_.position({1, 4}), across, edges_[1] / 2);
    for (int64_t row = 0; row < edges_[0]; row += kMatrixEdge) {
      for (int64_t column = 0; column < edges_[1]; column += kHalfEdge) {
        accumulators_[{row, column}] = new_accumulator({DType::Float32, 4});
      }
    }
  }

  void multiply(Rings& rings, Id step) override {
    if (!skips_zeros_) {
      multiply_matrices(rings, step);
      return;
    }
    const Id is_finite = is_second_operand_finite(rings[1], step);
    builder_.branch(is_finite, [&] { multiply_matrices(rings, step); });
    builder_.branch(builder_.apply(Op::Not, DType::Bool, {is_finite}),
                    [&] { multiply_one_by_one(rings, step); });
  }

  /// Four neighbouring threads have a row between them, two columns each, and the row 8 below it.
  std::vector<Strip> strips() override {
    std::vector<Strip> strips;
    for (const auto& [place, variable] : accumulators_) {
      const Id sums = builder_.read(variable);
      for (const int half : {0, 1}) {
        strips.push_back({plus(first_row_, place.first + int64_t{half} * kHalfEdge),
                          plus(first_pair_, place.second / 2),
                          builder_.shuffle({sums}, {2 * half, 2 * half + 1})});
      }
    }
    return strips;
  }

 private:
  void multiply_matrices(Rings& rings, Id step) {
    for (int64_t k = 0; k < staging_.k; k += kMatrixEdge) {
      const std::vector<Id> rows = load_squares(rings[0], 0, step, k);
      std::vector<Id> columns;
      for (const Id square : load_squares(rings[1], 1, step, k)) {
        for (const int half : {0, 1})
          columns.push_back(builder_.shuffle({square}, {half, half + 2}));
      }
      for (const auto& [place, sums] : accumulators_) {
        builder_.append({}, MultiplyMatrices{staging_.dtype, rows[place.first / kMatrixEdge],
                                             columns[place.second / kHalfEdge], sums});
      }
    }
  }

  /// The same in the whole warp. Only an exponent of all ones carries into the sign bit when 1 is
  /// added to it.
  Id is_second_operand_finite(OperandRing& ring, Id step) {
    const auto in_both_halves = [&](uint32_t bits) {
      return builder_.constant({DType::Int32}, int64_t{static_cast<int32_t>(bits * 0x10001U)});
    };
    const uint32_t sign = 0x8000;
    const uint32_t unit = staging_.dtype == DType::BFloat16 ? 0x80 : 0x400;
    Id carries = in_both_halves(0);
    for (int64_t k = 0; k < staging_.k; k += kMatrixEdge) {
      for (const Id square : load_squares(ring, 1, step, k)) {
        const Id exponents = builder_.apply(Op::And, square, in_both_halves(sign - unit));
        carries = builder_.apply(Op::Or, carries,
                                 builder_.apply(Op::Add, exponents, in_both_halves(unit)));
      }
    }
    carries =
        team_.combine({{Op::Or, builder_.combine_lanes(Op::Or, carries)}}, {1, kWarpThreads}, 0)
            .front();
    carries = builder_.append({DType::Int32},
                              Exchange{carries, Exchange::Partner::Fixed, 0, kWarpThreads});
    return builder_.apply(
        Op::Eq, DType::Bool,
        {builder_.apply(Op::And, carries, in_both_halves(sign)), in_both_halves(0)});
  }

  /// Tensor cores cannot skip zeros.
  void multiply_one_by_one(Rings& rings, Id step) {
    builder_.loop(builder_.integer(0), builder_.integer(staging_.k), 1, [&](Id k) {
      const auto load = [&](int operand, Id line) {
        Address address = rings[operand].at(step, line, k);
        address.width = 1;
        return builder_.cast(builder_.append({staging_.dtype}, Load{address}), DType::Float32);
      };
      for (const auto& [place, sums] : accumulators_) {
        const Id row = plus(first_row_, place.first);
        const Id column = plus(builder_.times_constant(first_pair_, 2), place.second);
        const Id a = builder_.shuffle({load(0, row), load(0, plus(row, kHalfEdge))}, {0, 0, 1, 1});
        const Id b = builder_.shuffle({load(1, column), load(1, plus(column, 1))}, {0, 1, 0, 1});
        builder_.assign(sums, builder_.multiply_add(a, b, builder_.read(sums), true));
      }
    });
  }

  /// 16 lines by 16 values of k each. Eight threads point to the rows of each quarter: first the
  /// two halves of the lines, and then the same for the second half of k.
  std::vector<Id> load_squares(OperandRing& ring, int operand, Id step, int64_t first_k) {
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
  Id first_row_ = 0;
  Id first_pair_ = 0;
};

/// A thread's squares of the tile, each one vector long and wide. Those of neighbouring threads are
/// neighbours, so that their loads from shared memory are.
class ThreadPart final : public PartInRegisters {
 public:
  ThreadPart(GpuContext& context, int stage)
      : PartInRegisters(context, stage),
        vector_{staging_.dtype, kWidestAccessBytes / size_of(staging_.dtype)},
        threads_{{{axes_[1].threads, axes_[0].threads}, {1, axes_[1].threads}}} {
    for (const int64_t row : starts(0)) {
      for (int line = 0; line < vector_.lanes; ++line) {
        for (const int64_t column : starts(1))
          accumulators_[{row + line, column}] = new_accumulator(vector_);
      }
    }
  }

  void multiply(Rings& rings, Id step) override {
    builder_.loop(builder_.integer(0), builder_.integer(staging_.k), vector_.lanes, [&](Id k) {
      const auto rows = load_squares(rings[0], 0, step, k);
      const auto columns = load_squares(rings[1], 1, step, k);
      for (const auto& [place, variable] : accumulators_) {
        const auto line = static_cast<int>(place.first % vector_.lanes);
        Id sums = builder_.read(variable);
        for (int i = 0; i < vector_.lanes; ++i) {
          const Id scale = builder_.splat(pick(rings[0], rows.at(place.first - line), i, line, 1),
                                          vector_.lanes);
          const Id factor = pick(rings[1], columns.at(place.second), i, 0, vector_.lanes);
          sums = builder_.multiply_add(scale, factor, sums, skips_zeros_);
        }
        builder_.assign(variable, sums);
      }
    });
  }

  std::vector<Strip> strips() override {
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
  std::map<int64_t, std::vector<Id>> load_squares(OperandRing& ring, int operand, Id step, Id k) {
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
  Id pick(const OperandRing& ring, const std::vector<Id>& square, int k, int first, int count) {
    std::vector<int> picks(count);
    std::iota(picks.begin(), picks.end(), first);
    if (!ring.is_k_major()) return builder_.shuffle({square[k]}, std::move(picks));
    for (int& line : picks) line = line * vector_.lanes + k;
    return builder_.shuffle(square, std::move(picks));
  }

  Type vector_;
  std::array<Threads, 2> threads_;
};

}  // namespace

std::unique_ptr<TilePart> TilePart::start(GpuContext& context, int stage) {
  if (context.schedule[stage].axes.back().binding == schedule::Binding::Matrix)
    return std::make_unique<WarpPart>(context, stage);
  return std::make_unique<ThreadPart>(context, stage);
}

}  // namespace frit::kernel
