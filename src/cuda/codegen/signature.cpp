#include "cuda/codegen/signature.h"

#include <algorithm>

#include "cuda/instructions/failures.h"
#include "cuda/instructions/lines.h"
#include "support/match.h"
#include "support/text.h"

namespace frit::cuda {
namespace {

/// CUDA allows 4 KB of parameters. Each takes at most 8 bytes, and two may follow the slots.
constexpr size_t kMostSlots = 4096 / 8 - 2;

/// Left to fit the most threads on a processor, ptxas would move each load of a batch down to its
/// use, or spill. This many threads have 64 registers each.
constexpr int kThreadsBesideBatches = 1024;

constexpr std::string_view kArgument = R"(
template <typename T>
T argument(const long long* table, int k) { return *(const T*)(table + k); })";

constexpr std::string_view kShifted = R"(
template <typename T>
T* shifted(T* base, long long start, long long last, long long bytes) {
  return (T*)((const char*)base + (start < 0 ? 0 : start > last ? last : start) * bytes);
})";

}  // namespace

Signature::Signature(const kernel::Kernel& kernel, size_t nest, std::span<const kernel::Id> live)
    : kernel_(kernel),
      entry_{.name = strformat("frit_kernel{}", nest), .threads = kernel.nests[nest].threads} {
  for (const kernel::Id id : live) {
    const DType dtype = kernel.instructions[id].type.dtype;
    match(
        kernel.instructions[id].operation,
        [&](const kernel::Parameter& op) {
          // An integer may be read at two widths.
          Slot& slot = slots_.try_emplace(op.slot, Slot{dtype}).first->second;
          slot.dtype = std::max(slot.dtype, dtype);
        },
        [&](const kernel::BufferParameter& op) {
          slots_.try_emplace(op.slot, Slot{.dtype = dtype, .is_buffer = true});
        },
        [&](const kernel::Load& op) {
          const kernel::Operation& buffer = kernel.instructions[op.address.buffer].operation;
          if (const auto* parameter = std::get_if<kernel::BufferParameter>(&buffer)) {
            slots_.at(parameter->slot).is_loaded = true;
          }
        },
        [&](const kernel::Scratch& op) { entry_.uses_scratch |= !op.is_shared; },
        [&](const kernel::For& op) { has_batches_ |= op.is_unrolled; },
        [&](const kernel::FailIf&) { entry_.may_fail = true; }, [](const auto&) {});
  }
  for (const kernel::Kernel::Shift& shift : kernel.shifts) {
    if (!slots_.contains(shift.slot)) continue;
    shifts_.push_back(shift);
    entry_.may_fail |= !shift.clamps;
    slots_[shift.start_slot] = {.dtype = shift.start_dtype, .is_buffer = true};
    for (const int integer : {shift.last, shift.stride}) slots_[kernel.integer_slot(integer)] = {};
  }
  for (const auto& [number, slot] : slots_) entry_.slots.push_back(number);
  entry_.reads_table = slots_.size() > kMostSlots;
}

std::string Signature::name_of(int slot) const {
  if (slot < kernel_.input_slots) return strformat("in{}", slot);
  if (slot < kernel_.tensor_slots) return strformat("out{}", slot - kernel_.input_slots);
  return strformat("n{}", slot - kernel_.integer_slot(0));
}

std::string Signature::type_of(int slot) const {
  const Slot& held = slots_.at(slot);
  if (!held.is_buffer) return std::string(type_name(held.dtype));
  return strformat("{}{}*", slot < kernel_.input_slots ? "const " : "", element_name(held.dtype));
}

Space Signature::space_of(int slot) const {
  const bool is_written =
      slot >= kernel_.input_slots || std::ranges::count(kernel_.overwritten_slots, slot) != 0;
  return is_written ? Space::Global : Space::ReadOnly;
}

// An output that is read back may have been written by another thread, which is aliasing too.
bool Signature::is_unaliased(int slot) const {
  const Slot& held = slots_.at(slot);
  return held.is_buffer && (space_of(slot) == Space::ReadOnly ||
                            (kernel_.overwritten_slots.empty() && !held.is_loaded));
}

std::string Signature::declaration() const {
  std::vector<std::string> parameters;
  if (entry_.reads_table) {
    parameters.emplace_back("const long long* __restrict__ table");
  } else {
    for (const int slot : entry_.slots) {
      parameters.push_back(strformat("{} {}{}", type_of(slot),
                                     is_unaliased(slot) ? "__restrict__ " : "", name_of(slot)));
    }
  }
  if (entry_.uses_scratch) parameters.emplace_back("char* scratch");
  if (entry_.may_fail) parameters.emplace_back("Failure* failure");
  Lines lines;
  const int blocks = std::max(kThreadsBesideBatches / entry_.threads, 1);
  lines.add(strformat(R"(extern "C" __global__ void __launch_bounds__({}{}))", entry_.threads,
                      has_batches_ ? strformat(", {}", blocks) : ""));
  lines.open(strformat("{}({})", entry_.name, join(parameters)));
  return lines.text();
}

std::vector<std::string> Signature::prologue(Prelude& prelude) const {
  std::vector<std::string> statements;
  std::map<int, std::string> pointers;
  for (const kernel::Kernel::Shift& shift : shifts_) {
    const Expression start{strformat("*{}", argument(prelude, shift.start_slot))};
    const Expression last = argument(prelude, kernel_.integer_slot(shift.last));
    if (!shift.clamps) {
      // Every thread reads the same start, so none is left waiting at a barrier.
      statements.push_back(strformat("if ({0} < 0 || {0} > {1}) return {2};", start, last,
                                     write_start_failure(prelude, start, last)));
    }
    std::string& pointer = pointers[shift.slot];
    if (pointer.empty()) pointer = to_string(argument(prelude, shift.slot));
    pointer = strformat("{}({}, {}, {}, {})", prelude.define(kShifted), pointer, start, last,
                        argument(prelude, kernel_.integer_slot(shift.stride)));
  }
  for (const auto& [slot, pointer] : pointers) {
    statements.push_back(strformat("{} {}_slice = {};", type_of(slot), name_of(slot), pointer));
  }
  return statements;
}

Expression Signature::argument(Prelude& prelude, int slot) const {
  if (!entry_.reads_table) return {name_of(slot)};
  const auto place = std::ranges::lower_bound(entry_.slots, slot) - entry_.slots.begin();
  return {strformat("{}<{}>(table, {})", prelude.define(kArgument), type_of(slot), place)};
}

Expression Signature::read(Prelude& prelude, int slot, DType dtype) const {
  const bool is_shifted = std::ranges::count(shifts_, slot, &kernel::Kernel::Shift::slot) != 0;
  Expression value = is_shifted ? Expression{name_of(slot) + "_slice"} : argument(prelude, slot);
  const Slot& held = slots_.at(slot);
  if (held.dtype == dtype) return value;
  return c_cast(
      held.is_buffer ? strformat("{}*", element_name(dtype)) : std::string(type_name(dtype)),
      value);
}

}  // namespace frit::cuda
