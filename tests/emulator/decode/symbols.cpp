#include "decode/symbols.h"

#include <algorithm>
#include <charconv>

#include "failure.h"

namespace frit::emulator {
namespace {

Slot rows_of(const ptx::Variable& variable) { return variable.type.is_wide() ? 2 : 1; }

/// Puts a variable at the end of a space, and returns its offset.
uint32_t append(uint32_t& space_bytes, const ptx::Variable& variable) {
  const uint64_t offset = round_up(space_bytes, variable.alignment);
  if (offset + variable.bytes > UINT32_MAX) {
    fail_at_line(variable.line, {variable.name, " is too large"});
  }
  space_bytes = offset + variable.bytes;
  return offset;
}

/// Which of the names that a variable declares this is.
std::optional<uint32_t> number_in(const ptx::Variable& variable, std::string_view name) {
  if (variable.numbered == 0) return name == variable.name ? std::optional(0U) : std::nullopt;
  if (!name.starts_with(variable.name)) return std::nullopt;
  uint32_t number = 0;
  const auto [end, error] =
      std::from_chars(name.begin() + variable.name.size(), name.end(), number);
  if (error != std::errc() || end != name.end() || number >= variable.numbered) return std::nullopt;
  return number;
}

}  // namespace

void Symbols::close_scope() {
  symbols_.resize(scope_starts_.back());
  scope_starts_.pop_back();
}

void Symbols::declare(const ptx::Variable& variable) {
  switch (variable.storage) {
    case ptx::Storage::Register:
      symbols_.push_back({&variable, program_.rows});
      program_.rows += rows_of(variable) * std::max(variable.numbered, 1U);
      break;
    case ptx::Storage::Parameter:
      declare_at(variable, Space::Argument, append(program_.local_bytes, variable));
      break;
    case ptx::Storage::Local:
      declare_at(variable, Space::Local, append(program_.local_bytes, variable));
      break;
    case ptx::Storage::Shared: declare_at(variable, Space::Shared, 0); break;
    case ptx::Storage::Global:
    case ptx::Storage::Constant:
      fail_at_line(variable.line, {variable.name, " must be declared outside functions"});
  }
}

void Symbols::declare_kernel_parameter(const ptx::Variable& variable) {
  const uint32_t offset = append(program_.parameter_bytes, variable);
  program_.parameters.push_back({offset, static_cast<uint32_t>(variable.bytes)});
  declare_at(variable, Space::Parameter, offset);
}

void Symbols::declare_at(const ptx::Variable& variable, Space space, uint64_t address) {
  symbols_.push_back({&variable, kNoSlot, space, address});
}

std::optional<Symbol> Symbols::find(std::string_view name) {
  for (size_t i = symbols_.size(); i-- > 0;) {
    const std::optional<uint32_t> number = number_in(*symbols_[i].variable, name);
    if (!number) continue;
    Symbol symbol = symbols_[i];
    if (symbol.is_register()) symbol.slot += *number * rows_of(*symbol.variable);
    if (symbol.space == Space::Shared) symbol.address = shared_address(*symbol.variable);
    return symbol;
  }
  return std::nullopt;
}

uint64_t Symbols::shared_address(const ptx::Variable& variable) {
  if (variable.is_extern) {
    dynamic_alignment_ = std::max(dynamic_alignment_, variable.alignment);
    return 0;
  }
  for (const auto& [placed, address] : shared_addresses_) {
    if (placed == &variable) return address;
  }
  const uint64_t address = kSharedBase + append(program_.static_shared_bytes, variable);
  shared_addresses_.emplace_back(&variable, address);
  return address;
}

void Symbols::align_dynamic_shared() {
  program_.static_shared_bytes = round_up(program_.static_shared_bytes, dynamic_alignment_);
}

}  // namespace frit::emulator
