#include "distributed/nccl/gpu.h"

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "cuda/driver/device.h"
#include "cuda/driver/driver.h"
#include "distributed/mpi/job.h"
#include "distributed/nccl/nccl_library.h"
#include "support/fail.h"
#include "support/hash.h"

namespace frit::distributed {
namespace {

using ops::Combine;

/// A rank has one GPU in NCCL. With more, the ranks would have to agree on which go together.
std::atomic<const cuda::Device*> joined_gpu = nullptr;

struct NativeReduction {
  nccl::Type type;
  nccl::Op op;
};

/// In the order of `Combine`.
constexpr std::array kNcclOps = {nccl::Op::Sum, nccl::Op::Product, nccl::Op::Max, nccl::Op::Min};

std::optional<NativeReduction> find_native(DType dtype, Combine reduction) {
  if (dtype == DType::Bool) {
    reduction =
        reduction == Combine::Sum || reduction == Combine::Max ? Combine::Max : Combine::Min;
  }
  const nccl::Op op = kNcclOps[static_cast<size_t>(reduction)];
  if (is_floating(dtype) && (op == nccl::Op::Max || op == nccl::Op::Min)) return {};
  switch (dtype) {
    case DType::Bool:
    case DType::UInt8: return {{nccl::Type::UInt8, op}};
    case DType::Int8: return {{nccl::Type::Int8, op}};
    case DType::Int16: return {};
    case DType::Int32: return {{nccl::Type::Int32, op}};
    case DType::Int64: return {{nccl::Type::Int64, op}};
    case DType::Float16: return {{nccl::Type::Float16, op}};
    case DType::BFloat16: return {{nccl::Type::BFloat16, op}};
    case DType::Float32: return {{nccl::Type::Float32, op}};
    case DType::Float64: return {{nccl::Type::Float64, op}};
  }
  unreachable();
}

class GpuCommunicator final : public PairwiseCommunicator {
 public:
  GpuCommunicator(Combiner combiner, cuda::Device& device)
      : PairwiseCommunicator(combiner), device_(device) {}

  void agree(uint64_t hash, const std::function<std::string()>& describe) override {
    // Before NCCL is looked for, since it would be of no use without this.
    Transport& hosts = transport();
    before_meeting(this, [&] { check_readiness(); });
    hosts.agree(hash_combine(hash, static_cast<uint64_t>(Device::Kind::Cuda)),
                [&] { return strformat("on a GPU, {}", describe()); });
    if (handle_ == nullptr) join();
  }

  void abandon(std::string_view reason) noexcept override {
    end_job(strformat("raised an error while other GPUs may be waiting for it: {}", reason));
  }

  void resume() override {
    before_meeting(this, [&] { check_readiness(); });
    transport().meet(Topic::Replay);
  }

  void all_reduce(const void* source, void* target, int64_t count, DType dtype, Combine reduction,
                  const runtime::Queue& queue) override {
    if (count == 0) return;
    const std::optional<NativeReduction> native = find_native(dtype, reduction);
    if (!native) {
      PairwiseCommunicator::all_reduce(source, target, count, dtype, reduction, queue);
      return;
    }
    enqueue([&](const nccl::Library& nccl) {
      nccl.all_reduce(source, target, count, native->type, native->op, handle_, queue.stream);
    });
  }

  void reduce_scatter(const void* source, void* target, int64_t count, DType dtype,
                      Combine reduction, const runtime::Queue& queue) override {
    if (count == 0) return;
    const std::optional<NativeReduction> native = find_native(dtype, reduction);
    if (!native) {
      PairwiseCommunicator::reduce_scatter(source, target, count, dtype, reduction, queue);
      return;
    }
    enqueue([&](const nccl::Library& nccl) {
      nccl.reduce_scatter(source, target, count, native->type, native->op, handle_, queue.stream);
    });
  }

 private:
  void move(Topic /*topic*/, Blocks<const std::byte> sources, Blocks<std::byte> targets,
            int64_t bytes, const runtime::Queue& queue) override {
    if (bytes == 0) return;
    constexpr nccl::Type kByte = nccl::Type::UInt8;
    enqueue([&](const nccl::Library& nccl) {
      if (sources.stride == 0) {
        nccl.all_gather(sources.first, targets.first, bytes, kByte, handle_, queue.stream);
        return;
      }
      nccl.start_group();
      for (int peer = 0; peer < size(); ++peer) {
        nccl.send(sources[peer], bytes, kByte, peer, handle_, queue.stream);
        nccl.receive(targets[peer], bytes, kByte, peer, handle_, queue.stream);
      }
      nccl.end_group();
    });
  }

  void reduce(Topic topic, Blocks<const std::byte> sources, std::byte* target, int64_t count,
              DType dtype, Combine reduction, const runtime::Queue& queue) override {
    const int64_t bytes = count * size_of(dtype);
    try {
      const runtime::Temporary received = queue.allocate_temporary(size() * bytes);
      const Blocks<std::byte> blocks{received.get(), bytes};
      move(topic, sources, blocks, bytes, queue);
      std::vector<const std::byte*> operands(size());
      for (int peer = 0; peer < size(); ++peer) operands[peer] = blocks[peer];
      combiner_(operands, target, count, dtype, reduction, queue);
    } catch (const std::exception& error) {
      abandon(error.what());
    }
  }

  /// Raises what would keep this rank from NCCL's next operation.
  void check_readiness() const {
    const nccl::Library& nccl = nccl::library();
    if (const cuda::Device* joined = joined_gpu; joined != nullptr && joined != &device_) {
      fail("execute: this rank's collectives run on {}, but the tensors are on {}; move them",
           joined->id(), device_.id());
    }
    if (handle_ == nullptr) return;
    int status = 0;
    nccl.asynchronous_error(handle_, &status);
    if (status != 0) nccl::raise_status("an earlier collective", status);
  }

  void join() {
    const nccl::Library& nccl = nccl::library();
    const cuda::Entered entered(device_.context());
    std::vector<nccl::UniqueId> ids(size());
    if (rank() == 0) before_meeting(this, [&] { nccl.unique_id(ids.data()); });
    const Blocks<std::byte> blocks{reinterpret_cast<std::byte*>(ids.data()), sizeof ids[0]};
    transport().exchange(Topic::Setup, {blocks[rank()]}, blocks, sizeof ids[0]);

    nccl::Handle handle = nullptr;
    try {
      nccl.join(&handle, size(), ids[0], rank());
    } catch (const Error& error) {
      // NCCL keeps the ranks that it has no complaint about waiting for this one, perhaps for ever.
      const Deadline deadline(kGrace, strformat("could not join the other GPUs: {}", error.what()));
      withdraw(error.what());
      throw;
    }
    transport().meet(Topic::Setup);
    handle_ = handle;
    joined_gpu = &device_;
  }

  /// Runs `work` in the GPU's context. The job ends if it fails, since other GPUs may be waiting.
  void enqueue(const auto& work) {
    try {
      const cuda::Entered entered(device_.context());
      work(nccl::library());
    } catch (const std::exception& error) {
      abandon(error.what());
    }
  }

  cuda::Device& device_;
  nccl::Handle handle_ = nullptr;
};

}  // namespace

runtime::Communicator& gpu_communicator(runtime::Device& device, Combiner combiner) {
  static std::mutex mutex;
  // Never destroyed: other threads may be using them while the process exits.
  static auto& gpus = *new std::map<int, GpuCommunicator>;
  const std::lock_guard lock(mutex);
  auto& gpu = static_cast<cuda::Device&>(device);
  return gpus.try_emplace(device.id().index, combiner, gpu).first->second;
}

}  // namespace frit::distributed
