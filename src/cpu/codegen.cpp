#include "cpu/codegen.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>
#include <vector>

#include "cpu/elementwise.h"
#include "cpu/memory_writer.h"
#include "cpu/writer.h"
#include "support/match.h"
#include "support/text.h"

namespace frit::cpu {
namespace {

using kernel::Id;

/// "<i32 0, i32 3>". A negative lane is poison.
std::string lane_list(Type element, const std::vector<int>& lanes) {
  return "<" +
         join(lanes, ", ",
              [&](int lane) {
                return lane < 0 ? strformat("{} poison", element)
                                : strformat("{} {}", element, lane);
              }) +
         ">";
}

class Generator {
 public:
  Generator(const kernel::Kernel& kernel, const Machine& machine)
      : kernel_(kernel), writer_(machine), values_(kernel.instructions.size()) {}

  std::string run() {
    for (size_t nest = 0; nest < kernel_.nests.size(); ++nest) {
      writer_.begin_function(nest_name(nest), "ptr %slots, ptr %bounds, ptr %scratch, ptr %failed");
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
            write_if(branch.condition, [&] { write_block(branch.body); });
          },
          [&](const kernel::FailIf& failure) {
            write_if(failure.condition,
                     [&] { writer_.emit("store atomic i8 1, ptr %failed monotonic, align 1"); });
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
      const Value is_below = writer_.define(
          {DType::Bool}, strformat("icmp slt i64 {}, {}", counter, values_[loop.end].name));
      writer_.emit(strformat("br {}, label %{}, label %{}", is_below, head, exit));
    };
    enter_below_end(values_[loop.begin].name);
    writer_.begin_block(head);
    values_[id] = writer_.define(
        {DType::Int64},
        strformat("phi i64 [{}, %{}], [{}, %{}]", values_[loop.begin].name, before, next, latch));
    write_block(loop.body);
    continue_at(latch);
    writer_.emit(strformat("{} = add nsw {}, {}", next, values_[id], loop.step));
    enter_below_end(next);
    writer_.begin_block(exit);
  }

  template <typename Then>
  void write_if(Id condition, Then then) {
    const std::string taken = writer_.new_label("then");
    const std::string done = writer_.new_label("done");
    writer_.emit(strformat("br {}, label %{}, label %{}", values_[condition], taken, done));
    writer_.begin_block(taken);
    then();
    continue_at(done);
  }

  void write_streamed(Id condition, const std::vector<const kernel::Store*>& stores) {
    has_streamed_ = true;
    std::vector<Location> locations;
    for (const kernel::Store* store : stores) locations.push_back(locate(store->address));
    const std::string stream = writer_.new_label("stream");
    const std::string cache = writer_.new_label("cache");
    const std::string done = writer_.new_label("stored");
    writer_.emit(strformat("br {}, label %{}, label %{}", values_[condition], stream, cache));
    writer_.begin_block(stream);
    for (size_t k = 0; k < stores.size(); ++k) {
      write_streaming_store(values_[stores[k]->value], locations[k].pointer, stores[k]->alignment);
    }
    writer_.emit(strformat("br label %{}", done));
    writer_.begin_block(cache);
    for (size_t k = 0; k < stores.size(); ++k)
      write_store(values_[stores[k]->value], locations[k], {});
    continue_at(done);
  }

  void continue_at(const std::string& label) {
    writer_.emit(strformat("br label %{}", label));
    writer_.begin_block(label);
  }

  std::optional<Value> optional(std::optional<Id> id) const {
    return id ? std::optional(values_[*id]) : std::nullopt;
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

  // A buffer's value is a pointer, whose type is that of its elements.
  Value value_of(Type type, const kernel::BufferParameter& op) {
    return writer_.define(type, strformat("load ptr, ptr {}, align 8", word("%slots", op.slot)));
  }

  Value value_of(Type type, const kernel::Scratch& op) {
    return {&writer_, type,
            write_pointer(writer_, DType::UInt8, "%scratch", values_[op.offset].name)};
  }

  Value value_of(Type type, const kernel::ShareBound& op) {
    return write_load(writer_, type, {word("%bounds", 2 * op.loop + (op.is_end ? 1 : 0))}, {});
  }

  Value value_of(Type type, const kernel::Apply& op) {
    std::vector<Value> operands;
    for (const Id operand : op.operands) operands.push_back(values_[operand]);
    return write_elementwise(op.op, type.dtype, operands);
  }

  Value value_of(Type type, const kernel::Quotient& op) {
    return writer_.define(type,
                          strformat("udiv {}, {}", values_[op.dividend], values_[op.divisor].name));
  }

  Value value_of(Type type, const kernel::LaneIndex& /*op*/) {
    std::vector<int> numbers(type.lanes);
    std::iota(numbers.begin(), numbers.end(), 0);
    return {&writer_, type, lane_list({type.dtype}, numbers)};
  }

  Value value_of(Type type, const kernel::Splat& op) {
    return write_splat(values_[op.scalar], type.lanes);
  }

  /// Folds in one source at a time, since machines shuffle two registers at once.
  Value value_of(Type type, const kernel::Shuffle& op) {
    const int lanes = type.lanes;
    std::set<int> used;
    for (const int pick : op.picks) used.insert(pick / lanes);
    const int first = *used.begin();
    if (used.size() > 1) used.erase(first);

    Value result = values_[op.sources[first]];
    std::vector<int> places(lanes, -1);
    for (int lane = 0; lane < lanes; ++lane) {
      if (op.picks[lane] / lanes == first) places[lane] = op.picks[lane] % lanes;
    }
    for (const int source : used) {
      for (int lane = 0; lane < lanes; ++lane) {
        if (op.picks[lane] / lanes == source) places[lane] = lanes + op.picks[lane] % lanes;
      }
      result = writer_.define(
          type, strformat("shufflevector {}, {}, <{} x i32> {}", result,
                          values_[op.sources[source]], lanes, lane_list({DType::Int32}, places)));
      for (int lane = 0; lane < lanes; ++lane) places[lane] = places[lane] < 0 ? -1 : lane;
    }
    return result;
  }

  Value value_of(Type type, const kernel::AnyLane& op) {
    const Value& mask = values_[op.mask];
    return writer_.call(type, "llvm.vector.reduce.or." + mangled(mask.type), {mask});
  }

  Value value_of(Type type, const kernel::Load& op) {
    return write_load(writer_, type, locate(op.address), optional(op.mask));
  }

  const kernel::Kernel& kernel_;
  Writer writer_;
  std::vector<Value> values_;
  bool has_streamed_ = false;
};

}  // namespace

std::string nest_name(size_t nest) { return strformat("nest{}", nest); }

std::string generate(const kernel::Kernel& kernel, const Machine& machine) {
  return Generator(kernel, machine).run();
}

}  // namespace frit::cpu
