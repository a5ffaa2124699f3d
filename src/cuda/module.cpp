#include "cuda/module.h"

#include <limits>

#include "cuda/driver/context.h"
#include "support/fail.h"

namespace frit::cuda {
namespace {

constexpr int64_t kMostBlocksAlongX = std::numeric_limits<int32_t>::max();
constexpr int64_t kMostBlocksAlongY = 65'535;
/// A function has to ask for more than this.
constexpr int64_t kDefaultSharedBytes = 48 << 10;

}  // namespace

Blocks Blocks::holding(int64_t count) {
  const int64_t rows = (count - 1) / kMostBlocksAlongX + 1;
  if (rows > kMostBlocksAlongY) fail("execute: {} blocks are more than a GPU can launch", count);
  return {static_cast<unsigned>((count - 1) / rows + 1), static_cast<unsigned>(rows)};
}

Module::Module(Device& device, const std::string& image, std::span<const Entry> entries)
    : handle_(nullptr, {&device}), functions_(entries.size()) {
  const BesideCaptures cuda(device.context());
  Handle module = nullptr;
  cuda->load_module(&module, image.c_str());
  handle_.reset(module);
  for (size_t k = 0; k < entries.size(); ++k) {
    cuda->find_function(&functions_[k].handle, module, entries[k].name.c_str());
    functions_[k].threads = entries[k].threads;
  }
}

void Module::launch(size_t entry, const runtime::Grid& grid, void** parameters,
                    Stream stream) const {
  const Function& function = functions_[entry];
  const Blocks blocks = Blocks::holding(grid.blocks());
  const Entered cuda(device().context());
  if (grid.shared_bytes > kDefaultSharedBytes && !function.may_use_all_shared) {
    // It is only a limit. With the highest, launches of different sizes cannot undo each other's.
    cuda->set_function_attribute(function.handle, kMostDynamicSharedBytes,
                                 static_cast<int>(device().gpu().shared_bytes));
    function.may_use_all_shared = true;
  }
  cuda->launch(function.handle, blocks.x, blocks.y, 1, function.threads, 1, 1, grid.shared_bytes,
               stream, parameters, nullptr);
}

}  // namespace frit::cuda
