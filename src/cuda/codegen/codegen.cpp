#include "cuda/codegen/codegen.h"

#include <algorithm>
#include <map>
#include <utility>

#include "cuda/codegen/accesses.h"
#include "cuda/codegen/placement.h"
#include "cuda/codegen/signature.h"
#include "cuda/codegen/values.h"
#include "cuda/instructions/convert.h"
#include "cuda/instructions/cooperation.h"
#include "cuda/instructions/elementwise.h"
#include "cuda/instructions/failures.h"
#include "cuda/instructions/memory.h"
#include "cuda/instructions/prelude.h"
#include "kernel/checks/validate.h"
#include "kernel/ir/queries.h"
#include "support/fail.h"
#include "support/transformed.h"

namespace frit::cuda {
namespace {

using Form = Placement::Form;
using kernel::Id;

/// An innermost loop is unrolled until a thread has this many bytes in flight, within these limits.
constexpr int kBytesInFlight = 64;
constexpr int kLeastUnrollFactor = 4;
constexpr int kMostUnrollFactor = 16;
constexpr int kMostUnrolledInstructions = 512;

/// Writes the function of one nest.
class FunctionWriter {
 public:
  FunctionWriter(const kernel::Kernel& kernel, size_t nest, Prelude& prelude)
      : kernel_(kernel),
        prelude_(prelude),
        placements_(kernel, kernel.nests[nest].body, prelude.is_ampere_or_later()),
        signature_(kernel, nest, placements_.live()),
        values_(kernel, placements_) {
    for (const Id id : placements_.live()) prelude.declare(dtype(id));
    for (const std::string& line : signature_.prologue(prelude)) values_.statement(line);
    name_index<kernel::BlockIndex>("block", "blockIdx.x",
                                   "(long long)blockIdx.y * gridDim.x + blockIdx.x");
    name_index<kernel::ThreadIndex>("thread", "threadIdx.x", "threadIdx.x");
    write_block(kernel.nests[nest].body);
  }

  const Entry& entry() const { return signature_.entry(); }
  std::string text() { return signature_.declaration() + values_.lines().text() + "}\n"; }

 private:
  void write_block(const kernel::Block& block) {
    for (const Id id : block) {
      const Placement& placement = placements_[id];
      if (placement.form == Form::Dead || placement.is_deferred) continue;
      // A loop or a branch may need vectors of several lengths.
      std::vector<Id> deferred = placement.deferred;
      std::ranges::stable_sort(deferred, {}, [&](Id vector) { return placements_.lanes(vector); });
      for (const Id vector : deferred) write_instruction(vector);
      write_instruction(id);
    }
  }

  void write_instruction(Id id) {
    values_.set_lanes(placements_.is_by_lane(id) ? placements_.lanes(id) : 1);
    if (write_access(id, kernel_, signature_, prelude_, values_)) {
      values_.end_lanes();
    } else {
      std::visit([&](const auto& op) { write(id, op); }, kernel_.instructions[id].operation);
    }
  }

  DType dtype(Id id) const { return values_.type(id).dtype; }

  /// Accesses, and the instructions that only a CPU has.
  static void write(Id /*id*/, const auto& /*op*/) { unreachable(); }

  void write(Id id, const kernel::Constant& op) {
    values_.set(id, write_constant(prelude_, op.value));
  }

  void write(Id id, const kernel::Parameter& op) {
    values_.set(id, signature_.read(prelude_, op.slot, dtype(id)));
  }

  void write(Id id, const kernel::BufferParameter& op) {
    values_.set(id, signature_.read(prelude_, op.slot, dtype(id)));
  }

  // These two have their names from the start.
  static void write(Id /*id*/, const kernel::ThreadIndex& /*op*/) {}
  static void write(Id /*id*/, const kernel::BlockIndex& /*op*/) {}

  template <typename Index>
  void name_index(std::string_view stem, std::string_view narrow, std::string_view wide) {
    std::map<DType, std::string> names;
    for (const Id id : placements_.live()) {
      if (!kernel::is_one_of<Index>(kernel_.instructions[id].operation)) continue;
      const auto [name, is_new] = names.try_emplace(dtype(id), stem);
      if (is_new) {
        if (names.size() > 1) name->second = values_.new_name(stem);
        values_.statement(strformat("const {} {} = {};", type_name(dtype(id)), name->second,
                                    dtype(id) == DType::Int64 ? wide : narrow));
      }
      values_.set(id, {name->second});
    }
  }

