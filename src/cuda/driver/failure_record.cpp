#include "cuda/driver/failure_record.h"

#include <mutex>
#include <new>
#include <utility>
#include <vector>

#include "cuda/driver/driver.h"

namespace frit::cuda {
namespace {

struct Records {
  std::mutex mutex;
  std::vector<std::pair<frit::Device, FailureRecord*>> mapped;
  /// The last that was filled in, and where. Every later call that fails raises it again.
  FailureRecord last;
  frit::Device last_device;
};

/// Never destroyed: an interpreter frees its arrays after static destructors have run.
Records& records = *new Records;

}  // namespace

Address make_failure_record(Handle context, frit::Device device) {
  const BesideCaptures cuda(context);
  void* memory = nullptr;
  cuda->allocate_on_host(&memory, sizeof(FailureRecord), kMapToDevice);
  auto* record = new (memory) FailureRecord;
  Address address = 0;
  cuda->map_to_device(&address, memory, 0);
  const std::lock_guard lock(records.mutex);
  records.mapped.emplace_back(device, record);
  return address;
}

void raise_recorded_failure() {
  const std::lock_guard lock(records.mutex);
  for (const auto& [device, record] : records.mapped) {
    if (record->kind == runtime::Failure::Kind::None) continue;
    records.last = std::exchange(*record, {});
    records.last_device = device;
  }
  const runtime::Failure failure{records.last.kind, records.last.index, records.last.extent,
                                 records.last.message.data()};
  failure.raise(
      strformat(", in a kernel on {}, which this process cannot use again", records.last_device));
}

}  // namespace frit::cuda
