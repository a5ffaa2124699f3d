#include "cuda/instructions/memory.h"

#include <algorithm>
#include <vector>

#include "cuda/instructions/expression.h"
#include "cuda/instructions/lines.h"
#include "support/fail.h"
#include "target/target.h"

namespace frit::cuda {
namespace {

using Mask = Access::Mask;

constexpr std::string_view kCopy = R"ptx(
void copy_async_{0}x{1}($T* to, const $T* from, bool on) {{
  asm volatile("cp.async.{2}.shared.global [%0], [%1], {3}, %2;"
      :: "r"((unsigned)__cvta_generic_to_shared(to)), "l"(from), "r"(on ? {3} : 0) : "memory");
}})ptx";

constexpr std::string_view kCommit = R"ptx(
void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); })ptx";

constexpr std::string_view kAwait = R"ptx(
void await_copies_but_{0}() {{ asm volatile("cp.async.wait_group {0};" ::: "memory"); }})ptx";

constexpr std::string_view kMatrixLoad = R"ptx(
void load_matrices_{0}{1}(int* v, const $T* row) {{
  asm volatile("ldmatrix.sync.aligned.m8n8.x4{2}.shared.b16 {{%0, %1, %2, %3}}, [%4];"
      : "=r"(v[0]), "=r"(v[1]), "=r"(v[2]), "=r"(v[3])
      : "r"((unsigned)__cvta_generic_to_shared(row)) : "memory");
}})ptx";

/// The registers of an access. Lanes of under four bytes are packed into 32-bit words.
struct Words {
  explicit Words(const Access& access)
      : lane_bytes(size_of(access.dtype)),
        lanes_each(std::max(1, 4 / lane_bytes)),
        count(std::max(1, access.width / lanes_each)),
        is_packed(lanes_each > 1),
        is_float(!is_packed && is_floating(access.dtype)),
        bits(8 * lane_bytes * access.width / count) {}

  std::string_view type() const { return is_packed ? "unsigned" : "$T"; }
  char constraint() const { return bits == 64 ? (is_float ? 'd' : 'l') : (is_float ? 'f' : 'r'); }
  /// ".v4.f32"
  std::string suffix() const {
    return strformat("{}.{}{}", count > 1 ? strformat(".v{}", count) : "", is_float ? 'f' : 'u',
                     bits);
  }

  /// The word that holds lane `k`, and where in it.
  std::string word() const { return is_packed ? strformat("w[k / {}]", lanes_each) : "w[k]"; }
  std::string shift() const { return strformat("(k % {} * {})", lanes_each, 8 * lane_bytes); }

  std::string unpack(DType dtype) const {
    if (!is_packed) return word();
    const std::string bits_at = strformat("{} >> {}", word(), shift());
    return dtype == DType::Bool ? strformat("({}) & 0xff", bits_at) : bits_at;
  }

  /// A statement that puts `lane` in its place, which is zero so far.
  std::string pack(std::string_view lane) const {
    if (!is_packed) return strformat("{} = {};", word(), lane);
    return strformat("{} |= ({} & {:#x}u) << {};", word(), lane, (1 << (8 * lane_bytes)) - 1,
                     shift());
  }

  int lane_bytes;
  int lanes_each;
  int count;
  bool is_packed;
  bool is_float;
  int bits;
};

std::string function_name(std::string_view verb, const Access& access) {
  const std::string_view space = access.space == Space::ReadOnly ? "_readonly"
                                 : access.space == Space::Shared ? "_shared"
                                                                 : "";
  return strformat("{}{}_{}{}", verb, space, access.dtype,
                   access.width > 1 ? strformat("x{}", access.width) : "");
}

std::string_view mask_parameter(Mask mask) {
  return mask == Mask::None ? "" : mask == Mask::Whole ? ", bool on" : ", const bool* on";
}

