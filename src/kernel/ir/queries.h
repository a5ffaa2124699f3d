#pragma once

#include <optional>
#include <variant>

#include "kernel/ir/ir.h"
#include "support/match.h"
#include "target/target.h"

// Small questions about instructions.

namespace frit::kernel {

template <typename... Operations>
bool is_one_of(const Operation& operation) {
  return (std::holds_alternative<Operations>(operation) || ...);
}

/// Null unless it is a loop or a branch.
inline const Block* body_of(const Operation& operation) {
  if (const auto* loop = std::get_if<For>(&operation)) return &loop->body;
  if (const auto* branch = std::get_if<If>(&operation)) return &branch->body;
  return nullptr;
}

/// Null unless it is a `Load`, a `Store` or a `Combine`.
inline const Address* address_of(const Operation& operation) {
  if (const auto* load = std::get_if<Load>(&operation)) return &load->address;
  if (const auto* store = std::get_if<Store>(&operation)) return &store->address;
  if (const auto* combine = std::get_if<Combine>(&operation)) return &combine->address;
  return nullptr;
}

/// The type of an instruction's value, or of the value that it stores, assigns or tests.
inline Type working_type(const Kernel& kernel, Id id) {
  const Id value = match(
      kernel.instructions[id].operation, [](const Store& op) { return op.value; },
      [](const Combine& op) { return op.value; }, [](const Assign& op) { return op.value; },
      [](const FailIf& op) { return op.condition; }, [&](const auto&) { return id; });
  return kernel.type(value);
}

inline std::optional<Literal> constant_of(const Kernel& kernel, Id id) {
  const auto* constant = kernel.as<Constant>(id);
  return constant != nullptr ? std::optional(constant->value) : std::nullopt;
}

inline std::optional<int64_t> integer_of(const Kernel& kernel, Id id) {
  const std::optional<Literal> constant = constant_of(kernel, id);
  if (!constant || !is_integer(constant->dtype)) return std::nullopt;
  return std::get<int64_t>(constant->number());
}

/// Calls `visit` with each instruction of a block, and after a loop or a branch, with its own.
template <typename Visit>
void walk(const Kernel& kernel, const Block& block, const Visit& visit) {
  for (const Id id : block) {
    visit(id);
    if (const Block* body = body_of(kernel.instructions[id].operation)) walk(kernel, *body, visit);
  }
}

}  // namespace frit::kernel