  void write(Id id, const kernel::LaneIndex& /*op*/) { values_.set_lane_numbers(id); }
  void write(Id id, const kernel::Splat& op) { values_.set_same(id, op.scalar); }

  void write(Id id, const kernel::Apply& op) {
    if (values_.type(id).lanes > 1 && !placements_.is_by_lane(id)) {
      const Expression floats = values_.array(op.operands[0]);
      const Expression halves = values_.declare_array(id);
      const std::string round = define_pair_rounding(prelude_, dtype(id), values_.type(id).lanes);
      values_.statement(strformat("{};", call(round, {halves, floats})));
      return;
    }
    std::vector<Operand> operands;
    for (const Id operand : op.operands) {
      operands.push_back({values_.lane(operand), dtype(operand),
                          kernel::constant_of(kernel_, operand), is_partial_reduction(operand)});
    }
    values_.define(id, write_elementwise(prelude_, op.op, dtype(id), operands, op.is_index));
  }

  bool is_partial_reduction(Id id) const {
    const kernel::Operation& operation = kernel_.instructions[id].operation;
    const auto* exchange = std::get_if<kernel::Exchange>(&operation);
    return exchange != nullptr ? exchange->partner == kernel::Exchange::Partner::Xor
                               : kernel::is_one_of<kernel::CombineLanes>(operation);
  }

  void write(Id id, const kernel::MultiplyAdd& op) {
    ensure(dtype(op.a) == dtype(id), "only a CPU multiplies pairs");
    values_.define(id, call(dtype(id) == DType::Float32 ? "fmaf" : "fma",
                            {values_.lane(op.a), values_.lane(op.b), values_.lane(op.sum)}));
  }

  void write(Id id, const kernel::Quotient& op) {
    values_.define(id, write_quotient(prelude_, dtype(id), values_.lane(op.dividend),
                                      values_.lane(op.divisor)));
  }

  void write(Id id, const kernel::Shuffle& op) {
    const int lanes = values_.type(op.sources[0]).lanes;
    const std::vector<Expression> picked = transformed(op.picks, [&](int pick) {
      return values_.lane(op.sources[pick / lanes], {std::to_string(pick % lanes)});
    });
    if (picked.size() == 1) {
      values_.define(id, picked[0]);
    } else {
      values_.define_array(id, picked);
    }
  }

  void write(Id id, const kernel::CombineLanes& op) {
    std::vector<Expression> parts;
    for (int k = 0; k < values_.type(op.vector).lanes; ++k) {
      parts.push_back(values_.lane(op.vector, {std::to_string(k)}));
    }
    while (parts.size() > 1) {
      const size_t half = (parts.size() + 1) / 2;
      for (size_t k = 0; k + half < parts.size(); ++k) {
        parts[k] = write_combination(prelude_, op.combiner, dtype(id), parts[k], parts[k + half]);
      }
      parts.resize(half);
    }
    values_.define(id, parts[0]);
  }

  void write(Id id, const kernel::Exchange& op) {
    values_.define(id, write_exchange(prelude_, op, dtype(id), values_.lane(op.value)));
  }

  void write(Id /*id*/, const kernel::Barrier& op) {
    values_.statement(strformat("{};", write_barrier(prelude_, op)));
  }

  void write(Id /*id*/, const kernel::CommitCopies& /*op*/) {
    values_.statement(strformat("{}();", define_commit(prelude_)));
  }

  void write(Id /*id*/, const kernel::AwaitCopies& op) {
    values_.statement(strformat("{}();", define_await(prelude_, op.pending)));
  }

  void write(Id /*id*/, const kernel::MultiplyMatrices& op) {
    const std::vector arrays = {values_.array(op.sums), values_.array(op.a), values_.array(op.b)};
    values_.statement(strformat("{};", call(define_matrix_product(prelude_, op.dtype), arrays)));
  }

