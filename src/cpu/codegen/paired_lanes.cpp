#include "cpu/codegen/paired_lanes.h"

#include <set>
#include <utility>

#include "support/disjoint_sets.h"

namespace frit::cpu {
namespace {

using kernel::Id;

/// Two of AVX2's registers. Wider vectors and other machines narrow with one permute anyway.
constexpr int kFewestPairedLanes = 16;

/// Groups the values that must have one order, and finds the groups whose order shows.
class PairFinder {
 public:
  explicit PairFinder(const kernel::Kernel& kernel) : kernel_(kernel), groups_(count()) {}

  std::vector<bool> run() && {
    for (Id id = 0; id < count(); ++id) visit(id);
    // Where bfloat16 is interleaved or taken apart, LLVM finds the shift and the mask itself.
    for (const auto& [cast, wide] : casts_) {
      const Id narrow = cast == wide ? kernel_.as<kernel::Apply>(cast)->operands[0] : cast;
      if (shuffled_.contains(narrow)) in_order_.push_back(wide);
    }
    std::set<int> visible;
    for (const Id id : in_order_) visible.insert(groups_.find(id));
    std::vector<bool> is_paired(count());
    for (const auto& [cast, wide] : casts_) is_paired[cast] = !visible.contains(groups_.find(wide));
    return is_paired;
  }

 private:
  int count() const { return static_cast<int>(kernel_.instructions.size()); }
  bool is_narrow(Id id) const { return kernel_.type(id).dtype == DType::BFloat16; }
  bool is_uniform(Id id) const {
    return kernel_.type(id).lanes == 1 || kernel_.as<kernel::Constant>(id) != nullptr ||
           kernel_.as<kernel::Splat>(id) != nullptr;
  }

  void visit(Id id) {
    const kernel::Operation& operation = kernel_.instructions[id].operation;
    std::vector<Id> values = kernel::operands_of(operation);
    const auto* apply = kernel_.as<kernel::Apply>(id);
    if (apply != nullptr && apply->op == graph::Op::Cast &&
        kernel_.type(id).lanes >= kFewestPairedLanes && is_narrow(id) != is_narrow(values[0])) {
      casts_.emplace_back(id, is_narrow(id) ? values[0] : id);
      return;
    }
    if (kernel_.as<kernel::CombineLanes>(id) != nullptr) return;

    const bool is_assignment = kernel_.as<kernel::Assign>(id) != nullptr;
    if (!is_assignment) values.push_back(id);
    if (kernel_.as<kernel::Shuffle>(id) != nullptr) shuffled_.insert(values.begin(), values.end());
    std::erase_if(values, [&](Id value) { return is_uniform(value); });
    const bool is_by_lane = apply != nullptr || is_assignment ||
                            kernel_.as<kernel::Variable>(id) != nullptr ||
                            kernel_.as<kernel::Read>(id) != nullptr;
    for (const Id value : values) {
      if (is_by_lane) groups_.join(value, values.front());
      if (!is_by_lane || is_narrow(value)) in_order_.push_back(value);
    }
  }

  const kernel::Kernel& kernel_;
  DisjointSets groups_;
  std::vector<Id> in_order_;
  std::set<Id> shuffled_;
  /// Each with its side that is not bfloat16.
  std::vector<std::pair<Id, Id>> casts_;
};

}  // namespace

std::vector<bool> find_paired_casts(const kernel::Kernel& kernel, const Machine& machine) {
  if (!machine.has_avx2 || machine.has_avx512) return std::vector<bool>(kernel.instructions.size());
  return PairFinder(kernel).run();
}

}  // namespace frit::cpu
