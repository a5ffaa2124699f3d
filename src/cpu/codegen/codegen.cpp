#include "cpu/codegen/codegen.h"

#include <limits>
#include <map>
#include <vector>

#include "cpu/codegen/convert.h"
#include "cpu/codegen/elementwise.h"
#include "cpu/codegen/memory_writer.h"
#include "cpu/codegen/operators.h"
#include "cpu/codegen/paired_lanes.h"
#include "cpu/codegen/products.h"
#include "cpu/codegen/writer.h"
#include "support/fail.h"
#include "support/match.h"
#include "support/transformed.h"

namespace frit::cpu {
namespace {

using kernel::Id;

class Generator {
 public:
  Generator(const kernel::Kernel& kernel, const Machine& machine)
      : kernel_(kernel),
        writer_(machine),
        values_(kernel.instructions.size()),
        is_paired_cast_(find_paired_casts(kernel, machine)) {}

  std::string run() {
    for (size_t nest = 0; nest < kernel_.nests.size(); ++nest) {
      writer_.begin_function(nest_name(nest),
                             "ptr %slots, ptr %bounds, ptr %scratch, ptr %failure");
      has_streamed_ = false;
      write_block(kernel_.nests[nest].body);
      if (has_streamed_) {
        writer_.declare("declare void @llvm.x86.sse.sfence()");
        writer_.emit("call void @llvm.x86.sse.sfence()");
      }
      writer_.emit("ret void");
      writer_.end_function();
    }
    return writer_.module();
  }

 private:
  void write_block(const kernel::Block& block) {
    // No kernel reads its outputs, so streaming stores can wait, and share a branch.
    std::map<Id, std::vector<const kernel::Store*>> streamed;
    const auto flush = [&] {
      for (const auto& [condition, stores] : streamed) write_streamed(condition, stores);
      streamed.clear();
    };
    for (const Id id : block) {
      const auto& [kernel_type, operation] = kernel_.instructions[id];
      const Type type{kernel_type.dtype, kernel_type.lanes};
      match(
          operation,
          [&](const kernel::For& loop) {
            flush();
            write_loop(id, loop);
          },
          [&](const kernel::If& branch) {
            flush();
            write_if(values_[branch.condition], [&] { write_block(branch.body); });
          },
          [&](const kernel::FailIf& failure) { write_failure(failure); },
          [&](const kernel::Assign& assign) {
            write_store(values_[assign.value], {values_[assign.variable].name}, {});
          },
          [&](const kernel::Prefetch& prefetch) {
            write_prefetch(writer_, locate(prefetch.address).pointer);
          },
          [&](const kernel::Store& store) {
            if (store.streams_if) {
              streamed[*store.streams_if].push_back(&store);
            } else {
              write_store(values_[store.value], locate(store.address), optional(store.mask));
            }
          },
          [&](const kernel::Apply& op) {
            values_[id] = is_paired_cast_[id]
                              ? convert_paired(values_[op.operands[0]], type.dtype)
                              : write_elementwise(op.op, type.dtype, values_of(op.operands));
          },
          [&](const auto& op) { values_[id] = value_of(type, op); });
    }
    flush();
  }

  void write_loop(Id id, const kernel::For& loop) {
    const std::string before = writer_.current_block();
    const std::string head = writer_.new_label("loop");
    const std::string latch = writer_.new_label("latch");
    const std::string exit = writer_.new_label("exit");
    const std::string next = writer_.new_register();
    const auto enter_below_end = [&](const std::string& counter) {
      const Value is_below =
          writer_.define({DType::Bool}, "icmp slt i64 {}, {}", counter, values_[loop.end].name);
      writer_.emit("br {}, label %{}, label %{}", is_below, head, exit);
    };
    enter_below_end(values_[loop.begin].name);
    writer_.begin_block(head);
    values_[id] = writer_.define({DType::Int64}, "phi i64 [{}, %{}], [{}, %{}]",
                                 values_[loop.begin].name, before, next, latch);
    write_block(loop.body);
    writer_.continue_at(latch);
    writer_.emit("{} = add nsw {}, {}", next, values_[id], loop.step);
    enter_below_end(next);
    writer_.begin_block(exit);
  }

  void write_if(const Value& condition, const auto& then) {
    const std::string taken = writer_.new_label("then");
    const std::string done = writer_.new_label("done");
    writer_.emit("br {}, label %{}, label %{}", condition, taken, done);
    writer_.begin_block(taken);
    then();
    writer_.continue_at(done);
  }

  /// The first thread to fail fills in the `Failure`.
  void write_failure(const kernel::FailIf& failure) {
    write_if(combine_lanes(graph::Op::Or, values_[failure.condition]), [&] {
      const Failure::Kind kind = failure.index ? Failure::Kind::Index : Failure::Kind::Message;
      const std::string exchange = writer_.new_register();
      writer_.emit("{} = cmpxchg ptr %failure, i64 0, i64 {} monotonic monotonic", exchange,
                   static_cast<int64_t>(kind));
      const Value is_first =
          writer_.define({DType::Bool}, "extractvalue {{i64, i1}} {}, 1", exchange);
      write_if(is_first, [&] { write_failure_details(failure); });
    });
  }

