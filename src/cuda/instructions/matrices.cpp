#include "cuda/instructions/matrices.h"

#include "support/fail.h"
#include "support/text.h"
#include "target/target.h"

namespace frit::cuda {
namespace {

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

constexpr std::string_view kProduct = R"ptx(
void mma_{0}(float* c, const int* a, const int* b) {{
  asm volatile("{1} "
      "{{%0, %1, %2, %3}}, {{%4, %5, %6, %7}}, {{%8, %9}}, {{%0, %1, %2, %3}};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}})ptx";

constexpr std::string_view kProductInHalves = R"ptx(
// Turing takes eight terms at a time.
void mma_{0}(float* c, const int* a, const int* b) {{
  #pragma unroll
  for (int k = 0; k < 2; ++k) {{
    asm volatile("{1} "
        "{{%0, %1, %2, %3}}, {{%4, %5}}, {{%6}}, {{%0, %1, %2, %3}};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[2 * k]), "r"(a[2 * k + 1]), "r"(b[k]));
  }}
}})ptx";

}  // namespace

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

std::string define_matrix_product(Prelude& prelude, DType dtype) {
  const MatrixInstruction* mma = tensor_core_instruction(prelude.architecture(), dtype);
  ensure(mma != nullptr, "the GPU's tensor cores take the dtype");
  return prelude.define(mma->k == 16 ? strformat(kProduct, dtype, mma->name)
                                     : strformat(kProductInHalves, dtype, mma->name));
}

}  // namespace frit::cuda
