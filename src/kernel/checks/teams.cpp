#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <vector>

#include "kernel/checks/checks.h"
#include "kernel/checks/uniformity.h"
#include "kernel/ir/queries.h"
#include "support/match.h"
#include "support/text.h"
#include "target/target.h"

namespace frit::kernel {
namespace {

/// Accesses of one kind need no barrier between them: each thread has its own elements to store.
enum class Kind : uint8_t { Load, Store, Combine, Copy };

std::string_view verb(Kind kind) {
  constexpr std::array kVerbs = {"loads", "stores", "combines", "copies"};
  return kVerbs[static_cast<size_t>(kind)];
}

class TeamChecker {
 public:
  TeamChecker(const Kernel& kernel, const Nest& nest) : kernel_(kernel), nest_(nest) {}

  void run() {
    Unfenced unfenced;
    check_block(nest_.body, unfenced);
  }

 private:
  struct Use {
    Id buffer = 0;
    Kind kind = Kind::Load;
    friend auto operator<=>(const Use&, const Use&) = default;
  };
  struct Earlier {
    Id instruction = 0;
    /// In a circular buffer: whether it was in this trip, and so of another slot.
    bool is_of_other_slot = false;
    /// A barrier does not wait for a copy.
    bool is_in_flight = false;
  };
  /// The uses of shared buffers that no barrier need have followed.
  using Unfenced = std::map<Use, Earlier>;

  void check_block(const Block& block, Unfenced& unfenced) {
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
          [&](const If& op) { unfenced.merge(after_body(id, op.body, unfenced)); },
          [&](const For& op) { check_loop(id, op, unfenced); }, [](const auto&) {});
    }
  }

  Unfenced after_body(Id id, const Block& body, Unfenced unfenced) {
    enclosing_.push_back(id);
    check_block(body, unfenced);
    enclosing_.pop_back();
    return unfenced;
  }

  void check_loop(Id id, const For& loop, Unfenced& unfenced) {
    const std::optional<int64_t> begin = integer_of(kernel_, loop.begin);
    const std::optional<int64_t> end = integer_of(kernel_, loop.end);
    const auto after_trip = [&](Unfenced before) {
      for (auto& [use, earlier] : before) earlier.is_of_other_slot &= !fills(loop.body, use.buffer);
      return after_body(id, loop.body, std::move(before));
    };
    Unfenced after = after_trip(unfenced);
    const auto is_new = [&](const auto& use) { return !unfenced.contains(use.first); };
    // A second trip starts with what the first one left.
    if (std::ranges::any_of(after, is_new)) after.merge(after_trip(after));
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

  int slots(Id buffer) const {
    return std::get<Scratch>(kernel_.instructions[buffer].operation).slots;
  }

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

  /// How many threads of a block have one buffer between them. A tensor's do not count.
  int sharers(Id buffer) {
    const auto* scratch = std::get_if<Scratch>(&kernel_.instructions[buffer].operation);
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
