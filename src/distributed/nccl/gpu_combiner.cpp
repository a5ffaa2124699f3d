#include "distributed/nccl/gpu_combiner.h"

#include <array>
#include <string>

#include "cuda/driver/context.h"
#include "cuda/driver/driver.h"
#include "cuda/instructions/convert.h"
#include "cuda/instructions/elementwise.h"
#include "cuda/nvrtc/nvrtc.h"
#include "graph/op.h"
#include "support/fail.h"

namespace frit::distributed {
namespace {

using ops::Combine;

constexpr int kCombinerThreads = 256;
constexpr std::string_view kCombinerName = "frit_combine";

constexpr std::string_view kCombinerSource = R"({prelude}extern "C" __global__
void {name}(const {element}* terms, int term_count, {element}* target, long long count) {{
  const long long i = (blockIdx.y * (long long)gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= count) return;
  {wide} total = {first};
  for (int term = 1; term < term_count; ++term) total = {step};
  target[i] = {result};
}}
)";

std::string write_combiner(DType dtype, Combine reduction, int architecture) {
  cuda::Prelude prelude(architecture);
  prelude.declare(dtype);
  const DType wide = is_half(dtype) ? DType::Float32 : dtype;
  const cuda::Expression total{"total"};
  const cuda::Expression first = cuda::write_cast(prelude, {"terms[i]"}, dtype, wide);
  const cuda::Expression next = cuda::write_cast(prelude, {"terms[term * count + i]"}, dtype, wide);
  const cuda::Expression step =
      cuda::write_combination(prelude, graph::op_for(reduction), wide, total, next);
  const cuda::Expression result = cuda::write_cast(prelude, total, wide, dtype);
  return strformat(kCombinerSource, fmt::arg("prelude", prelude.text()),
                   fmt::arg("name", kCombinerName), fmt::arg("element", cuda::type_name(dtype)),
                   fmt::arg("wide", cuda::type_name(wide)), fmt::arg("first", first.text),
                   fmt::arg("step", step.text), fmt::arg("result", result.text));
}

}  // namespace

void GpuCombiner::combine(const std::byte* terms, int term_count, std::byte* target, int64_t count,
                          DType dtype, Combine reduction, Stream stream) {
  cuda::Address from = cuda::address_of(terms);
  cuda::Address to = cuda::address_of(target);
  std::array<void*, 4> parameters = {&from, &term_count, &to, &count};
  const runtime::Grid grid{{(count - 1) / kCombinerThreads + 1}};
  module_for(dtype, reduction).launch(0, grid, parameters.data(), stream);
}

const cuda::Module& GpuCombiner::module_for(DType dtype, Combine reduction) {
  const std::lock_guard lock(mutex_);
  const std::pair key(dtype, reduction);
  if (const auto found = modules_.find(key); found != modules_.end()) return found->second;

  const int architecture = device_.gpu().architecture;
  using Output = cuda::Nvrtc::Output;
  const cuda::Binary binary =
      cuda::Nvrtc::get().compile(write_combiner(dtype, reduction, architecture), architecture,
                                 cuda::is_ptx_forced() ? Output::Ptx : Output::PtxAndCubin);
  const std::array entries = {cuda::Entry{std::string(kCombinerName), kCombinerThreads}};
  return modules_
      .try_emplace(key, device_, binary.cubin.empty() ? binary.ptx : binary.cubin, entries)
      .first->second;
}

}  // namespace frit::distributed
