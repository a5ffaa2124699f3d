#include "cuda/codegen/placement.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "kernel/ir/queries.h"

namespace frit::cuda {
namespace {

using Form = Placement::Form;
using kernel::Id;
using kernel::is_one_of;

constexpr Id kNone = -1;

}  // namespace

class Placements::Analysis {
 public:
  explicit Analysis(Placements& result)
      : result_(result), instructions_(result.kernel_.instructions), facts_(instructions_.size()) {}

  void run(const kernel::Block& body) {
    number(body, kNone);
    mark_live();
    for (const Id id : std::views::reverse(result_.live_)) {
      place(id);
      for (const Id operand : kernel::operands_of(instructions_[id].operation)) use(operand, id);
    }
    for (const Id id : result_.live_) {
      if (result_[id].is_deferred)
        result_.placements_[facts_[id].first_site].deferred.push_back(id);
    }
  }

 private:
  struct Facts {
    /// The loop or branch around it.
    Id parent = kNone;
    /// Its place in the order of printing. For a loop or a branch, `end` is the place after it.
    int position = 0;
    int end = 0;
    bool is_live = false;

    int uses = 0;
    /// The first statement of its block that needs it.
    Id first_site = kNone;
    /// The last place at which its name or its expression is evaluated.
    int last_use = 0;
    /// Whether something needs it beyond one scalar expression, or beyond one loop over lanes.
    bool escapes = false;
  };

  void number(const kernel::Block& block, Id parent) {
    for (const Id id : block) {
      const kernel::Operation& operation = instructions_[id].operation;
      Facts& facts = facts_[id];
      facts.parent = parent;
      facts.position = facts.end = static_cast<int>(order_.size());
      order_.push_back(id);
      if (const auto* assign = std::get_if<kernel::Assign>(&operation)) {
        assignments_[assign->variable].push_back(id);
      } else if (const auto* product = std::get_if<kernel::MultiplyMatrices>(&operation)) {
        assignments_[product->sums].push_back(id);
      } else if (const kernel::Block* body = kernel::body_of(operation)) {
        number(*body, id);
        facts.end = static_cast<int>(order_.size());
      }
    }
  }

  void mark_live() {
    std::vector<Id> pending;
    std::ranges::copy_if(order_, std::back_inserter(pending), [&](Id id) {
      return is_one_of<kernel::Store, kernel::Combine, kernel::FailIf, kernel::Barrier,
                       kernel::Copy, kernel::CommitCopies, kernel::AwaitCopies>(
          instructions_[id].operation);
    });
    while (!pending.empty()) {
      const Id id = pending.back();
      pending.pop_back();
      if (id == kNone || std::exchange(facts_[id].is_live, true)) continue;
      pending.push_back(facts_[id].parent);
      std::ranges::copy(kernel::operands_of(instructions_[id].operation),
                        std::back_inserter(pending));
      std::ranges::copy(assignments_[id], std::back_inserter(pending));
    }
    std::ranges::copy_if(order_, std::back_inserter(result_.live_),
                         [&](Id id) { return facts_[id].is_live; });
  }

  /// Whether a variable keeps the value that `read` takes for as long as that is in use.
  bool is_unchanged(Id read, Id variable) {
    return std::ranges::none_of(assignments_[variable], [&](Id assignment) {
      const int position = facts_[assignment].position;
      return position > facts_[read].position && position < facts_[read].last_use;
    });
  }

