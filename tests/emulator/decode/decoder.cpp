#include "decode/decoder.h"

#include <algorithm>

#include "instructions/lanewise.h"

namespace frit::emulator {
namespace {

using Kind = ptx::Operand::Kind;

std::optional<Slot> special_register(std::string_view name) {
  if (name == "%laneid") return kLaneIndex;
  if (name == "%warpid") return kWarpIndex;
  static constexpr std::pair<std::string_view, Slot> kVectors[] = {{"%tid.", kThreadIndex},
                                                                   {"%ctaid.", kBlockIndex},
                                                                   {"%ntid.", kBlockExtent},
                                                                   {"%nctaid.", kGridExtent}};
  const size_t axis = std::string_view("xyz").find(name.back());
  for (const auto& [prefix, slot] : kVectors) {
    if (axis < 3 && name.substr(0, name.size() - 1) == prefix) return slot + axis;
  }
  return std::nullopt;
}

}  // namespace

void Decoder::begin(const ptx::Operation& operation) {
  operation_ = &operation;
  operands_used_ = 0;
  first_instruction_ = program_.code.size();
  next_temporary_ = kFirstTemporary;
  std::string_view rest = operation.opcode;
  opcode_ = rest.substr(0, rest.find('.'));
  rest.remove_prefix(opcode_.size());
  while (!rest.empty()) {
    modifiers_.push_back(rest.substr(1, rest.find('.', 1) - 1));
    rest.remove_prefix(modifiers_.back().size() + 1);
  }
  guard_ = operation.guard ? register_slot(symbol(operation.guard->name), kPredicate) : kNoSlot;
}

void Decoder::end() {
  if (!modifiers_.empty()) refuse({"unknown modifier .", modifiers_.front()});
  if (operands_used_ < operand_count()) refuse({"too many operands"});
  if (first_instruction_ < program_.code.size()) {
    program_.code[first_instruction_].starts_operation = true;
  }
}

void Decoder::refuse(Message reason) const {
  fail_at_line(operation_->line,
               {"kernel ", program_.name, ": ", operation_->opcode, ": ", join(reason)});
}

void Decoder::require_target(int target) const {
  if (target_ < target) refuse({"needs sm_", target, ", and the target is sm_", target_});
}

bool Decoder::take(std::string_view modifier) {
  const auto found = std::ranges::find(modifiers_, modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

void Decoder::require(std::string_view modifier) { take_one({modifier}); }

std::optional<int> Decoder::take_any(std::initializer_list<std::string_view> choices) {
  for (const std::string_view& choice : choices) {
    if (take(choice)) return &choice - choices.begin();
  }
  return std::nullopt;
}

int Decoder::take_one(std::initializer_list<std::string_view> choices) {
  const std::optional<int> choice = take_any(choices);
  if (!choice) refuse({"expected a modifier such as .", *choices.begin()});
  return *choice;
}

Type Decoder::take_type() {
  for (const std::string_view modifier : modifiers_) {
    if (const std::optional<Type> type = type_named(modifier)) {
      take(modifier);
      return *type;
    }
  }
  refuse({"expected a known type"});
}

const ptx::Operand& Decoder::operand(size_t index) {
  if (index >= operand_count()) refuse({"too few operands"});
  operands_used_ = std::max(operands_used_, index + 1);
  return operation_->operands[index];
}

const std::vector<ptx::Operand>& Decoder::items(size_t index, size_t count) {
  const ptx::Operand& list = operand(index);
  if (list.items.size() != count) refuse({"operand ", index, " must have ", count, " items"});
  return list.items;
}

uint64_t Decoder::integer(size_t index) {
  if (operand(index).kind != Kind::Integer) refuse({"operand ", index, " must be a constant"});
  return operand(index).value;
}

Symbol Decoder::symbol(std::string_view name) const {
  const std::optional<Symbol> found = symbols_.find(name);
  if (!found) refuse({"unknown name ", name});
  return *found;
}

bool Decoder::is_wide_register(const ptx::Operand& operand) const {
  return operand.name != "_" && symbol(operand.name).variable->type.is_wide();
}

Slot Decoder::register_slot(const Symbol& symbol, Type type) const {
  const Type declared = symbol.variable->type;
  if (!symbol.is_register() || declared.bytes < type.bytes ||
      (declared == kPredicate) != (type == kPredicate)) {
    refuse({symbol.variable->name, " is no register of the right type"});
  }
  return symbol.slot;
}

Slot Decoder::source(const ptx::Operand& operand, Type type) {
  if (operand.kind != Kind::Name) return number(operand, type);
  const Slot slot = named(operand, type);
  return operand.negated ? compute(kLanewise<logical_not>, {slot}) : slot;
}

Slot Decoder::number(const ptx::Operand& operand, Type type) {
  const uint64_t bits = operand.value;
  if (operand.kind == Kind::Integer && !type.is_float()) return constant(bits);
  if (operand.kind == Kind::Float32 && type.bytes == 4) return constant(bits);
  if (operand.kind == Kind::Float64 && type.bytes == 8) return constant(bits);
  if (operand.kind == Kind::Float64 && type == kF32) {
    return constant(std::bit_cast<uint32_t>(static_cast<float>(std::bit_cast<double>(bits))));
  }
  refuse({"an operand is of the wrong kind"});
}

Slot Decoder::named(const ptx::Operand& operand, Type type) {
  if (operand.name == "WARP_SZ") return constant(kLanes);
  if (const std::optional<Slot> slot = special_register(operand.name)) return *slot;
  const Symbol found = symbol(operand.name);
  if (found.is_register()) return register_slot(found, type);
  const Slot address = constant(found.address + operand.value);
  if (!found.is_dynamic_shared()) return address;
  return compute(kLanewise<add_wide>, {kDynamicShared, address});
}

Slot Decoder::destination(const ptx::Operand& operand, Type type) {
  if (operand.kind != Kind::Name) refuse({"a destination must be a register"});
  return operand.name == "_" ? temporary() : register_slot(symbol(operand.name), type);
}

Access Decoder::access(size_t index, Space space, int bytes, bool writes) {
  const ptx::Operand& address = operand(index);
  if (address.kind != Kind::Address) refuse({"operand ", index, " must be an address"});
  if (bytes > 16) refuse({"an access may have at most 16 bytes"});
  Access access{.space = space,
                .bytes = static_cast<uint8_t>(bytes),
                .has_wide_base = true,
                .used_bytes = operation_->used_bytes,
                .base = constant(0),
                .offset = static_cast<int64_t>(address.value)};
  if (!address.name.empty()) {
    const Symbol base = symbol(address.name);
    if (base.is_register()) {
      access.base = base.slot;
      access.has_wide_base = base.variable->type.is_wide();
    } else {
      const bool is_argument = space == Space::Parameter && base.space == Space::Argument;
      if (space != base.space && space != Space::Generic && !is_argument) {
        refuse({address.name, " is in another state space"});
      }
      if (base.is_dynamic_shared()) access.base = kDynamicShared;
      access.space = base.space;
      access.offset += static_cast<int64_t>(base.address);
    }
  }
  if (access.space == Space::Shared || access.space == Space::Generic) {
    program_.shared_granule = std::min(program_.shared_granule, access.bytes);
  }
  if (writes && (access.space == Space::Global || access.space == Space::Generic)) {
    program_.global_store_granule = std::min(program_.global_store_granule, access.bytes);
  }
  return access;
}

Slot Decoder::constant(uint64_t bits) {
  const auto [entry, is_new] =
      constants_.try_emplace(bits, kFirstConstant + program_.constants.size());
  if (is_new) {
    program_.constants.emplace_back().fill(static_cast<uint32_t>(bits));
    program_.constants.emplace_back().fill(static_cast<uint32_t>(bits >> 32));
  }
  return entry->second;
}

Slot Decoder::temporary(int rows) {
  next_temporary_ += rows;
  if (next_temporary_ > kFirstRegister) refuse({"too many temporaries"});
  return next_temporary_ - rows;
}

Instruction& Decoder::emit(Handler handler, std::initializer_list<Slot> slots) {
  Instruction& instruction = program_.code.emplace_back();
  instruction.handler = handler;
  instruction.line = operation_->line;
  instruction.guard = guard_;
  instruction.guard_is_negated = operation_->guard && operation_->guard->negated;
  std::ranges::copy(slots, instruction.slots.begin());
  return instruction;
}

Slot Decoder::compute(Handler handler, std::initializer_list<Slot> sources) {
  const Slot result = temporary();
  std::ranges::copy(sources, emit(handler, {result}).slots.begin() + 1);
  return result;
}

void Decoder::move(Slot to, Slot from, Type type) {
  emit(kLanewise<identity>, {to, from});
  if (type.is_wide()) emit(kLanewise<identity>, {high_half(to), high_half(from)});
}

Instruction& Decoder::emit_collective(Handler handler, Slot members,
                                      std::initializer_list<Slot> slots) {
  move(kMembers, members);
  Instruction& instruction = emit(handler, slots);
  instruction.flow = Flow::WarpSync;
  return instruction;
}

}  // namespace frit::emulator