  void write(Id /*id*/, const kernel::FailIf& op) {
    Expression condition = values_.lane(op.condition);
    Expression index = op.index ? values_.lane(*op.index) : Expression{};
    if (values_.type(op.condition).lanes > 1) {
      // One branch serves all the lanes.
      const std::string failed = values_.new_name("failed");
      values_.declare(DType::Bool, failed + " = false");
      std::string note = strformat("{} = true;", failed);
      if (op.index) {
        const std::string culprit = values_.new_name("culprit");
        values_.declare(dtype(*op.index), culprit + " = 0");
        note = strformat("{{ {} {} = {}; }}", note, culprit, std::exchange(index, {culprit}));
      }
      values_.statement(strformat("if ({}) {}", std::exchange(condition, {failed}), note));
      values_.set_lanes(1);
    }
    values_.statement(strformat("if ({}) {};", condition,
                                op.index
                                    ? write_index_failure(prelude_, index, values_.lane(*op.extent))
                                    : write_failure(prelude_, op.message)));
  }

  void write(Id id, const kernel::Variable& op) {
    const Expression initial = values_.lane(op.initial);
    if (values_.type(id).lanes > 1) {
      values_.statement(strformat("{}[k] = {};", values_.declare_array(id, "acc"), initial));
      return;
    }
    values_.set(id, {values_.new_name("acc")});
    values_.statement(strformat("{} {} = {};", type_name(dtype(id)), values_.lane(id), initial));
  }

  void write(Id id, const kernel::Read& op) {
    if (placements_[id].form == Form::Inline) {
      values_.set_same(id, op.variable);
    } else {
      values_.define(id, values_.lane(op.variable));
    }
  }

  void write(Id /*id*/, const kernel::Assign& op) {
    values_.statement(strformat("{} = {};", values_.lane(op.variable), values_.lane(op.value)));
  }

  void write(Id id, const kernel::For& op) {
    const std::string i = values_.new_name("i");
    values_.set(id, {i});
    values_.lines().add(
        strformat("#pragma unroll {}", op.is_unrolled ? 1 : unroll_factor(op.body)));
    values_.lines().open(strformat("for ({} {} = {}; {}; {})", type_name(dtype(id)), i,
                                   values_.lane(op.begin), binary({i}, "<", values_.lane(op.end)),
                                   op.step == 1 ? "++" + i : strformat("{} += {}", i, op.step)));
    write_block(op.body);
    values_.lines().close();
  }

  void write(Id /*id*/, const kernel::If& op) {
    values_.lines().open(strformat("if ({})", values_.lane(op.condition)));
    write_block(op.body);
    values_.lines().close();
  }

  /// Loads cannot move above a branch, a barrier or an atomic, so with those unrolling gains
  /// nothing.
  int unroll_factor(const kernel::Block& body) const {
    int instructions = 1;
    int widest_load = 0;
    for (const Id id : body) {
      const kernel::Operation& operation = kernel_.instructions[id].operation;
      if (placements_[id].form == Form::Dead) continue;
      if (kernel::is_one_of<kernel::For, kernel::If, kernel::FailIf, kernel::Barrier,
                            kernel::Combine>(operation)) {
        return 1;
      }
      if (kernel::is_one_of<kernel::Load>(operation)) {
        widest_load = std::max(widest_load, placements_.lanes(id) * size_of(dtype(id)));
      }
      if (const auto* apply = std::get_if<kernel::Apply>(&operation)) {
        instructions += graph::info(apply->op).cost * placements_.lanes(id);
      } else if (kernel::address_of(operation) != nullptr ||
                 kernel::is_one_of<kernel::MultiplyAdd>(operation)) {
        instructions += placements_.lanes(id);
      }
    }
    if (widest_load == 0) return 1;
    int factor = std::clamp(kBytesInFlight / widest_load, kLeastUnrollFactor, kMostUnrollFactor);
    while (factor > 1 && factor * instructions > kMostUnrolledInstructions) factor /= 2;
    return factor;
  }

  const kernel::Kernel& kernel_;
  Prelude& prelude_;
  Placements placements_;
  Signature signature_;
  Values values_;
};

}  // namespace

Source generate(const kernel::Kernel& kernel, const Gpu& gpu) {
  kernel::validate(kernel);
  Prelude prelude(gpu.architecture);
  Source source;
  std::vector<std::string> functions;
  for (size_t nest = 0; nest < kernel.nests.size(); ++nest) {
    FunctionWriter writer(kernel, nest, prelude);
    source.entries.push_back(writer.entry());
    functions.push_back(writer.text());
  }
  source.text = prelude.text() + join(functions, "\n");
  return source;
}

}  // namespace frit::cuda
