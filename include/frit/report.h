#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace frit {

struct LoopReport {
  std::string variable;
  /// The iteration count for the inputs that were explained.
  int64_t extent = 0;
  /// The iteration count as the kernel has it: a number, or an expression of its arguments.
  std::string expression;
  /// "serial", "threads", "vector", "threads+vector" or "unroll"; on a GPU also "team",
  /// "team+vector" or "mma".
  std::string binding;
  /// Which of the kernel's stages owns the loop.
  int stage = 0;
};

/// A load or a store in the busiest loop that touches its tensor.
struct AccessReport {
  /// "in0", "out1" or "tmp2": an input, an output or an intermediate, with its position.
  std::string tensor;
  bool is_store = false;
  /// Elements moved at once: 1 for a scalar, a broadcast or a gather.
  int vector_width = 1;
  /// "dense", "reversed", "strided", "broadcast", "gathered" or "scalar".
  std::string pattern;
  /// The element's offset, in terms of the loop variables.
  std::string index;
};

/// One launch of a CUDA function. The last three figures are the assembler's, for each thread.
struct LaunchReport {
  /// The function's name in the source.
  std::string name;
  int64_t blocks = 0;
  /// For each block.
  int threads = 0;
  int64_t shared_bytes = 0;
  int registers = 0;
  /// The stores of values that the registers could not hold.
  int64_t spill_bytes = 0;
  int64_t local_bytes = 0;
};

struct KernelReport {
  std::string name;
  std::string scheduler;
  /// Stage by stage, outermost first.
  std::vector<LoopReport> loops;
  std::vector<AccessReport> accesses;
  int64_t bytes_moved = 0;
  /// LLVM IR, or CUDA C++ that compiles by itself.
  std::string source;
  /// An object file, or a cubin.
  std::string binary;
  /// These two are empty on a CPU.
  std::string ptx;
  std::vector<LaunchReport> launches;
  /// What profilers call it: the scheduler and the main operators, as in "matmul_linear_silu".
  std::string label;
};

/// An input, an output or an intermediate.
struct TensorReport {
  /// "in0", "out1" or "tmp2"
  std::string name;
  /// "input", "output" or "intermediate"
  std::string role;
  std::string dtype;
  std::vector<int64_t> shape;
  int64_t bytes = 0;
  /// For an output that is a view, the tensor whose memory it shares.
  std::string view_of;
};

/// One primitive that a step computes. Constants are left out.
struct OperatorReport {
  /// The operator that was called, such as "softmax", which may be several primitives.
  std::string name;
  /// Such as "reduce", "broadcast" or "exp".
  std::string primitive;
  /// The `Value::id` of what it was made for: the operator's result, or a value on the way to it.
  int node = 0;
  /// A step numbers its values from 0: its inputs, and then its operators.
  std::vector<int> operands;
  std::string dtype;
  std::vector<int64_t> shape;
};

/// One thing that a plan does.
struct StepReport {
  /// "kernel", for the entry of `Report::kernels` that has this name.
  std::string kind;
  std::string name;
  /// The names of the tensors that it reads and writes.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<OperatorReport> operators;
  /// If it has operators or only copies: for each output, the number of the value that goes there.
  std::vector<int> results;
  /// For each output of a kernel, the `node` that it is the result of, as in `OperatorReport`.
  std::vector<int> result_nodes;
  /// For a step that is no kernel, what it does or why.
  std::string detail;
};

/// A place where fusion stopped, data was only moved, or another library ran an operator.
struct Remark {
  /// The tensor or the operator.
  std::string name;
  std::string reason;
  int64_t bytes = 0;
};

/// The plan that runs for one set of inputs.
struct Report {
  std::string target;
  std::vector<KernelReport> kernels;
  /// All memory traffic.
  int64_t bytes_moved = 0;
  /// The size of the buffers that are neither inputs nor outputs.
  int64_t intermediate_bytes = 0;
  std::vector<Remark> cuts;
  std::vector<Remark> copies;
  std::vector<Remark> fallbacks;
  /// From graph to machine code.
  double compile_seconds = 0;
  /// In the order that they run.
  std::vector<StepReport> steps;
  std::vector<TensorReport> tensors;
};

/// A table.
std::string to_string(const Report& report);

/// Totals for this process.
struct Stats {
  int64_t kernels_compiled = 0;
  double compile_seconds = 0;
  int64_t disk_cache_hits = 0;
  int64_t launches = 0;
};

Stats stats();

/// What Frit found on this machine.
struct SystemInfo {
  std::string llvm_version;
  std::string cpu;
  int vector_bytes = 0;
  /// The OpenMP library that runs the kernels, or "none".
  std::string thread_runtime;
  int threads = 1;
  /// Each of these two is a version, or "none: " and the reason.
  std::string cuda_driver;
  std::string nvrtc;
  /// A line about each.
  std::vector<std::string> gpus;
};

SystemInfo system_info();

/// Compiled kernels are kept on disk for later processes. FRIT_CACHE_DIR says where, and
/// FRIT_CACHE_MIB how many. The cache may be deleted at any time.
struct CacheUsage {
  /// Empty if no variable names one, not even HOME.
  std::string directory;
  int64_t kernels = 0;
  int64_t bytes = 0;
  int64_t most_bytes = 0;
};

CacheUsage cache_usage();

/// Removes the cache's own files, and no others. An `Error` names one that could not be removed.
void clear_cache();

/// Empty if the cache is off. Otherwise it names this build of Frit, for other caches' keys.
std::string cache_tag();

}  // namespace frit
