#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "frit/array.h"
#include "runtime/plan.h"

namespace frit::runtime {

/// Temporaries whose addresses stay valid for as long as it lives. One that is freed is handed out
/// again, so the work that uses them must run in the order in which they were asked for.
class FixedMemory final : public OutputAllocator {
 public:
  /// It allocates and frees in the order of `stream`.
  FixedMemory(Device& device, Stream stream) : device_(device), stream_(stream) {}
  ~FixedMemory() override;
  FixedMemory(const FixedMemory&) = delete;
  FixedMemory& operator=(const FixedMemory&) = delete;

  void* allocate_temporary(size_t bytes) override;
  void free_temporary(void* memory) noexcept override;

 private:
  struct Block {
    std::byte* memory;
    size_t bytes;
    bool is_taken = false;
  };

  void* allocate(const Layout& layout) override;

  Device& device_;
  Stream stream_;
  /// Smallest first.
  std::vector<Block> blocks_;
};

/// One call of a plan, as a flat list of kernels and collectives whose addresses are all fixed.
/// On a GPU, each stretch of those that the host has no part in is one CUDA graph.
class CommandBuffer {
 public:
  /// A word that the host writes to the device before the commands run.
  struct Word {
    void* address;
    uint64_t value;
  };

  /// Gets the outputs from `caller`, and runs nothing. Its own memory is allocated and freed in the
  /// order of `stream`. If the plan has collectives, this is where the ranks agree on them.
  CommandBuffer(std::shared_ptr<const BoundPlan> plan, std::span<const Argument> arguments,
                OutputAllocator& caller, Stream stream);

  /// On a stream that is being captured, it adds its kernels to that graph, and gives true.
  bool replay(Stream stream, std::optional<Word> word);

  Device& device() const { return device_; }

  /// Whether a replay may keep the calling thread for long.
  bool is_long() const { return plan_->is_long() || communicator_ != nullptr; }
  int graph_count() const;

 private:
  struct Command {
    const BoundStep* step;
    /// Where in `addresses_` those of its operands begin.
    size_t first_address;

    bool is_collective() const { return step->step().as<CollectiveStep>() != nullptr; }
  };

  struct Stretch {
    std::span<const Command> commands;
    /// Null if they are run one by one.
    std::unique_ptr<Recording> recording;
    int64_t kernel_count = 0;
  };

  void list_commands(std::span<const Argument> arguments, OutputAllocator& caller);
  void agree() const;
  void record_stretches();
  void run(const Command& command, Stream stream);
  void run_stretches(Stream stream);
  void add_to_graph(Stream stream, bool draws_seed);

  std::shared_ptr<const BoundPlan> plan_;
  Device& device_;
  Communicator* communicator_;
  Stream own_stream_;
  /// What a step asks for while it runs cannot be an intermediate that has been freed in the
  /// listing, since that is in use again in each replay.
  FixedMemory intermediates_;
  FixedMemory scratch_;

  std::vector<Command> commands_;
  std::vector<uint64_t> addresses_;
  std::vector<Stretch> stretches_;
  /// Null if there is none.
  const Command* last_collective_ = nullptr;

  /// Guards a replay.
  std::mutex mutex_;
  /// For a step that moves its addresses by the starts that it reads.
  std::vector<uint64_t> shifted_addresses_;
};

}  // namespace frit::runtime