  /// All its users have been seen.
  void place(Id id) {
    const auto& [type, operation] = instructions_[id];
    const Facts& facts = facts_[id];
    Placement& placement = result_.placements_[id];
    const auto* read = std::get_if<kernel::Read>(&operation);
    const bool is_combined_exchange = is_one_of<kernel::Exchange>(operation) && type.lanes == 1 &&
                                      facts.uses == 1 && !facts.escapes &&
                                      combines_exchange(facts.first_site);
    placement.form = type.lanes > 1 ? Form::Array : Form::Scalar;
    if (is_one_of<kernel::Constant, kernel::Splat, kernel::LaneIndex>(operation) ||
        (read != nullptr && is_unchanged(id, read->variable)) || is_combined_exchange) {
      placement.form = Form::Inline;
    } else if (is_one_of<kernel::Apply, kernel::MultiplyAdd, kernel::Quotient,
                         kernel::CombineLanes>(operation)) {
      placement.is_deferred = result_.is_by_lane(id);
      if (!facts.escapes && (type.lanes == 1 || placement.is_deferred)) {
        placement.form = facts.uses == 1 && !combines_exchange(id) ? Form::Inline : Form::Scalar;
      }
    }
  }

  /// Such an instruction is a statement that holds the exchange, and always evaluates it. Anywhere
  /// else, `?:` or `&&` might leave some of a team out.
  bool combines_exchange(Id id) const {
    const auto* apply = std::get_if<kernel::Apply>(&instructions_[id].operation);
    return apply != nullptr && graph::is_combiner(apply->op) &&
           instructions_[id].type.dtype != DType::Bool &&
           std::ranges::any_of(apply->operands, [&](Id operand) {
             return is_one_of<kernel::Exchange>(instructions_[operand].operation);
           });
  }

  void use(Id operand, Id user) {
    Facts& facts = facts_[operand];
    if (is_one_of<kernel::For>(instructions_[operand].operation)) return;
    Id site = user;
    while (facts_[site].parent != facts.parent) site = facts_[site].parent;

    const Placement& placement = result_[user];
    const bool is_nested = site != user;
    if (!is_nested && placement.is_deferred) site = facts_[user].first_site;
    const bool is_carried = !is_nested && !placement.is_deferred && placement.form == Form::Inline;
    facts.last_use =
        std::max(facts.last_use, is_carried ? facts_[user].last_use : facts_[site].end);

    const bool is_vector = instructions_[operand].type.lanes > 1;
    facts.escapes |= is_nested || (facts.uses > 0 && site != facts.first_site) ||
                     !(is_vector ? result_.is_by_lane(user) : evaluates_once(user, operand));
    if (facts.uses++ == 0 || facts_[site].position < facts_[facts.first_site].position) {
      facts.first_site = site;
    }
  }

  bool evaluates_once(Id user, Id scalar) const {
    const kernel::Operation& operation = instructions_[user].operation;
    if (const auto* loop = std::get_if<kernel::For>(&operation)) return scalar != loop->end;
    const kernel::Address* address = kernel::address_of(operation);
    return result_.lanes(user) == (address != nullptr ? address->width : 1);
  }

  Placements& result_;
  const std::vector<kernel::Instruction>& instructions_;
  std::vector<Facts> facts_;
  std::vector<Id> order_;
  /// By variable.
  std::map<Id, std::vector<Id>> assignments_;
};

Placements::Placements(const kernel::Kernel& kernel, const kernel::Block& body, bool rounds_pairs)
    : kernel_(kernel), rounds_pairs_(rounds_pairs), placements_(kernel.instructions.size()) {
  Analysis(*this).run(body);
}

int Placements::lanes(Id id) const { return kernel::working_type(kernel_, id).lanes; }

bool Placements::is_by_lane(Id id) const {
  const auto& [type, operation] = kernel_.instructions[id];
  if (lanes(id) == 1 || is_one_of<kernel::Shuffle, kernel::Copy, kernel::LoadMatrices>(operation))
    return false;
  if (is_one_of<kernel::Load, kernel::Store>(operation)) {
    return kernel::address_of(operation)->width == 1;
  }
  const auto* apply = std::get_if<kernel::Apply>(&operation);
  const bool is_rounding = apply != nullptr && apply->op == graph::Op::Cast &&
                           is_half(type.dtype) &&
                           kernel_.instructions[apply->operands[0]].type.dtype == DType::Float32;
  return !is_rounding || !rounds_pairs_ || type.lanes % 2 != 0;
}

}  // namespace frit::cuda
