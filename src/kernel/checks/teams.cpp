#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <vector>

#include "kernel/checks/checks.h"
#include "kernel/ir/queries.h"
#include "support/match.h"
#include "support/text.h"
#include "target/target.h"

namespace frit::kernel {
namespace {

using graph::Op;

constexpr int kAllBits = 64;

int zeros_of(int64_t value) { return std::countr_zero(static_cast<uint64_t>(value)); }

bool is_power_of_two(int64_t value) {
  return value > 0 && std::has_single_bit(static_cast<uint64_t>(value));
}

/// Counts of low bits.
struct Bits {
  int differing = 0;
  int zero = 0;
};

/// Whether `bound` is the same in every thread, and zero wherever `value` differs.
bool cannot_tell_apart(Bits bound, Bits value) {
  return bound.differing == 0 && bound.zero >= value.differing;
}

Bits bits_of_sum(Bits a, Bits b) {
  const bool carries = !cannot_tell_apart(a, b) && !cannot_tell_apart(b, a);
  return {carries ? kAllBits : std::max(a.differing, b.differing), std::min(a.zero, b.zero)};
}

Bits bits_of_quotient(Bits dividend, int64_t divisor) {
  const int shift = zeros_of(divisor);
  if (dividend.differing <= shift) return {};
  const bool is_shifted = is_power_of_two(divisor) && dividend.differing < kAllBits;
  return {is_shifted ? dividend.differing - shift : kAllBits};
}

/// Finds which values of a nest are the same in all the threads of a team, by following how many of
/// each value's low bits may differ. In teams of 8:
///
///   thread                        3 bits
///   block * 256 + thread          3 bits, as nothing carries out of them
///   (block * 256 + thread) / 8    none
class Uniformity {
 public:
  Uniformity(const Kernel& kernel, const Nest& nest, int team)
      : kernel_(kernel), team_(team), bits_(kernel.instructions.size()) {
    walk(kernel, nest.body, [&](Id id) { bits_[id] = follow(id); });
  }

  bool is_uniform(Id value) const { return bits_[value].differing == 0; }

  /// Whether the whole team takes the same way at a branch, or makes as many iterations of a loop.
  bool stays_together(Id branch_or_loop) const {
    if (const auto* branch = kernel_.as<If>(branch_or_loop)) return is_uniform(branch->condition);
    return cannot_tell_apart(bits_[kernel_.as<For>(branch_or_loop)->end], bits_[branch_or_loop]);
  }

 private:
  Bits mix_operands(Id id) const {
    const std::vector<Id> operands = operands_of(kernel_.instructions[id].operation);
    return {std::ranges::all_of(operands, [&](Id x) { return is_uniform(x); }) ? 0 : kAllBits};
  }

  Bits follow(Id id) const {
    if (const auto known = integer_of(kernel_, id)) return {0, zeros_of(*known)};
    return match(
        kernel_.instructions[id].operation,
        [&](const ThreadIndex&) {
          return Bits{static_cast<int>(std::bit_width(static_cast<unsigned>(team_ - 1)))};
        },
        [&](const For& op) { return bits_of_sum(bits_[op.begin], {0, zeros_of(op.step)}); },
        [&](const Quotient& op) {
          const auto divisor = integer_of(kernel_, op.divisor);
          return divisor ? bits_of_quotient(bits_[op.dividend], *divisor) : mix_operands(id);
        },
        [&](const Exchange& op) {
          if (op.partner == Exchange::Partner::Fixed && op.team >= team_) return Bits{};
          return op.team <= team_ ? mix_operands(id) : Bits{kAllBits};
        },
        [](const Read&) { return Bits{kAllBits}; }, [&](const Apply& op) { return follow(id, op); },
        [&](const auto&) { return mix_operands(id); });
  }

