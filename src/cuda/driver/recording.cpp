#include "cuda/driver/recording.h"

#include "cuda/driver/context.h"

namespace frit::cuda {
namespace {

using OwnedHandle = std::unique_ptr<void, Status (*)(Handle)>;

class GraphRecording final : public runtime::Recording {
 public:
  GraphRecording(Handle context, Handle graph) : context_(context) {
    Entered(context_)->instantiate_graph(&executable_, graph, 0);
  }
  /// The driver lets a launch that is under way finish.
  ~GraphRecording() override {
    if (is_driver_in_use()) driver().destroy_executable_graph.unchecked(executable_);
  }
  GraphRecording(const GraphRecording&) = delete;
  GraphRecording& operator=(const GraphRecording&) = delete;

  void launch(Stream stream) const override {
    Entered(context_)->launch_graph(executable_, stream);
  }

 private:
  Handle context_;
  Handle executable_ = nullptr;
};

}  // namespace

std::unique_ptr<runtime::Recording> record_graph(Handle context,
                                                 const std::function<void(Stream)>& work) {
  // The caller's stream may be the legacy one, which cannot be captured. A stream that does not
  // block leaves that one usable meanwhile, by other threads too.
  Handle stream = nullptr;
  Entered(context)->create_stream(&stream, kNonBlockingStream);
  const OwnedHandle stream_owner(stream, driver().destroy_stream.unchecked);

  // The work allocates memory that outlives the graph, and NCCL connects ranks on first use. The
  // stricter modes forbid both.
  Entered(context)->begin_capture(stream, kRelaxedCapture);
  Handle graph = nullptr;
  try {
    work(stream);
  } catch (...) {
    Entered(context)->end_capture.unchecked(stream, &graph);
    const OwnedHandle unfinished(graph, driver().destroy_graph.unchecked);
    throw;
  }
  Entered(context)->end_capture(stream, &graph);
  const OwnedHandle graph_owner(graph, driver().destroy_graph.unchecked);
  return std::make_unique<GraphRecording>(context, graph);
}

}  // namespace frit::cuda
