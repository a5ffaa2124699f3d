#include "cpu/codegen/control.h"

#include "cpu/codegen/memory_writer.h"
#include "cpu/codegen/operators.h"

namespace frit::cpu {

Values iterate(const Values& initial, const std::function<Iteration(const Values&)>& step) {
  Writer& writer = *initial.front().writer;
  const std::string before = writer.current_block();
  const std::string head = writer.new_label("iterate");
  const std::string latch = writer.new_label("latch");
  const std::string after = writer.new_label("iterated");

  writer.continue_at(head);
  Values state;
  Values next;
  for (const Value& first : initial) {
    next.push_back({&writer, first.type, writer.new_register()});
    state.push_back(writer.define(first.type, "phi {} [{}, %{}], [{}, %{}]", first.type, first.name,
                                  before, next.back().name, latch));
  }
  const Iteration iteration = step(state);

  // The phis had to name their next values before `step` made them; these copies supply the names.
  writer.continue_at(latch);
  for (size_t i = 0; i < next.size(); ++i) {
    writer.emit("{} = bitcast {} to {}", next[i].name, iteration.state[i], next[i].type);
  }
  writer.emit("br {}, label %{}, label %{}", iteration.continues, head, after);
  writer.begin_block(after);
  return next;
}

Value for_each_lane(std::span<const Value> operands,
                    const std::function<Value(const Values&)>& body, int lanes) {
  Writer& writer = *operands.front().writer;
  const Type type = operands.front().type;
  if (type.lanes <= lanes) return body({operands.begin(), operands.end()});

  // Results overwrite the first operand.
  std::vector<std::string> slots;
  for (const Value& operand : operands) {
    slots.push_back(writer.stack_slot(size_of(operand.type.dtype) * type.lanes));
    write_store(operand, {slots.back()}, {});
  }
  iterate({writer.constant({DType::Int64, 1}, int64_t{0})}, [&](const Values& state) {
    const Value& lane = state[0];
    std::vector<std::string> addresses;
    Values elements;
    for (size_t i = 0; i < operands.size(); ++i) {
      const DType dtype = operands[i].type.dtype;
      addresses.push_back(write_pointer(writer, dtype, slots[i], lane.name));
      elements.push_back(write_load(writer, {dtype, lanes}, {addresses[i]}, {}));
    }
    write_store(body(elements), {addresses.front()}, {});
    const Value next_lane = lane + lanes;
    return Iteration{{next_lane}, next_lane < type.lanes};
  });
  return write_load(writer, type, {slots.front()}, {});
}

Value for_each_part(const Values& operands, int lanes,
                    const std::function<Value(const Values&)>& part) {
  const int half = operands.front().type.lanes / 2;
  if (half < lanes) return part(operands);
  const auto on_half_from = [&](int first) {
    Values halves;
    for (const Value& whole : operands) {
      halves.push_back(shuffle(whole, whole, half, [&](int lane) { return first + lane; }));
    }
    return for_each_part(halves, lanes, part);
  };
  const Value lower = on_half_from(0);
  return shuffle(lower, on_half_from(half), 2 * half, std::identity());
}

Value call_library(std::string_view function, std::span<const Value> operands) {
  return for_each_lane(operands, [&](const Values& arguments) {
    const Value& x = arguments.front();
    const std::string name = strformat("{}{}", function, x.type.dtype == DType::Float32 ? "f" : "");
    return arguments.size() == 1 ? x.writer->call(x.type, name, {x})
                                 : x.writer->call(x.type, name, {x, arguments[1]});
  });
}

Value unless_rare(const Value& usual, const Value& is_rare, const std::function<Value()>& rare) {
  Writer& writer = *usual.writer;
  const std::string cold = writer.new_label("rare");
  const std::string merge = writer.new_label("usual");
  writer.emit(R"(br {}, label %{}, label %{}, !prof !{{!"branch_weights", i32 1, i32 {}}})",
              any(is_rare), cold, merge, 1 << 20);
  const std::string usual_end = writer.current_block();

  writer.begin_block(cold);
  const Value mended = select(is_rare, rare(), usual);
  const std::string cold_end = writer.current_block();

  writer.continue_at(merge);
  return writer.define(usual.type, "phi {} [{}, %{}], [{}, %{}]", usual.type, usual.name, usual_end,
                       mended.name, cold_end);
}

}  // namespace frit::cpu
