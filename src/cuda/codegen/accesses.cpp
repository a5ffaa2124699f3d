#include "cuda/codegen/accesses.h"

#include <utility>
#include <vector>

#include "cuda/instructions/cooperation.h"
#include "cuda/instructions/memory.h"
#include "support/text.h"

namespace frit::cuda {
namespace {

using kernel::Id;

constexpr std::string_view kSwizzle = R"(
// Moves the 16-byte chunks of each row, so that a column lies in different banks.
$T swizzle($T element, int row_length, int chunk_length) {
  return element ^ (($U)element / row_length % 8 * chunk_length);
})";

class AccessWriter {
 public:
  AccessWriter(const kernel::Kernel& kernel, const Signature& signature, Prelude& prelude,
               Values& values)
      : kernel_(kernel), signature_(signature), prelude_(prelude), values_(values) {}

  void write(Id id, const kernel::Scratch& scratch) {
    if (scratch.is_shared) prelude_.declare("extern __shared__ __align__(16) char shared[];");
    const std::string_view memory = scratch.is_shared ? "shared" : "scratch";
    const std::string type = strformat("{}*", element_name(values_.type(id).dtype));
    const std::string name = values_.new_name(memory);
    values_.statement(
        strformat("{} const {} = {};", type, name,
                  c_cast(type, sum({std::string(memory)}, values_.lane(scratch.offset)))));
    values_.set(id, {name});
  }

  void write(Id id, const kernel::Load& load) {
    const kernel::Address& address = load.address;
    if (address.width > 1) {
      write_parts(address, load.mask, id, /*is_load=*/true);
    } else if (load.mask) {
      const std::string function = define_load(prelude_, access_of(address, load.mask));
      values_.define(
          id, call(function, {pointer(address, current_lane(id)), values_.lane(*load.mask)}));
    } else if (access_of(address, {}).space == Space::ReadOnly) {
      // The compiler does not infer this of a pointer that it has handed to `asm`.
      values_.define(id, call("__ldg", {pointer(address, current_lane(id))}));
    } else {
      values_.define(id,
                     subscript(values_.lane(address.buffer), offset(address, current_lane(id))));
    }
  }

  void write(Id /*id*/, const kernel::Store& store) {
    const kernel::Address& address = store.address;
    if (address.width > 1) {
      write_parts(address, store.mask, store.value, /*is_load=*/false);
      return;
    }
    const Expression k = current_lane(store.value);
    const Expression value = values_.lane(store.value);
    if (store.mask) {
      const std::string function = define_store(prelude_, access_of(address, store.mask));
      values_.statement(strformat(
          "{};", call(function, {pointer(address, k), value, values_.lane(*store.mask)})));
    } else {
      values_.statement(strformat(
          "{} = {};", subscript(values_.lane(address.buffer), offset(address, k)), value));
    }
  }

  void write(Id /*id*/, const kernel::Combine& combine) {
    const Expression atomic = write_atomic(
        prelude_, combine.combiner, values_.type(combine.value).dtype,
        pointer(combine.address, current_lane(combine.value)), values_.lane(combine.value));
    values_.statement(combine.mask ? strformat("if ({}) {};", values_.lane(*combine.mask), atomic)
                                   : strformat("{};", atomic));
  }

  void write(Id id, const kernel::Copy& copy) {
    const auto [dtype, lanes] = values_.type(id);
    const Expression k{lanes == copy.to.width ? "0" : "k"};
    const Expression copied =
        call(define_copy(prelude_, dtype, copy.to.width),
             {pointer(copy.to, k), pointer(copy.from, k), values_.lane(copy.mask)});
    write_for_each_part(lanes, copy.to.width, copied);
  }

  void write(Id id, const kernel::LoadMatrices& load) {
    const DType dtype = values_.type(load.address.buffer).dtype;
    const Expression fragments = values_.declare_array(id);
    values_.lines().add(strformat("{};", call(define_matrix_load(prelude_, dtype, load.transposes),
                                              {fragments, pointer(load.address, {"0"})})));
  }

 private:
  Access access_of(const kernel::Address& address, const kernel::Mask& mask) const {
    const auto& [type, buffer] = kernel_.instructions[address.buffer];
    Access access{.dtype = type.dtype, .width = address.width};
    if (const auto* parameter = std::get_if<kernel::BufferParameter>(&buffer)) {
      access.space = signature_.space_of(parameter->slot);
    } else if (std::get<kernel::Scratch>(buffer).is_shared) {
      access.space = Space::Shared;
    }
    if (mask) {
      const bool is_whole = address.width == 1 || values_.is_uniform(*mask);
      access.mask = is_whole ? Access::Mask::Whole : Access::Mask::PerLane;
    }
    return access;
  }

  /// The element at which the part that starts at lane `k` is found.
  Expression offset(const kernel::Address& address, const Expression& k) {
    Expression element = sum(values_.lane(address.offset),
                             address.lane_offsets ? values_.lane(*address.lane_offsets, k) : k);
    const auto& [type, buffer] = kernel_.instructions[address.buffer];
    const auto* scratch = std::get_if<kernel::Scratch>(&buffer);
    if (scratch == nullptr || !scratch->swizzle) return element;
    return call(prelude_.define(kSwizzle),
                {element,
                 {std::to_string(scratch->swizzle->period)},
                 {std::to_string(kWidestAccessBytes / size_of(type.dtype))}});
  }

  Expression pointer(const kernel::Address& address, const Expression& k) {
    return sum(values_.lane(address.buffer), offset(address, k));
  }

  Expression current_lane(Id value) const { return {values_.type(value).lanes == 1 ? "0" : "k"}; }

  void write_parts(const kernel::Address& address, const kernel::Mask& mask, Id vector,
                   bool is_load) {
    const int lanes = values_.type(vector).lanes;
    const Expression k{lanes == address.width ? "0" : "k"};
    const Access access = access_of(address, mask);
    const Expression registers = is_load ? values_.declare_array(vector) : values_.array(vector);
    std::vector<Expression> arguments = {pointer(address, k), sum(registers, k)};
    if (is_load) std::swap(arguments[0], arguments[1]);
    if (access.mask == Access::Mask::Whole) arguments.push_back(values_.lane(*mask));
    if (access.mask == Access::Mask::PerLane) arguments.push_back(sum(values_.array(*mask), k));
    const std::string function =
        is_load ? define_load(prelude_, access) : define_store(prelude_, access);
    write_for_each_part(lanes, address.width, call(function, arguments));
  }

  void write_for_each_part(int lanes, int width, const Expression& access) {
    const std::string statement = strformat("{};", access);
    if (lanes == width) {
      values_.lines().add(statement);
    } else {
      values_.lines().unrolled(lanes, width, {statement});
    }
  }

  const kernel::Kernel& kernel_;
  const Signature& signature_;
  Prelude& prelude_;
  Values& values_;
};

}  // namespace

bool write_access(Id id, const kernel::Kernel& kernel, const Signature& signature, Prelude& prelude,
                  Values& values) {
  AccessWriter writer(kernel, signature, prelude, values);
  const auto write = [&](const auto& op) {
    constexpr bool kIsAccess = requires { writer.write(id, op); };
    if constexpr (kIsAccess) writer.write(id, op);
    return kIsAccess;
  };
  return std::visit(write, kernel.instructions[id].operation);
}

}  // namespace frit::cuda