  Bits follow(Id id, const Apply& apply) const {
    const Id first = apply.operands.front();
    const Id last = apply.operands.back();
    if (!is_integer(kernel_.type(last).dtype)) return mix_operands(id);
    const Bits a = bits_[first];
    const Bits b = bits_[last];
    const std::optional<int64_t> constant_b = integer_of(kernel_, last);
    // For the operators that commute.
    const std::optional<int64_t> constant = constant_b ? constant_b : integer_of(kernel_, first);
    const int differing = std::max(a.differing, b.differing);

    switch (apply.op) {
      case Op::Cast: return is_integer(kernel_.type(id).dtype) ? a : mix_operands(id);
      case Op::Add: return bits_of_sum(a, b);
      case Op::Sub: return b.differing == 0 ? bits_of_sum(a, b) : mix_operands(id);
      case Op::Mul: {
        const bool is_shift = differing > 0 && constant && is_power_of_two(*constant);
        return {is_shift ? std::min(differing + zeros_of(*constant), kAllBits)
                         : mix_operands(id).differing,
                std::min(a.zero + b.zero, kAllBits)};
      }
      case Op::ShiftRight:
        if (!constant_b || *constant_b < 0 || *constant_b >= kAllBits - 1) break;
        return bits_of_quotient(a, int64_t{1} << *constant_b);
      case Op::And: {
        const uint64_t low = differing == kAllBits ? ~uint64_t{0} : (uint64_t{1} << differing) - 1;
        return {
            static_cast<int>(std::bit_width(low & static_cast<uint64_t>(constant.value_or(-1)))),
            std::max(a.zero, b.zero)};
      }
      case Op::Lt: return cannot_tell_apart(b, a) ? Bits{} : mix_operands(id);
      case Op::Le: return cannot_tell_apart(a, b) ? Bits{} : mix_operands(id);
      default: break;
    }
    return mix_operands(id);
  }

  const Kernel& kernel_;
  int team_;
  std::vector<Bits> bits_;
};

/// Accesses of one kind need no barrier between them: each thread has its own elements to store.
enum class Kind : uint8_t { Load, Store, Combine, Copy };

std::string_view verb(Kind kind) {
  constexpr std::array kVerbs = {"loads", "stores", "combines", "copies"};
  return kVerbs[static_cast<size_t>(kind)];
}

class TeamChecker {
 public:
  TeamChecker(const Kernel& kernel, const Nest& nest) : kernel_(kernel), nest_(nest) {}

  void run() { after_body(nest_.body, {}); }

 private:
  struct Use {
    Id buffer = 0;
    Kind kind = Kind::Load;
    friend auto operator<=>(const Use&, const Use&) = default;
  };
  struct Earlier {
    Id instruction = 0;
    /// In a circular buffer: whether it was in this iteration, and so of another slot.
    bool is_of_other_slot = false;
    /// A barrier does not wait for a copy.
    bool is_in_flight = false;
  };
  /// The uses of shared buffers that, on some path, no barrier has followed.
  using Unfenced = std::map<Use, Earlier>;

  /// Checks a block, given the uses that are unfenced before it.
  Unfenced after_body(const Block& block, Unfenced unfenced) {
    for (const Id id : block) {
      match(
          kernel_.instructions[id].operation,
          [&](const Load& op) { check_use(id, {op.address.buffer, Kind::Load}, unfenced); },
          [&](const Store& op) { check_use(id, {op.address.buffer, Kind::Store}, unfenced); },
          [&](const Combine& op) { check_use(id, {op.address.buffer, Kind::Combine}, unfenced); },
          [&](const Copy& op) { check_use(id, {op.to.buffer, Kind::Copy}, unfenced); },
          [&](const AwaitCopies& op) {
            // The slot that is read next is the oldest of those that are being filled.
            for (auto& [use, earlier] : unfenced) {
              earlier.is_in_flight &= op.pending > std::max(slots(use.buffer) - 2, 0);
            }
          },
          [&](const LoadMatrices& op) {
            check_team(id, kWarpThreads);
            check_use(id, {op.address.buffer, Kind::Load}, unfenced);
          },
          [&](const MultiplyMatrices&) { check_team(id, kWarpThreads); },
          [&](const Exchange& op) {
            if (op.team > kWarpThreads || op.distance < 0 || op.distance >= op.team) {
              refuse(id, "exchanges beyond its team or its warp");
            }
            check_team(id, op.team);
          },
          [&](const Barrier& op) {
            check_team(id, op.team);
            std::erase_if(unfenced, [&](const auto& use) {
              return sharers(use.first.buffer) <= op.team && !use.second.is_in_flight;
            });
          },
          [&](const If&) { unfenced.merge(after_body_of(id, unfenced)); },
          [&](const For& op) { check_loop(id, op, unfenced); }, [](const auto&) {});
    }
    return unfenced;
  }

