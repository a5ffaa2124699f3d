#include "cuda/instructions/failures.h"

#include "runtime/failure.h"
#include "support/text.h"

namespace frit::cuda {
namespace {

constexpr std::string_view kRecord = R"(struct Failure {{
  enum {{ Message = {}, Index = {}, Start = {} }};
  long long kind, index, extent;
  unsigned claim;
  char message[{}];
}};)";

// These are not inlined, so that a test costs a kernel only a branch and a call.

constexpr std::string_view kFail = R"(// The first thread to fail tells the host, and stops the GPU.
__device__ __noinline__
void fail(Failure* failure, const char* message) {
  if (atomicCAS(&failure->claim, 0u, 1u) != 0) return;
  #pragma unroll 1
  for (int k = 0; (failure->message[k] = message[k]) != 0; ++k) {}
  failure->kind = Failure::Message;
  __threadfence_system();
  __assertfail(message, "frit", 0, "check", 1);
})";

// `printf` would give every kernel a stack frame for its arguments.
constexpr std::string_view kFailIndex = R"(extern "C" __device__ int vprintf(const char*, void*);

// The first thread to fail tells the host, and stops the GPU.
__device__ __noinline__
void fail_index(Failure* failure, long long index, long long extent, int kind = Failure::Index) {
  if (atomicCAS(&failure->claim, 0u, 1u) != 0) return;
  failure->index = index;
  failure->extent = extent;
  failure->kind = kind;
  __threadfence_system();
  vprintf(kind == Failure::Index
              ? "frit: index %lld is out of range for an axis of extent %lld\n"
              : "frit: start %lld is out of range, since the slice fits only at 0 to %lld\n",
          &failure->index);
  __assertfail("index out of range", "frit", 0, "check", 1);
})";

void declare_with_record(Prelude& prelude, std::string_view function) {
  using Kind = runtime::Failure::Kind;
  prelude.declare(strformat(kRecord, static_cast<int>(Kind::Message), static_cast<int>(Kind::Index),
                            static_cast<int>(Kind::Start), runtime::kLongestMessage + 1));
  prelude.declare(function);
}

}  // namespace

Expression write_failure(Prelude& prelude, std::string_view message) {
  declare_with_record(prelude, kFail);
  return call("fail", {{"failure"}, {strformat("\"{}\"", escaped(message))}});
}

Expression write_index_failure(Prelude& prelude, const Expression& index,
                               const Expression& extent) {
  declare_with_record(prelude, kFailIndex);
  return call("fail_index", {{"failure"}, index, extent});
}

Expression write_start_failure(Prelude& prelude, const Expression& start, const Expression& last) {
  declare_with_record(prelude, kFailIndex);
  return call("fail_index", {{"failure"}, start, last, {"Failure::Start"}});
}

}  // namespace frit::cuda
