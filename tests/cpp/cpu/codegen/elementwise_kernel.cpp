#include "cpu/codegen/elementwise_kernel.h"

#include <cstring>

#include "cpu/codegen/control.h"
#include "cpu/codegen/elementwise.h"
#include "cpu/codegen/operators.h"
#include "support/text.h"

namespace frit::cpu {
namespace {

Type stored_type(DType dtype, int lanes) {
  return {dtype == DType::Bool ? DType::UInt8 : dtype, lanes};
}

std::string element_address(std::string_view array, DType dtype, const Value& index) {
  std::string address = index.writer->new_register();
  index.writer->emit("{} = getelementptr {}, ptr {}, {}", address, stored_type(dtype, 1), array,
                     index);
  return address;
}

}  // namespace

std::string write_module(const Operation& operation, const Machine& machine) {
  Writer writer(machine);
  writer.begin_function("run", "ptr %result, ptr %in0, ptr %in1, ptr %in2, i64 %count");
  const Value count{&writer, {DType::Int64, 1}, "%count"};
  iterate({Operand(0).like(count)}, [&](const Values& state) {
    const Value& index = state[0];
    Values operands;
    for (const DType dtype : operation.operands) {
      const Type type = stored_type(dtype, operation.lanes);
      const std::string address =
          element_address(strformat("%in{}", operands.size()), dtype, index);
      const Value loaded = writer.define(type, "load {}, ptr {}, align 1", type, address);
      operands.push_back(dtype == DType::Bool ? loaded != 0 : loaded);
    }
    Value result = write_elementwise(operation.op, operation.result, operands);
    if (operation.result == DType::Bool) result = conversion("zext", result, DType::UInt8);
    writer.emit("store {}, ptr {}, align 1", result,
                element_address("%result", operation.result, index));
    const Value next = index + operation.lanes;
    return Iteration{{next}, next < count};
  });
  writer.emit("ret void");
  writer.end_function();
  return writer.module();
}

ElementwiseKernel::ElementwiseKernel(const Operation& operation, const Machine& machine)
    : operation_(operation), object_(compile_object(write_module(operation, machine), machine)) {}

void ElementwiseKernel::run(void* result, std::span<const void* const> operands,
                            int64_t count) const {
  using Function = void(void*, const void*, const void*, const void*, int64_t);
  const auto operand = [&](size_t i) { return i < operands.size() ? operands[i] : nullptr; };
  reinterpret_cast<Function*>(object_.find("run"))(result, operand(0), operand(1), operand(2),
                                                   count);
}

std::vector<Literal> ElementwiseKernel::run(
    const std::vector<std::vector<Literal>>& columns) const {
  const size_t count = columns.front().size();
  const size_t lanes = operation_.lanes;
  const size_t padded = (count + lanes - 1) / lanes * lanes;

  std::vector<std::vector<char>> arrays;
  std::vector<const void*> operands;
  for (const std::vector<Literal>& column : columns) {
    const size_t size = size_of(column.front().dtype);
    char* array = arrays.emplace_back(padded * size).data();
    for (size_t i = 0; i < padded; ++i)
      std::memcpy(array + i * size, &column[i % count].bits, size);
    operands.push_back(array);
  }
  const size_t size = size_of(operation_.result);
  std::vector<char> array(padded * size);
  run(array.data(), operands, static_cast<int64_t>(padded));

  std::vector<Literal> results(count, {operation_.result, 0});
  for (size_t i = 0; i < count; ++i) std::memcpy(&results[i].bits, &array[i * size], size);
  return results;
}

std::vector<std::string> runnable_machines() {
  if (!find_machine("").is_x86) return {"", "aarch64"};
  if (!find_machine("x86-64-v3").is_runnable) return {"", "x86-64"};
  return {"", "x86-64-v3", "x86-64"};
}

}  // namespace frit::cpu
