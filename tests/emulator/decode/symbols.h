#pragma once

#include <utility>
#include <vector>

#include "machine/program.h"
#include "ptx/syntax.h"

namespace frit::emulator {

/// What a name stands for: a register, or a place in memory.
struct Symbol {
  const ptx::Variable* variable;
  Slot slot = kNoSlot;  ///< For a register.
  Space space = Space::Global;
  uint64_t address = 0;

  bool is_register() const { return slot != kNoSlot; }
  bool is_dynamic_shared() const { return space == Space::Shared && variable->is_extern; }
};

/// The names in scope. It gives each its rows or its bytes in a program.
class Symbols {
 public:
  explicit Symbols(Program& program) : program_(program) {}

  void open_scope() { scope_starts_.push_back(symbols_.size()); }
  void close_scope();

  void declare(const ptx::Variable& variable);
  void declare_kernel_parameter(const ptx::Variable& variable);
  void declare_at(const ptx::Variable& variable, Space space, uint64_t address);

  std::optional<Symbol> find(std::string_view name);

  /// Ends the static part of shared memory where the dynamic part may start.
  void align_dynamic_shared();

 private:
  uint64_t shared_address(const ptx::Variable& variable);

  Program& program_;
  std::vector<Symbol> symbols_;
  std::vector<size_t> scope_starts_;
  /// Only what a kernel names takes shared memory, and a function called twice takes it once.
  std::vector<std::pair<const ptx::Variable*, uint64_t>> shared_addresses_;
  uint32_t dynamic_alignment_ = 1;
};

}  // namespace frit::emulator
