// A stand-in for NCCL among emulated GPUs, one to a process. An operation is work on a stream,
// which waits for the other ranks when it runs, and faults where NCCL would hang or mix up data.

#include <algorithm>
#include <cstdio>
#include <map>
#include <optional>
#include <utility>

#include "driver/capture.h"
#include "nccl/arithmetic.h"
#include "nccl/clique.h"

namespace frit::emulator {
namespace {

constexpr int kUnhandledCudaError = 1;
constexpr int kInvalidArgument = 4;

struct Rank {
  Clique clique;
  int device;
  /// How many operations have gone into graphs.
  int captured = 0;
};

struct Range {
  DevicePointer address = 0;
  size_t bytes = 0;

  Range(const void* memory, size_t length)
      : address(reinterpret_cast<uintptr_t>(memory)), bytes(length) {}

  std::span<std::byte> on(Driver& driver, int device) const {
    const Allocation* allocation = driver.heap.find(address);
    require(
        allocation && allocation->device == device && allocation->holds(address, bytes),
        {"the ", bytes, " bytes at ", Hex{address}, " are not in one allocation of the device"});
    return {allocation->at(address), bytes};
  }
};

struct Operation {
  /// All that the ranks must have in common.
  std::string signature;
  /// This rank's message is these, one after another.
  std::vector<Range> sources;
  std::vector<Range> targets;
  /// What goes into a target, given every rank's message.
  std::function<Bytes(const std::vector<Bytes>& messages, size_t target)> result;
};

/// The sends and receives between ncclGroupStart and ncclGroupEnd, by peer.
struct Group {
  Rank* rank = nullptr;
  StreamHandle stream = nullptr;
  std::multimap<int, Range> sends;
  std::multimap<int, Range> receives;
};

thread_local std::optional<Group> group;

int nccl_call(const std::function<void(Driver&)>& body) {
  switch (driver_call(body)) {
    case Result::Success: return 0;
    case Result::InvalidValue: return kInvalidArgument;
    case Result::IllegalState: return nccl::kInvalidUsage;
    default: return kUnhandledCudaError;
  }
}

std::vector<std::string> gather_texts(Clique& clique, const std::string& text) {
  std::vector<std::string> texts;
  for (const Bytes& bytes : clique.gather(std::as_bytes(std::span(text)))) {
    texts.emplace_back(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }
  return texts;
}

void perform(Driver& driver, Rank& rank, const Operation& operation) {
  for (const std::string& other : gather_texts(rank.clique, operation.signature)) {
    require(other == operation.signature, {operation.signature, " met another rank's ", other});
  }
  Bytes message;
  for (const Range& source : operation.sources) {
    std::ranges::copy(source.on(driver, rank.device), std::back_inserter(message));
  }
  const std::vector<Bytes> messages = rank.clique.gather(message);
  for (size_t k = 0; k < operation.targets.size(); ++k) {
    std::ranges::copy(operation.result(messages, k),
                      operation.targets[k].on(driver, rank.device).begin());
  }
}

void enqueue(Driver& driver, Rank& rank, StreamHandle stream, Operation operation) {
  require(driver.device_of(stream) == rank.device, {"the stream is not of the rank's device"});
  // Capture is collective: every rank must launch the graph that it captured this operation in.
  if (driver.captures.contains(stream)) {
    operation.signature += join({", as captured operation ", ++rank.captured});
  }
  submit(driver, stream, [&rank, operation](Driver& running, StreamHandle) {
    try {
      perform(running, rank, operation);
    } catch (const Failure& failure) {
      std::fprintf(stderr, "NCCL emulator: %s\n", failure.what());
      running.last_fault = failure.what();
      running.contexts[rank.device].sticky_error = Result::LaunchFailed;
    }
  });
}

/// `part` may be the block of `whole` at `offset`, and may not otherwise overlap it.
void require_in_place_or_apart(const Range& part, const Range& whole, size_t offset) {
  require(part.address == whole.address + offset || part.address >= whole.address + whole.bytes ||
              whole.address >= part.address + part.bytes,
          {"the buffers overlap, and not as an in-place operation's do"});
}

int enqueue_reduction(bool scatters, const void* source, void* target, size_t count,
                      nccl::Type type, nccl::Op op, nccl::Handle communicator,
                      nccl::Handle stream) {
  return nccl_call([&](Driver& driver) {
    Rank& rank = output(static_cast<Rank*>(communicator));
    const size_t bytes = count * bytes_of(type);
    const size_t offset = scatters ? rank.clique.rank() * bytes : 0;
    const Range from(source, scatters ? rank.clique.size() * bytes : bytes);
    const Range to(target, bytes);
    require_in_place_or_apart(to, from, offset);
    require(from.address % bytes_of(type) == 0 && to.address % bytes_of(type) == 0,
            {"a buffer is not aligned to its type"});
    const auto result = [=](const std::vector<Bytes>& messages, size_t) {
      Bytes total(messages[0].data() + offset, messages[0].data() + offset + bytes);
      for (const Bytes& term : std::span(messages).subspan(1)) {
        accumulate(total, term.data() + offset, type, op);
      }
      return total;
    };
    const std::string signature =
        join({scatters ? "ncclReduceScatter of " : "ncclAllReduce of ", count, " of type ",
              static_cast<int>(type), " by ", static_cast<int>(op)});
    enqueue(driver, rank, static_cast<StreamHandle>(stream), {signature, {from}, {to}, result});
  });
}

int add_to_group(std::multimap<int, Range> Group::* side, const void* memory, size_t count,
                 nccl::Type type, int peer, nccl::Handle communicator, nccl::Handle stream) {
  return nccl_call([&](Driver&) {
    if (!group)
      fail(Result::IllegalState, {"outside a group, sends and receives block each other"});
    require(!group->rank || (group->rank == communicator && group->stream == stream),
            {"the emulator takes one communicator and one stream in a group"});
    group->rank = &output(static_cast<Rank*>(communicator));
    group->stream = static_cast<StreamHandle>(stream);
    ((*group).*side).emplace(peer, Range(memory, count * bytes_of(type)));
  });
}

Operation all_to_all(const Group& ended) {
  const Clique& clique = ended.rank->clique;
  const size_t bytes = ended.sends.empty() ? 0 : ended.sends.begin()->second.bytes;
  const auto in_order = [&](const std::multimap<int, Range>& side) {
    std::vector<Range> ranges;
    for (const auto& [peer, range] : side) {
      if (peer == std::ssize(ranges) && range.bytes == bytes) ranges.push_back(range);
    }
    require(ranges.size() == side.size() && std::ssize(ranges) == clique.size(),
            {"the emulator takes only a group with one send and one receive for each rank"});
    return ranges;
  };
  const size_t offset = clique.rank() * bytes;
  Operation operation{
      join({"an exchange of ", bytes, " bytes"}), in_order(ended.sends), in_order(ended.receives),
      [=](const std::vector<Bytes>& messages, size_t peer) {
        return Bytes(messages[peer].data() + offset, messages[peer].data() + offset + bytes);
      }};
  for (const Range& source : operation.sources) {
    for (const Range& target : operation.targets) {
      require(source.address != target.address, {"an exchange cannot be in place"});
      require_in_place_or_apart(source, target, 0);
    }
  }
  return operation;
}

}  // namespace
}  // namespace frit::emulator

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
namespace frit::distributed::nccl {

using namespace emulator;

int ncclGetUniqueId(UniqueId* id) {
  *id = {};
  Clique::fresh_name().copy(id->bytes.data(), id->bytes.size() - 1);
  return 0;
}

int ncclCommInitRank(Handle* communicator, int size, UniqueId id, int rank) {
  return nccl_call([&](Driver& driver) {
    const int device = driver.current_device();
    require(rank >= 0 && rank < size, {"there is no rank ", rank, " of ", size});
    require_no_capture(driver, device, "ncclCommInitRank");
    Clique clique(id.bytes.data(), size, rank);
    const std::vector<std::string> devices = gather_texts(clique, std::to_string(device));
    if (std::ranges::count(devices, devices[rank]) > 1) {
      fail(Result::IllegalState, {"two ranks have the same GPU"});
    }
    // As in NCCL, the other ranks are not told, and go on to wait for those two.
    clique.gather({});
    output(communicator) = new Rank{clique, device};
  });
}

int ncclCommGetAsyncError(Handle /*communicator*/, int* status) { return *status = 0; }

int ncclAllReduce(const void* source, void* target, size_t count, Type type, Op op,
                  Handle communicator, Handle stream) {
  return enqueue_reduction(false, source, target, count, type, op, communicator, stream);
}

int ncclReduceScatter(const void* source, void* target, size_t count, Type type, Op op,
                      Handle communicator, Handle stream) {
  return enqueue_reduction(true, source, target, count, type, op, communicator, stream);
}

int ncclAllGather(const void* source, void* target, size_t count, Type type, Handle communicator,
                  Handle stream) {
  return nccl_call([&](Driver& driver) {
    Rank& rank = output(static_cast<Rank*>(communicator));
    const Range from(source, count * bytes_of(type));
    const Range to(target, rank.clique.size() * from.bytes);
    require_in_place_or_apart(from, to, rank.clique.rank() * from.bytes);
    const auto result = [](const std::vector<Bytes>& messages, size_t) {
      Bytes all;
      for (const Bytes& message : messages) std::ranges::copy(message, std::back_inserter(all));
      return all;
    };
    enqueue(driver, rank, static_cast<StreamHandle>(stream),
            {join({"ncclAllGather of ", from.bytes, " bytes"}), {from}, {to}, result});
  });
}

int ncclSend(const void* source, size_t count, Type type, int peer, Handle communicator,
             Handle stream) {
  return add_to_group(&Group::sends, source, count, type, peer, communicator, stream);
}

int ncclRecv(void* target, size_t count, Type type, int peer, Handle communicator, Handle stream) {
  return add_to_group(&Group::receives, target, count, type, peer, communicator, stream);
}

int ncclGroupStart() {
  return nccl_call([](Driver&) {
    require(!group, {"the emulator does not nest groups"});
    group.emplace();
  });
}

int ncclGroupEnd() {
  return nccl_call([](Driver& driver) {
    const std::optional<Group> ended = std::exchange(group, std::nullopt);
    if (!ended) fail(Result::IllegalState, {"no group has started"});
    if (ended->rank) enqueue(driver, *ended->rank, ended->stream, all_to_all(*ended));
  });
}

const char* ncclGetErrorString(int status) {
  switch (status) {
    case 0: return "no error";
    case kInvalidArgument: return "invalid argument";
    case kInvalidUsage: return "invalid usage";
    default: return "unhandled cuda error";
  }
}

const char* ncclGetLastError(Handle /*communicator*/) { return frit_emulator_last_fault(); }

}  // namespace frit::distributed::nccl
// NOLINTEND(readability-identifier-naming)