  void write_failure_details(const kernel::FailIf& failure) {
    if (!failure.index || !failure.extent) {
      writer_.emit("store ptr {}, ptr {}", writer_.string_constant(failure.message),
                   word("%failure", 3));
      return;
    }
    const Value culprits = select(values_[failure.condition], values_[*failure.index],
                                  std::numeric_limits<int64_t>::min());
    write_store(combine_lanes(graph::Op::Max, culprits), {word("%failure", 1)}, {});
    write_store(values_[*failure.extent], {word("%failure", 2)}, {});
  }

  void write_streamed(Id condition, const std::vector<const kernel::Store*>& stores) {
    has_streamed_ = true;
    std::vector<Location> locations;
    for (const kernel::Store* store : stores) locations.push_back(locate(store->address));
    const std::string stream = writer_.new_label("stream");
    const std::string cache = writer_.new_label("cache");
    const std::string done = writer_.new_label("stored");
    writer_.emit("br {}, label %{}, label %{}", values_[condition], stream, cache);
    writer_.begin_block(stream);
    for (size_t k = 0; k < stores.size(); ++k) {
      write_streaming_store(values_[stores[k]->value], locations[k].pointer, stores[k]->alignment);
    }
    writer_.emit("br label %{}", done);
    writer_.begin_block(cache);
    for (size_t k = 0; k < stores.size(); ++k) {
      write_store(values_[stores[k]->value], locations[k], {});
    }
    writer_.continue_at(done);
  }

  std::optional<Value> optional(std::optional<Id> id) const {
    return id ? std::optional(values_[*id]) : std::nullopt;
  }

  std::vector<Value> values_of(const std::vector<Id>& ids) const {
    return transformed(ids, [&](Id id) { return values_[id]; });
  }

  Location locate(const kernel::Address& address) {
    const Value& buffer = values_[address.buffer];
    return {write_pointer(writer_, buffer.type.dtype, buffer.name, values_[address.offset].name),
            optional(address.lane_offsets)};
  }

  std::string word(const std::string& array, int position) {
    return write_pointer(writer_, DType::Int64, array, std::to_string(position));
  }

  Value value_of(Type type, const kernel::Constant& op) {
    return writer_.constant(op.value, type.lanes);
  }

  Value value_of(Type type, const kernel::Parameter& op) {
    return write_load(writer_, type, {word("%slots", op.slot)}, {});
  }

  /// The instructions that only a GPU has.
  static Value value_of(Type /*type*/, const auto& /*op*/) { unreachable(); }

  // A buffer's value is a pointer, whose type is that of its elements.
  Value value_of(Type type, const kernel::BufferParameter& op) {
    return writer_.define(type, "load ptr, ptr {}, align 8", word("%slots", op.slot));
  }

  Value value_of(Type type, const kernel::Scratch& op) {
    return {&writer_, type,
            write_pointer(writer_, DType::UInt8, "%scratch", values_[op.offset].name)};
  }

  Value value_of(Type type, const kernel::BufferOrZeros& op) {
    return {&writer_, type,
            write_pointer_or_zeros(values_[op.condition], locate({op.buffer, op.offset}).pointer,
                                   op.length * size_of(type.dtype))};
  }

  Value value_of(Type type, const kernel::ShareBound& op) {
    return write_load(writer_, type, {word("%bounds", 2 * op.loop + (op.is_end ? 1 : 0))}, {});
  }

  Value value_of(Type /*type*/, const kernel::MultiplyAdd& op) {
    return write_multiply_add(values_[op.a], values_[op.b], values_[op.sum]);
  }

  Value value_of(Type type, const kernel::Quotient& op) {
    return writer_.define(type, "udiv {}, {}", values_[op.dividend], values_[op.divisor].name);
  }

  Value value_of(Type type, const kernel::LaneIndex& /*op*/) { return lane_numbers(writer_, type); }

  Value value_of(Type type, const kernel::Splat& op) {
    return splat(values_[op.scalar], type.lanes);
  }

  Value value_of(Type /*type*/, const kernel::Shuffle& op) {
    return shuffle(values_of(op.sources), op.picks);
  }

  Value value_of(Type type, const kernel::Regroup& op) {
    return regroup(values_[op.value], type.dtype);
  }

  Value value_of(Type /*type*/, const kernel::Permute& op) {
    return permute(values_[op.table], values_[op.indices]);
  }

  Value value_of(Type /*type*/, const kernel::CombineLanes& op) {
    return combine_lanes(op.combiner, values_[op.vector]);
  }

  // A variable is a slot in the frame, which LLVM turns into registers.
  Value value_of(Type type, const kernel::Variable& op) {
    const std::string slot = writer_.stack_slot(type.lanes * size_of(type.dtype));
    write_store(values_[op.initial], {slot}, {});
    return {&writer_, type, slot};
  }

  Value value_of(Type type, const kernel::Read& op) {
    return write_load(writer_, type, {values_[op.variable].name}, {});
  }

  Value value_of(Type type, const kernel::Load& op) {
    return write_load(writer_, type, locate(op.address), optional(op.mask));
  }

  const kernel::Kernel& kernel_;
  Writer writer_;
  std::vector<Value> values_;
  std::vector<bool> is_paired_cast_;
  bool has_streamed_ = false;
};

}  // namespace

std::string nest_name(size_t nest) { return strformat("nest{}", nest); }

std::string generate(const kernel::Kernel& kernel, const Machine& machine) {
  return Generator(kernel, machine).run();
}

}  // namespace frit::cpu
