#include <limits>
#include <utility>

#include "api/hand_schedule.h"
#include "frit/schedule.h"
#include "support/fail.h"
#include "support/transformed.h"

namespace frit {
namespace {

using schedule::Command;

/// Products of a few factors must fit the 64 bits of an index.
constexpr int64_t kLargestFactor = std::numeric_limits<int32_t>::max();

Command::Action binding_for(int axis, ParallelType type) {
  switch (type) {
    case ParallelType::GridX:
    case ParallelType::GridY:
    case ParallelType::GridZ:
    case ParallelType::BlockX:
    case ParallelType::BlockY:
    case ParallelType::BlockZ: return Command::BindThreads{axis};
    case ParallelType::Serial: return Command::KeepSerial{axis};
    case ParallelType::Unroll: return Command::Unroll{axis};
    case ParallelType::Vectorize: return Command::Vectorize{axis};
    case ParallelType::Unswitch:
      fail("parallelize: there is nothing to unswitch, since a short tile is a shorter loop");
    case ParallelType::Mma:
    case ParallelType::Tma:
      fail("parallelize: mma and tma are units of a GPU that a schedule by hand cannot bind");
    case ParallelType::Stream: fail("parallelize: a loop of one kernel cannot go to CUDA streams");
    case ParallelType::MeshX:
    case ParallelType::MeshY:
    case ParallelType::MeshZ: fail("parallelize: a kernel runs on one device, not on a mesh");
  }
  unreachable();
}

}  // namespace

Stage::Stage(const Fusion& fusion, std::span<const Argument> inputs)
    : schedule_(std::make_shared<api::HandSchedule>(fusion.definition_, inputs)) {}

Stage::Stage(std::shared_ptr<api::HandSchedule> schedule, int position)
    : schedule_(std::move(schedule)), position_(position) {}

void Stage::split(int64_t axis, int64_t factor) {
  if (factor > kLargestFactor) fail("split: the factor {} is more than {}", factor, kLargestFactor);
  schedule_->add({position_, Command::Split{take_axis("split", axis), factor}});
}

void Stage::merge(int64_t axis) {
  schedule_->add({position_, Command::Merge{take_axis("merge", axis)}});
}

void Stage::reorder(const Axes& order) {
  schedule_->add({position_, Command::Reorder{take_axes("reorder", order)}});
}

void Stage::cancel_reshapes(const Tensor& from) {
  schedule_->add({position_, Command::CancelReshapes{schedule_->take("cancel_reshapes", from)}});
}

void Stage::parallelize(int64_t axis, ParallelType type) {
  schedule_->add({position_, binding_for(take_axis("parallelize", axis), type)});
}

void Stage::vectorize(int64_t axis, std::optional<int64_t> lanes) {
  schedule_->add({position_, Command::Vectorize{take_axis("vectorize", axis), lanes}});
}

Stage Stage::compute_at(const Tensor& tensor, int64_t axis) {
  const int64_t depth = axis < 0 ? axis + rank() + 1 : axis;
  if (depth < 0 || depth > rank()) {
    fail<Error::Kind::Index>("compute_at: there is no place {} among {} loops", axis, rank());
  }
  const graph::Value value = schedule_->take("compute_at", tensor);
  schedule_->add({position_, Command::ComputeAt{value, static_cast<int>(depth)}});
  return stages().back();
}

std::vector<Stage> Stage::place_reductions() {
  const int known = schedule_->stage_count();
  schedule_->add({position_, Command::PlaceReductions{}});
  return stages_from(known);
}

Stage Stage::rfactor(const Axes& axes) {
  schedule_->add({position_, Command::Rfactor{take_axes("rfactor", axes)}});
  return stages().back();
}

void Stage::store_in(MemoryType memory) {
  if (memory != MemoryType::Local && memory != MemoryType::Shared) {
    fail(
        "store_in: a stage holds its tensor in a thread's own scratch memory; "
        "use local or shared");
  }
  schedule_->add({position_, Command::StoreInScratch{}});
}

void Stage::prefetch() { schedule_->add({position_, Command::PrefetchInputs{}}); }

void Stage::stream() { schedule_->add({position_, Command::StreamOutputs{}}); }

int Stage::rank() const { return static_cast<int>(schedule_->preview().loops[position_].size()); }

std::vector<Stage> Stage::stages() const { return stages_from(0); }

int Stage::take_axis(const char* method, int64_t axis) const {
  if (axis < -rank() || axis >= rank()) {
    fail<Error::Kind::Index>("{}: there is no loop {} among {}", method, axis, rank());
  }
  return static_cast<int>(axis < 0 ? axis + rank() : axis);
}

std::vector<int> Stage::take_axes(const char* method, const Axes& axes) const {
  return transformed(axes, [&](int64_t axis) { return take_axis(method, axis); });
}

std::vector<Stage> Stage::stages_from(int first) const {
  std::vector<Stage> found;
  for (int position = first; position < schedule_->stage_count(); ++position) {
    found.push_back({schedule_, position});
  }
  return found;
}

std::string to_string(const Stage& stage) {
  const compiler::Preview& preview = stage.schedule_->preview();
  return strformat("stage {} has the loops {} of\n{}", stage.position_,
                   bracketed(preview.loops[stage.position_]), preview.nests);
}

}  // namespace frit
