#pragma once

#include <initializer_list>
#include <unordered_map>

#include "decode/symbols.h"
#include "failure.h"
#include "machine/program.h"
#include "ptx/syntax.h"

namespace frit::emulator {

/// Turns one PTX operation at a time into instructions. The function for an opcode takes the
/// modifiers and operands that it knows, and any that are left refuse the module.
class Decoder {
 public:
  Decoder(Program& program, Symbols& symbols, int target)
      : program_(program), symbols_(symbols), target_(target) {}

  void begin(const ptx::Operation& operation);
  void end();

  Program& program() const { return program_; }
  std::string_view opcode() const { return opcode_; }

  [[noreturn]] void refuse(Message reason) const;
  /// Refuses a module whose .target is older than sm_`target`.
  void require_target(int target) const;

  bool take(std::string_view modifier);
  void require(std::string_view modifier);
  /// The position in `choices` of the modifier that was there.
  std::optional<int> take_any(std::initializer_list<std::string_view> choices);
  int take_one(std::initializer_list<std::string_view> choices);
  /// The first type that is left.
  Type take_type();

  size_t operand_count() const { return operation_->operands.size(); }
  const ptx::Operand& operand(size_t index);
  /// The items of a vector operand, which must be `count`.
  const std::vector<ptx::Operand>& items(size_t index, size_t count);
  uint64_t integer(size_t index);

  Symbol symbol(std::string_view name) const;
  bool is_wide_register(const ptx::Operand& operand) const;

  Slot source(const ptx::Operand& operand, Type type);
  Slot source(size_t index, Type type) { return source(operand(index), type); }
  Slot destination(const ptx::Operand& operand, Type type);
  Slot destination(size_t index, Type type) { return destination(operand(index), type); }

  /// Decodes an address, and notes the access in the program.
  Access access(size_t index, Space space, int bytes, bool writes);

  /// 64 bits, so its first row serves every narrower type.
  Slot constant(uint64_t bits);
  /// Rows that are free until the operation ends.
  Slot temporary(int rows = 2);

  /// Appends an instruction under the operation's guard.
  Instruction& emit(Handler handler, std::initializer_list<Slot> slots);
  /// Emits an instruction whose destination is a new temporary.
  Slot compute(Handler handler, std::initializer_list<Slot> sources);
  void move(Slot to, Slot from, Type type = kB32);
  /// Emits an instruction that waits for the lanes of the mask in `members`.
  Instruction& emit_collective(Handler handler, Slot members, std::initializer_list<Slot> slots);

 private:
  Slot number(const ptx::Operand& operand, Type type);
  Slot named(const ptx::Operand& operand, Type type);
  Slot register_slot(const Symbol& symbol, Type type) const;

  Program& program_;
  Symbols& symbols_;
  int target_;
  std::unordered_map<uint64_t, Slot> constants_;

  const ptx::Operation* operation_ = nullptr;
  std::string_view opcode_;
  std::vector<std::string_view> modifiers_;
  size_t operands_used_ = 0;
  size_t first_instruction_ = 0;
  Slot guard_ = kNoSlot;
  Slot next_temporary_ = kFirstTemporary;
};

}  // namespace frit::emulator