/// The `asm` statement that moves the words of `array` from or to `p`. With a mask for each lane it
/// does so only if all are on, and the caller goes on with a block for when they are not.
void write_instruction(Lines& lines, const Access& access, bool is_load, std::string_view array) {
  const Words words(access);
  const bool is_masked = access.mask != Mask::None;
  std::vector<std::string> numbers;
  std::vector<std::string> registers;
  for (int k = 0; k < words.count; ++k) {
    const std::string_view mode = !is_load ? "" : is_masked ? "+" : "=";
    numbers.push_back(strformat("%{}", k));
    registers.push_back(strformat(R"("{}{}"({}[{}]))", mode, words.constraint(), array, k));
  }
  const std::string data = words.count == 1 ? numbers[0] : "{" + join(numbers) + "}";
  const std::string_view space = access.space == Space::ReadOnly ? "global.nc"
                                 : access.space == Space::Shared ? "shared"
                                                                 : "global";
  std::string ptx = is_load
                        ? strformat("ld.{}{} {}, [%{}];", space, words.suffix(), data, words.count)
                        : strformat("st.{}{} [%{}], {};", space, words.suffix(), words.count, data);
  std::string inputs =
      access.space == Space::Shared ? R"("r"((unsigned)__cvta_generic_to_shared(p)))" : R"("l"(p))";
  if (access.mask == Mask::PerLane) {
    lines.add("bool whole = true;");
    lines.unrolled(access.width, 1, {"whole &= on[k];"});
  }
  if (is_masked) {
    ptx = strformat("{{ .reg .pred p; setp.ne.u32 p, %{}, 0; @p {} }}", words.count + 1, ptx);
    inputs += access.mask == Mask::PerLane ? R"(, "r"((int)whole))" : R"(, "r"((int)on))";
  }
  lines.add(strformat(R"(asm volatile("{}")", ptx));
  const std::string_view clobber = access.space == Space::ReadOnly ? "" : R"( : "memory")";
  lines.add(is_load ? strformat("    : {} : {}{});", join(registers), inputs, clobber)
                    : strformat("    :: {}, {}{});", join(registers), inputs, clobber));
}

Access one_lane_of(const Access& access) { return {access.space, access.dtype, 1, Mask::Whole}; }

void write_unless_whole(Lines& lines, int lanes, const std::string& statement) {
  lines.open("if (!whole)");
  lines.unrolled(lanes, 1, {statement});
  lines.close();
}

}  // namespace

std::string define_load(Prelude& prelude, const Access& access) {
  const Words words(access);
  const bool is_scalar = access.width == 1;
  Lines lines;
  lines.open(strformat("{} {}({}const {}* p{})", is_scalar ? "$T" : "void",
                       function_name("load", access), is_scalar ? "" : "$T* v, ",
                       element_name(access.dtype), mask_parameter(access.mask)));
  if (!is_scalar && !words.is_packed && access.mask == Mask::None) {
    write_instruction(lines, access, /*is_load=*/true, "v");
  } else {
    lines.add(strformat("{} w[{}] = {{}};", words.type(), words.count));
    write_instruction(lines, access, /*is_load=*/true, "w");
    if (access.mask == Mask::PerLane) {
      const std::string lane = define_load(prelude, one_lane_of(access)) + "(p + k, on[k])";
      write_unless_whole(lines, access.width, words.pack(lane));
    }
    if (is_scalar) {
      lines.add("return w[0];");
    } else {
      lines.unrolled(access.width, 1, {strformat("v[k] = {};", words.unpack(access.dtype))});
    }
  }
  lines.close();
  return prelude.define(lines.text(), access.dtype);
}

std::string define_store(Prelude& prelude, const Access& access) {
  const Words words(access);
  const bool is_scalar = access.width == 1;
  Lines lines;
  lines.open(strformat("void {}({}* p, {} v{})", function_name("store", access),
                       element_name(access.dtype), is_scalar ? "$T" : "const $T*",
                       mask_parameter(access.mask)));
  if (is_scalar) {
    lines.add(
        strformat("const {} w[1] = {{{}v}};", words.type(), words.is_packed ? "(unsigned)" : ""));
  } else if (words.is_packed) {
    lines.add(strformat("unsigned w[{}] = {{}};", words.count));
    lines.unrolled(access.width, 1, {words.pack("v[k]")});
  }
  write_instruction(lines, access, /*is_load=*/false, is_scalar || words.is_packed ? "w" : "v");
  if (access.mask == Mask::PerLane) {
    const std::string store = define_store(prelude, one_lane_of(access));
    write_unless_whole(lines, access.width, store + "(p + k, v[k], on[k]);");
  }
  lines.close();
  return prelude.define(lines.text(), access.dtype);
}

std::string define_copy(Prelude& prelude, DType dtype, int width) {
  ensure(prelude.is_ampere_or_later(), "only Ampere and later copy asynchronously");
  // Only a whole access may bypass the first-level cache.
  const int bytes = width * size_of(dtype);
  const std::string_view cache = bytes == kWidestAccessBytes ? "cg" : "ca";
  return prelude.define(strformat(kCopy, dtype, width, cache, bytes), dtype);
}

std::string define_commit(Prelude& prelude) { return prelude.define(kCommit); }

std::string define_await(Prelude& prelude, int pending) {
  return prelude.define(strformat(kAwait, pending));
}

std::string define_matrix_load(Prelude& prelude, DType dtype, bool transposes) {
  return prelude.define(
      strformat(kMatrixLoad, dtype, transposes ? "_transposed" : "", transposes ? ".trans" : ""),
      dtype);
}

}  // namespace frit::cuda
