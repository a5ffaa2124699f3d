#include "distributed/mpi/pairwise.h"

#include "distributed/mpi/job.h"
#include "support/fail.h"

namespace frit::distributed {
namespace {

/// Up to this many bytes from all ranks together, a second round of messages costs more than
/// having every rank reduce everything.
constexpr int64_t kMostRepeatedBytes = 64 << 10;

}  // namespace

PairwiseCommunicator::PairwiseCommunicator(Combiner combiner)
    : Communicator(launcher().ranks.size, launcher().ranks.rank), combiner_(combiner) {}

void PairwiseCommunicator::agree(uint64_t hash, const std::function<std::string()>& describe) {
  transport().agree(hash, describe);
}

void PairwiseCommunicator::withdraw(std::string_view reason) noexcept {
  try {
    transport().withdraw(reason);
  } catch (const Unsupported&) {  // NOLINT(bugprone-empty-catch)
    // With no transport, nobody is waiting.
  } catch (const std::exception& error) {
    end_job(strformat("raised an error: {}; and then: {}", reason, error.what()));
  }
}

void PairwiseCommunicator::all_reduce(const void* source, void* target, int64_t count, DType dtype,
                                      ops::Combine reduction, const runtime::Queue& queue) {
  const auto* from = static_cast<const std::byte*>(source);
  auto* to = static_cast<std::byte*>(target);
  // Each rank reduces a share and sends it to the others. All of them reduce what is left over.
  const int64_t share = count * size_of(dtype) * size() > kMostRepeatedBytes ? count / size() : 0;
  const int64_t bytes = share * size_of(dtype);
  if (share > 0) {
    std::byte* own = to + rank() * bytes;
    reduce(Topic::AllReduce, {from, bytes}, own, share, dtype, reduction, queue);
    move(Topic::AllReduce, {own}, {to, bytes}, bytes, queue);
    if (share * size() == count) return;
  }
  reduce(Topic::AllReduce, {from + size() * bytes}, to + size() * bytes, count - size() * share,
         dtype, reduction, queue);
}

void PairwiseCommunicator::reduce_scatter(const void* source, void* target, int64_t count,
                                          DType dtype, ops::Combine reduction,
                                          const runtime::Queue& queue) {
  reduce(Topic::ReduceScatter, {static_cast<const std::byte*>(source), count * size_of(dtype)},
         static_cast<std::byte*>(target), count, dtype, reduction, queue);
}

void PairwiseCommunicator::all_gather(const void* source, void* target, int64_t count, DType dtype,
                                      const runtime::Queue& queue) {
  const int64_t bytes = count * size_of(dtype);
  move(Topic::AllGather, {static_cast<const std::byte*>(source)},
       {static_cast<std::byte*>(target), bytes}, bytes, queue);
}

void PairwiseCommunicator::all_to_all(const void* source, void* target, int64_t count, DType dtype,
                                      const runtime::Queue& queue) {
  const int64_t bytes = count * size_of(dtype);
  move(Topic::AllToAll, {static_cast<const std::byte*>(source), bytes},
       {static_cast<std::byte*>(target), bytes}, bytes, queue);
}

}  // namespace frit::distributed
