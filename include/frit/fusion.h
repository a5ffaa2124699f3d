#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "frit/array.h"
#include "frit/command_buffer.h"
#include "frit/ranks/mesh.h"
#include "frit/report.h"
#include "frit/value.h"

namespace frit {

class Stage;

/// A tensor program under construction: declare inputs, apply the operators of "frit/ops.h", and
/// add outputs. A call that raises an error changes nothing. One thread at a time may use it.
class Fusion {
 public:
  Fusion();
  Fusion(const Fusion&) = delete;
  Fusion& operator=(const Fusion&) = delete;
  Fusion(Fusion&&) = default;
  Fusion& operator=(Fusion&&) = default;

  /// Declares the next input, which may have any strides. An extent of -1 is known at run time, and
  /// does not broadcast even if it turns out to be 1.
  Tensor define_tensor(const std::vector<int64_t>& shape, DType dtype = DType::Float32);

  /// Declares the next input, a number. A call refuses one that does not fit `dtype`.
  Scalar define_scalar(DType dtype = DType::Float64);

  /// Without a dtype, it is bool, int64 or float64. It must fit any other.
  Scalar constant(Number value, std::optional<DType> dtype = std::nullopt);
  /// By default it is complex128.
  Scalar complex_constant(ComplexNumber value, std::optional<DType> dtype = std::nullopt);

  /// A scalar comes back as a tensor of rank 0. `ops::stride_order` fixes an output's layout.
  void add_output(const Value& value);

  /// Makes each call overwrite `input` with `value`, which has its dtype and shape. Every read in
  /// the call sees the old elements. Returns the position of `input` among the inputs.
  size_t add_update(const Tensor& input, const Tensor& value);

  /// Says how a tensor is divided among the ranks. The fusion keeps its global shapes, and a call
  /// then takes and returns this rank's shards. An input with no sharding is replicated. Any other
  /// tensor gets one from those around it, and a change of sharding becomes a collective.
  void shard(const Tensor& tensor, const Mesh& mesh, const Sharding& sharding);
  /// Those of the outputs, and then of the updates. None if no tensor has one.
  std::vector<Sharding> output_shardings() const;

  /// Says that every extent of -1 will vary between calls. After its first call on a CPU, a large
  /// fusion then compiles a few plans for other shapes, in the background.
  void expect_varying_extents();

 private:
  friend class api::Builder;
  friend class Executable;
  friend class Stage;

  std::shared_ptr<api::Definition> definition_;
};

struct RunOptions {
  /// Decides the random numbers. By default it comes from `draw_seed`.
  std::optional<int64_t> seed;
  /// Whether an output that only rearranges an input or an earlier output may go to
  /// `OutputAllocator::view`. The result of `set`, `segment_set` or `stride_order` never does.
  bool returns_views = false;
  /// By default a call runs where its tensors are, and without any on the CPU. They must all be on
  /// this device, except that a GPU takes the value of a CPU tensor of rank 0.
  std::optional<Device> device = std::nullopt;
  /// On a GPU, a call queues its kernels here and returns. An error that one of them meets is
  /// raised by a later call on that GPU, or by `synchronize`.
  Stream stream = nullptr;
};

/// A fusion as it stood when this was made. Kernels compile when a call first needs them. Copies
/// share their kernels, and any number of threads may run one at once.
class Executable {
 public:
  /// Raises an error if the fusion has no output.
  explicit Executable(const Fusion& fusion);
  /// Runs the whole schedule that `stage` is part of, as it stands now. See "frit/schedule.h".
  explicit Executable(const Stage& stage);

  /// Takes the inputs in the order of their definition.
  std::vector<Array> run(std::span<const Argument> inputs,
                         std::optional<int64_t> seed = std::nullopt) const;
  /// No output is a view.
  std::vector<Array> run(std::span<const Argument> inputs, const RunOptions& options) const;
  void run(std::span<const Argument> inputs, OutputAllocator& outputs,
           const RunOptions& options = {}) const;

  /// Records a call on these inputs, and runs nothing. Their memory must outlive the buffer, as
  /// must what `outputs` gives and the stream. With collectives, every rank must capture.
  CommandBuffer capture(std::span<const Argument> inputs, const RunOptions& options = {}) const;
  CommandBuffer capture(std::span<const Argument> inputs, OutputAllocator& outputs,
                        const RunOptions& options = {}) const;

  /// Describes the plan that `run` would use. `target` is empty for the call's own device; "cpu"
  /// or "cuda" for this machine's; or a name such as "cpu:x86-64-v3" or "cuda:sm_90", which needs
  /// no such device. The tensors may be anywhere, since only their addresses are read.
  Report explain(std::span<const Argument> inputs, std::string_view target = {},
                 const RunOptions& options = {}) const;

  /// Computes row-major outputs one operator at a time, with no compiler: what `run` must give.
  /// No input is written. The new values of `updated_inputs` follow the outputs. The results are
  /// on the CPU, and inputs on a GPU are copied there once all its work is done.
  std::vector<Array> interpret(std::span<const Argument> inputs,
                               std::optional<int64_t> seed = std::nullopt) const;

  /// Several such lists, in which each float sum and product is off by as much as the order of its
  /// elements may make it; none if there is no such reduction. They show how close `run` need be.
  std::vector<std::vector<Array>> interpret_perturbed(
      std::span<const Argument> inputs, std::optional<int64_t> seed = std::nullopt) const;

  /// Whether the outputs depend on a call's seed.
  bool is_random() const;

  /// Whether it has a collective. Every rank must then make the same calls of `run`, `interpret`
  /// and `interpret_perturbed`.
  bool communicates() const;

  /// The positions of the inputs that `run` overwrites.
  const std::vector<size_t>& updated_inputs() const;

  /// Whether there is an input at `position`, and it is a number.
  bool takes_scalar(size_t position) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace frit