  Unfenced after_body_of(Id control, Unfenced before) {
    enclosing_.push_back(control);
    Unfenced after =
        after_body(*body_of(kernel_.instructions[control].operation), std::move(before));
    enclosing_.pop_back();
    return after;
  }

  void check_loop(Id id, const For& loop, Unfenced& unfenced) {
    const std::optional<int64_t> begin = integer_of(kernel_, loop.begin);
    const std::optional<int64_t> end = integer_of(kernel_, loop.end);
    const auto after_iteration = [&](Unfenced before) {
      for (auto& [use, earlier] : before) earlier.is_of_other_slot &= !fills(loop.body, use.buffer);
      return after_body_of(id, std::move(before));
    };
    Unfenced after = after_iteration(unfenced);
    const auto is_new = [&](const auto& use) { return !unfenced.contains(use.first); };
    // A second iteration starts with what the first one left.
    if (std::ranges::any_of(after, is_new)) after.merge(after_iteration(after));
    if (begin && end && *begin < *end) unfenced.clear();
    unfenced.merge(after);
  }

  void check_use(Id id, Use use, Unfenced& unfenced) {
    if (sharers(use.buffer) == 1) return;
    for (const auto& [other, earlier] : unfenced) {
      if (other.buffer != use.buffer || other.kind == use.kind || earlier.is_of_other_slot)
        continue;
      refuse(id, strformat("{} what v{} {}, with no {}barrier of their {} threads between them",
                           verb(use.kind), earlier.instruction, verb(other.kind),
                           earlier.is_in_flight ? "wait for it and " : "", sharers(use.buffer)));
    }
    unfenced.emplace(use, Earlier{id, slots(use.buffer) > 1, use.kind == Kind::Copy});
  }

  int slots(Id buffer) const { return kernel_.as<Scratch>(buffer)->slots; }

  /// Whether `body` writes to `buffer`, outside the loops in it.
  bool fills(const Block& body, Id buffer) const {
    return std::ranges::any_of(body, [&](Id id) {
      return match(
          kernel_.instructions[id].operation,
          [&](const Store& op) { return op.address.buffer == buffer; },
          [&](const Copy& op) { return op.to.buffer == buffer; },
          [&](const If& op) { return fills(op.body, buffer); }, [](const auto&) { return false; });
    });
  }

  void check_team(Id id, int team) {
    const bool is_in_warp =
        team > 0 && team <= kWarpThreads && std::has_single_bit(static_cast<unsigned>(team));
    if (is_in_warp ? nest_.threads % team != 0 : team != nest_.threads || team < kWarpThreads) {
      refuse(id,
             strformat("has a team of {}, which a block of {} threads lacks", team, nest_.threads));
    }
    for (const Id control : enclosing_) {
      if (uniformity(team).stays_together(control)) continue;
      refuse(id, strformat("is inside v{}, whose control flow may differ within its team of {}",
                           control, team));
    }
  }

  /// How many threads of a block share a scratch buffer; 1 for an input or an output.
  int sharers(Id buffer) {
    const auto* scratch = kernel_.as<Scratch>(buffer);
    if (scratch == nullptr) return 1;
    int team = 1;
    while (team < nest_.threads && uniformity(2 * team).is_uniform(scratch->offset)) team *= 2;
    return std::min(team, nest_.threads);
  }

  const Uniformity& uniformity(int team) {
    return uniformities_.try_emplace(team, kernel_, nest_, team).first->second;
  }

  const Kernel& kernel_;
  const Nest& nest_;
  /// The loops and branches around the current instruction.
  std::vector<Id> enclosing_;
  std::map<int, Uniformity> uniformities_;
};

}  // namespace

void check_teams(const Kernel& kernel, const Nest& nest) { TeamChecker(kernel, nest).run(); }

}  // namespace frit::kernel
