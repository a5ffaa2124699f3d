#include "api/command_buffer.h"

#include <utility>

#include "frit/random.h"

namespace frit {

CommandBuffer::CommandBuffer(std::shared_ptr<State> state) : state_(std::move(state)) {}

void CommandBuffer::replay(const ReplayOptions& options) const {
  std::optional<runtime::CommandBuffer::Word> seed;
  if (state_->seed) {
    seed = {state_->seed->data(),
            static_cast<uint64_t>(options.seed ? *options.seed : draw_seed())};
  }
  if (state_->commands->replay(options.stream.value_or(state_->stream), seed)) {
    state_->commands->device().keep_for_graph(state_);
    state_->is_in_callers_graph = true;
  }
}

bool CommandBuffer::is_in_callers_graph() const { return state_->is_in_callers_graph; }

const std::vector<Array>& CommandBuffer::outputs() const { return state_->outputs; }

int CommandBuffer::graph_count() const { return state_->commands->graph_count(); }

bool CommandBuffer::is_long() const { return state_->commands->is_long(); }

}  // namespace frit
