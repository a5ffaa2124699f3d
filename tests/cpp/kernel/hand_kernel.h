#pragma once

#include <functional>

#include "kernel/ir/builder.h"
#include "kernel/ir/ir.h"

namespace frit::kernel {

struct KernelHolder {
  Kernel held;
};

/// A GPU kernel that a test writes instruction by instruction, with 32-bit indices.
class HandKernel : private KernelHolder, public Builder {
 public:
  explicit HandKernel(int inputs = 2, int outputs = 2, int integers = 2) : Builder(held) {
    held.input_slots = inputs;
    held.tensor_slots = inputs + outputs;
    held.integers.resize(integers);
  }

  /// Adds a nest, and gives the kernel.
  Kernel& launch(int threads, const std::function<void()>& fill, int blocks = 1) {
    held.nests.push_back(
        {.body = nest(fill), .grid = {blocks}, .threads = threads, .shared_bytes = 16384});
    return held;
  }

  Id input(int k, DType dtype = DType::Float32) { return add({dtype}, BufferParameter{k}); }
  Id output(int k, DType dtype = DType::Float32) { return input(held.input_slots + k, dtype); }
  Id shared(Id offset, DType dtype = DType::Float32, std::optional<Swizzle> swizzle = {}) {
    return append({dtype}, Scratch{.offset = offset, .is_shared = true, .swizzle = swizzle});
  }

  Id number(int64_t value) { return constant({DType::Int32}, value); }
  Id size(int k) { return add({DType::Int32}, Parameter{held.integer_slot(k)}); }
  Id thread() { return add({DType::Int32}, ThreadIndex{}); }
  Id block() { return add({DType::Int32}, BlockIndex{}); }
  Id lane_numbers(int lanes) { return add({DType::Int32, lanes}, LaneIndex{}); }

  Id arithmetic(graph::Op op, Id a, Id b) {
    return add(type(a),
               Apply{.op = op, .operands = {a, splat(b, type(a).lanes)}, .is_index = true});
  }
  Id plus(Id a, Id b) { return arithmetic(graph::Op::Add, a, b); }
  Id times(Id a, int64_t b) { return arithmetic(graph::Op::Mul, a, number(b)); }
  Id over(Id a, int64_t b) { return add(type(a), Quotient{a, number(b)}); }
  Id modulo(Id a, int64_t b) { return arithmetic(graph::Op::Sub, a, times(over(a, b), b)); }
  Id below(Id a, Id b) { return apply(graph::Op::Lt, DType::Bool, {a, b}); }

  Id load(const Address& address, int lanes = 1, Mask mask = {}) {
    return append({type(address.buffer).dtype, lanes}, Load{address, mask});
  }
  Id store(const Address& address, Id value, Mask mask = {}) {
    return append(type(value), Store{address, value, mask});
  }
  Id exchange(Id value, Exchange::Partner partner, int distance, int team) {
    return append(type(value), Exchange{value, partner, distance, team});
  }
  void barrier(int team) { append({}, Barrier{team}); }
};

}  // namespace frit::kernel
