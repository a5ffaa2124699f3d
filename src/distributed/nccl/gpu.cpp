#include "distributed/nccl/gpu.h"

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "cuda/driver/device.h"
#include "cuda/driver/driver.h"
#include "distributed/job/job.h"
#include "distributed/nccl/nccl_library.h"
#include "support/collective.h"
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
    case DType::Int32: return {{nccl::Type::Int32, op}};
    case DType::Int64: return {{nccl::Type::Int64, op}};
    case DType::Float16: return {{nccl::Type::Float16, op}};
    case DType::BFloat16: return {{nccl::Type::BFloat16, op}};
    case DType::Float32: return {{nccl::Type::Float32, op}};
    case DType::Float64: return {{nccl::Type::Float64, op}};
    default: return {};
  }
}

[[noreturn]] void abandon_gpus(std::string_view reason) {
  end_job(strformat("raised an error while other GPUs may be waiting for it: {}", reason));
}

class GpuGroup final : public Group {
 public:
  GpuGroup(nccl::Handle handle, cuda::Device& device, int size, int rank, Combiner combiner)
      : Group(size, rank, combiner), handle_(handle), device_(device) {}

  void raise_earlier_error() const {
    int status = 0;
    nccl::library().asynchronous_error(handle_, &status);
    if (status != 0) nccl::raise_status("an earlier collective", status);
  }

 private:
  bool try_collective(const Transfer& transfer, const runtime::Queue& queue) override {
    const bool scatters = transfer.kind == CollectiveKind::ReduceScatter;
    const std::optional<NativeReduction> native = find_native(transfer.dtype, transfer.reduction);
    if (!native || (!scatters && transfer.kind != CollectiveKind::AllReduce)) return false;
    enqueue([&](const nccl::Library& nccl) {
      (scatters ? nccl.reduce_scatter : nccl.all_reduce)(transfer.source, transfer.target,
                                                         transfer.count, native->type, native->op,
                                                         handle_, queue.stream);
    });
    return true;
  }

  void move(Blocks<const std::byte> sources, Blocks<std::byte> targets, int64_t bytes,
            const runtime::Queue& queue) override {
    constexpr nccl::Type kByte = nccl::Type::UInt8;
    enqueue([&](const nccl::Library& nccl) {
      if (sources.stride == 0) {
        nccl.all_gather(sources.first, targets.first, bytes, kByte, handle_, queue.stream);
        return;
      }
      nccl.start_group();
      for (int peer = 0; peer < size_; ++peer) {
        nccl.send(sources[peer], bytes, kByte, peer, handle_, queue.stream);
        nccl.receive(targets[peer], bytes, kByte, peer, handle_, queue.stream);
      }
      nccl.end_group();
    });
  }

  void reduce(Blocks<const std::byte> sources, std::byte* target, int64_t count, DType dtype,
              Combine reduction, const runtime::Queue& queue) override {
    const int64_t bytes = count * size_of(dtype);
    try {
      const runtime::Temporary received = queue.allocate_temporary(size_ * bytes);
      const Blocks<std::byte> blocks{received.get(), bytes};
      move(sources, blocks, bytes, queue);
      std::vector<const std::byte*> operands(size_);
      for (int peer = 0; peer < size_; ++peer) operands[peer] = blocks[peer];
      combiner_(operands, target, count, dtype, reduction, queue);
    } catch (const std::exception& error) {
      abandon_gpus(error.what());
    }
  }

  /// Runs `work` in the GPU's context. The job ends if it fails, since other GPUs may be waiting.
  void enqueue(const auto& work) {
    try {
      const cuda::Entered entered(device_.context());
      work(nccl::library());
    } catch (const std::exception& error) {
      abandon_gpus(error.what());
    }
  }

  nccl::Handle handle_;
  cuda::Device& device_;
};

class GpuCommunicator final : public runtime::Communicator {
 public:
  GpuCommunicator(Combiner combiner, cuda::Device& device)
      : Communicator(launcher().ranks.size, launcher().ranks.rank),
        combiner_(combiner),
        device_(device) {}

  void agree(uint64_t hash, const std::function<std::string()>& describe) override {
    // Before NCCL is looked for, since it would be of no use without this.
    RollCall& hosts = roll_call();
    before_meeting(this, [&] { check_readiness(); });
    hosts.agree(hash_combine(hash, static_cast<uint64_t>(Device::Kind::Cuda)),
                [&] { return strformat("on a GPU, {}", describe()); });
  }

  void withdraw(std::string_view reason) noexcept override { distributed::withdraw(reason); }
  void abandon(std::string_view reason) noexcept override { abandon_gpus(reason); }

  void resume() override {
    before_meeting(this, [&] { check_readiness(); });
    roll_call().meet(Topic::Replay);
  }

  void connect(const Groups& groups) override {
    if (groups_.contains(groups)) return;
    const cuda::Entered entered(device_.context());
    const int place = place_in(groups, rank());
    const nccl::UniqueId id = id_from(groups.empty() ? 0 : group_of(groups, rank()).front());
    nccl::Handle handle = nullptr;
    try {
      nccl::library().join(&handle, size_in(groups), id, place);
    } catch (const Error& error) {
      // NCCL keeps the ranks that it has no complaint about waiting for this one, perhaps for ever.
      const Deadline deadline(kGrace, strformat("could not join the other GPUs: {}", error.what()));
      withdraw(error.what());
      throw;
    }
    roll_call().meet(Topic::Setup);
    groups_.try_emplace(groups, handle, device_, size_in(groups), place, combiner_);
    joined_gpu = &device_;
  }

  void run(const Transfer& transfer, const Groups& groups, const runtime::Queue& queue) override {
    groups_.at(groups).run(transfer, queue);
  }

 private:
  /// Raises what would keep this rank from NCCL's next operation.
  void check_readiness() const {
    nccl::library();
    if (const cuda::Device* joined = joined_gpu; joined != nullptr && joined != &device_) {
      fail("execute: this rank's collectives run on {}, but the tensors are on {}; move them",
           joined->id(), device_.id());
    }
    for (const auto& [members, group] : groups_) group.raise_earlier_error();
  }

  /// The first rank of each group makes one.
  nccl::UniqueId id_from(int leader) {
    std::vector<nccl::UniqueId> ids(size());
    if (rank() == leader) before_meeting(this, [&] { nccl::library().unique_id(&ids[leader]); });
    roll_call().meet(Topic::Setup);
    roll_call().transport().gather(reinterpret_cast<std::byte*>(ids.data()), sizeof ids[0], false);
    return ids[leader];
  }

  const Combiner combiner_;
  cuda::Device& device_;
  std::map<Groups, GpuGroup> groups_;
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
