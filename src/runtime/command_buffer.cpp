#include "runtime/command_buffer.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "support/fail.h"
#include "support/hash.h"
#include "support/os/interrupt.h"

namespace frit::runtime {

FixedMemory::~FixedMemory() {
  for (const Block& block : blocks_) device_.free(block.memory, block.bytes, stream_);
}

void* FixedMemory::allocate_temporary(size_t bytes) {
  const auto fitting = std::ranges::lower_bound(blocks_, bytes, {}, &Block::bytes);
  auto found = std::ranges::find(fitting, blocks_.end(), false, &Block::is_taken);
  if (found == blocks_.end()) {
    found = blocks_.insert(fitting, {device_.allocate(bytes, stream_), bytes});
  }
  found->is_taken = true;
  return found->memory;
}

void FixedMemory::free_temporary(void* memory) noexcept {
  std::ranges::find(blocks_, memory, &Block::memory)->is_taken = false;
}

void* FixedMemory::allocate(const Layout& /*layout*/) { unreachable(); }

CommandBuffer::CommandBuffer(std::shared_ptr<const BoundPlan> plan,
                             std::span<const Argument> arguments, OutputAllocator& caller,
                             Stream stream)
    : plan_(std::move(plan)),
      device_(plan_->device()),
      communicator_(plan_->agreement() ? plan_->agreement()->communicator : nullptr),
      own_stream_(stream),
      intermediates_(device_, stream),
      scratch_(device_, stream) {
  before_meeting(communicator_, [&] { list_commands(arguments, caller); });
  const LongWork waiting(caller);
  if (communicator_ != nullptr) agree();
  try {
    record_stretches();
  } catch (const std::exception& error) {
    // NCCL may have to connect the ranks, even for an operation that is only captured.
    if (communicator_ != nullptr && !device_.id().is_cpu()) communicator_->abandon(error.what());
    throw;
  }
}

void CommandBuffer::list_commands(std::span<const Argument> arguments, OutputAllocator& caller) {
  if (std::ranges::any_of(plan_->steps(), &BoundStep::is_foreign))
    throw Unsupported("capture: a foreign collective cannot be recorded; run the fusion instead");
  std::vector<uint64_t> slots(plan_->plan().tensors.size());
  plan_->fill_slots(arguments, slots, {device_, own_stream_, caller});
  int64_t scratch_bytes = 0;
  plan_->walk(slots, {device_, own_stream_, intermediates_},
              [&](const BoundStep& step, std::span<uint64_t> addresses) {
                commands_.push_back({&step, addresses_.size()});
                addresses_.insert(addresses_.end(), addresses.begin(), addresses.end());
                shifted_addresses_.resize(std::max(shifted_addresses_.size(), addresses.size()));
                if (const auto* kernel = step.step().as<KernelStep>()) {
                  scratch_bytes =
                      std::max(scratch_bytes, kernel->kernel->scratch_bytes(step.launch()));
                }
              });
  if (scratch_bytes > 0) scratch_.free_temporary(scratch_.allocate_temporary(scratch_bytes));
  for (const Command& command : commands_) {
    if (command.is_collective()) last_collective_ = &command;
  }
}

void CommandBuffer::agree() const {
  // NCCL needs each operation to be in a graph on all the ranks, or on none.
  uint64_t hash = 1;
  int64_t between_graphs = 0;
  for (const Command& command : commands_) {
    if (!command.is_collective() || device_.id().is_cpu()) continue;
    hash = hash_combine(hash, command.step->reads_starts_on_host() ? 1 : 0);
    between_graphs += command.step->reads_starts_on_host() ? 1 : 0;
  }
  plan_->agreement()->reach(hash, [&] {
    return strformat("a capture of {}{}", plan_->agreement()->collectives,
                     between_graphs > 0 ? strformat(", {} between graphs", between_graphs) : "");
  });
}

void CommandBuffer::record_stretches() {
  const auto needs_host = [](const Command& command) {
    return command.step->reads_starts_on_host();
  };
  for (auto first = commands_.cbegin(); first != commands_.cend();) {
    const auto end = std::find_if(first, commands_.cend(), [&](const Command& command) {
      return needs_host(command) != needs_host(*first);
    });
    Stretch& stretch = stretches_.emplace_back(Stretch{{first, end}});
    if (!needs_host(*first)) {
      stretch.recording = device_.record([&](Stream stream) {
        for (const Command& command : stretch.commands) run(command, stream);
      });
    }
    if (stretch.recording) {
      stretch.kernel_count = std::ranges::count(stretch.commands, false, &Command::is_collective);
      // Recording them has counted them, and none has run.
      count_launches(-stretch.kernel_count);
    }
    first = end;
  }
}

int CommandBuffer::graph_count() const {
  return static_cast<int>(std::ranges::count_if(
      stretches_, [](const Stretch& stretch) { return stretch.recording != nullptr; }));
}

bool CommandBuffer::replay(Stream stream, std::optional<Word> word) {
  const std::lock_guard lock(mutex_);
  if (device_.is_capturing(stream)) {
    add_to_graph(stream, word.has_value());
    return true;
  }
  before_meeting(communicator_, [&] {
    // Through its own stream, replays follow one another, and its memory outlasts them.
    if (stream != own_stream_) device_.order(own_stream_, stream);
    if (word) device_.store(word->address, word->value, stream);
  });
  if (communicator_ != nullptr) communicator_->resume();
  run_stretches(stream);
  if (stream != own_stream_) device_.order(stream, own_stream_);
  return false;
}

// One graph cannot be launched into the capture of another.
void CommandBuffer::add_to_graph(Stream stream, bool draws_seed) {
  before_meeting(communicator_, [&] {
    if (communicator_ != nullptr) {
      throw Unsupported(
          "replay: the ranks meet on the host before each replay, which a CUDA graph would skip; "
          "replay it outside the capture");
    }
    if (draws_seed) {
      throw Unsupported(
          "replay: a CUDA graph would replay the same random numbers; replay it outside the "
          "capture, or pass rng_seed and rng_offset as tensors");
    }
  });
  for (const Command& command : commands_) run(command, stream);
}

void CommandBuffer::run_stretches(Stream stream) {
  // Any other thread that waits for `mutex_` has then released its interpreter's lock.
  const bool may_be_interrupted =
      is_long() && std::ranges::any_of(plan_->plan().steps, &Step::as<LoopStep>);
  const Command* current = nullptr;
  try {
    for (const Stretch& stretch : stretches_) {
      current = stretch.commands.data();
      if (stretch.recording) {
        stretch.recording->launch(stream);
        count_launches(stretch.kernel_count);
        continue;
      }
      for (const Command& command : stretch.commands) {
        current = &command;
        if (may_be_interrupted && !command.is_collective()) poll_interrupt();
        run(command, stream);
      }
    }
  } catch (const std::exception& error) {
    // An error within a collective on the CPU is one that every rank has.
    const bool is_shared = current->is_collective() && device_.id().is_cpu();
    if (last_collective_ != nullptr && current <= last_collective_ && !is_shared) {
      communicator_->abandon(error.what());
    }
    throw;
  }
}

void CommandBuffer::run(const Command& command, Stream stream) {
  std::span addresses(addresses_.data() + command.first_address,
                      command.step->step().operands.size());
  if (command.step->reads_starts_on_host()) {
    std::ranges::copy(addresses, shifted_addresses_.begin());
    addresses = std::span(shifted_addresses_).first(addresses.size());
  }
  command.step->run(addresses, {device_, stream, scratch_}, communicator_);
}

}  // namespace frit::runtime
