#include "distributed/job/group.h"

namespace frit::distributed {
namespace {

/// Up to this many bytes from all ranks together, a second round of messages costs more than
/// having every rank reduce everything.
constexpr int64_t kMostRepeatedBytes = 64 << 10;

}  // namespace

void Group::run(const Transfer& transfer, const runtime::Queue& queue) {
  if (transfer.count == 0 || try_collective(transfer, queue)) return;
  const auto& [kind, reduction, dtype, count, source, target] = transfer;
  const int64_t bytes = transfer.block_bytes();
  switch (kind) {
    case CollectiveKind::AllReduce: all_reduce(transfer, queue); break;
    case CollectiveKind::ReduceScatter:
      reduce({source, bytes}, target, count, dtype, reduction, queue);
      break;
    case CollectiveKind::AllGather: move({source}, {target, bytes}, bytes, queue); break;
    case CollectiveKind::AllToAll: move({source, bytes}, {target, bytes}, bytes, queue); break;
  }
}

// Each rank reduces a share and sends it to the others. All of them reduce what is left over.
void Group::all_reduce(const Transfer& transfer, const runtime::Queue& queue) {
  const auto& [kind, reduction, dtype, count, source, target] = transfer;
  const int64_t share = transfer.block_bytes() * size_ > kMostRepeatedBytes ? count / size_ : 0;
  const int64_t bytes = share * size_of(dtype);
  if (share > 0) {
    std::byte* own = target + rank_ * bytes;
    reduce({source, bytes}, own, share, dtype, reduction, queue);
    move({own}, {target, bytes}, bytes, queue);
  }
  if (const int64_t rest = count - size_ * share; rest > 0)
    reduce({source + size_ * bytes}, target + size_ * bytes, rest, dtype, reduction, queue);
}

}  // namespace frit::distributed
