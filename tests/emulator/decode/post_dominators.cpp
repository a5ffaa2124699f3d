#include "decode/post_dominators.h"

namespace frit::emulator {
namespace {

constexpr uint32_t kUnknown = ~uint32_t{0};

/// An instruction's successors, which may be one and the same.
std::array<uint32_t, 2> successors(const Instruction& instruction, uint32_t index, uint32_t exit) {
  uint32_t taken = index + 1;
  if (instruction.flow == Flow::Branch) taken = instruction.immediate;
  if (instruction.flow == Flow::Exit) taken = exit;
  return {taken, instruction.guard == kNoSlot ? taken : index + 1};
}

}  // namespace

void mark_reconvergence(std::span<Instruction> code) {
  for (const Instruction& instruction : code) {
    if (instruction.flow == Flow::Branch) code[instruction.immediate].is_branch_target = true;
  }

  // The iteration of Cooper, Harvey and Kennedy. In place of their numbering it compares the order
  // in which instructions were first reached from the exit, where a parent also precedes its child.
  const auto exit = static_cast<uint32_t>(code.size() - 1);
  std::vector<uint32_t> parent(code.size(), kUnknown);
  std::vector<uint32_t> rank(code.size());
  std::vector<uint32_t> reached{exit};
  parent[exit] = exit;
  const auto common_ancestor = [&](uint32_t a, uint32_t b) {
    while (a != b) {
      uint32_t& later = rank[a] > rank[b] ? a : b;
      later = parent[later];
    }
    return a;
  };
  for (bool changed = true; changed;) {
    changed = false;
    for (uint32_t i = exit; i-- > 0;) {
      uint32_t meet = parent[i];
      for (const uint32_t next : successors(code[i], i, exit)) {
        if (parent[next] != kUnknown) meet = meet == kUnknown ? next : common_ancestor(meet, next);
      }
      if (meet == parent[i]) continue;
      if (parent[i] == kUnknown) {
        rank[i] = reached.size();
        reached.push_back(i);
      }
      parent[i] = meet;
      changed = true;
    }
  }
  for (const uint32_t i : reached) code[i].depth = code[parent[i]].depth + 1;
}

}  // namespace frit::emulator
