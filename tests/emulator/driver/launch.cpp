#include "machine/launch.h"

#include <cstdio>
#include <cstring>

#include "driver/capture.h"
#include "driver/driver.h"

namespace frit::emulator {
namespace {

void check_extents(const char* what, const Extents& extents, const Extents& limits) {
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    require(extents[axis] >= 1 && extents[axis] <= limits[axis],
            {"the ", what, "'s ", std::string_view("xyz").substr(axis, 1), " extent is ",
             extents[axis], ", outside 1 to ", limits[axis]});
  }
}

void check_limits(const Function& function, const LaunchConfig& config) {
  const Device& device = kDevices[function.device];
  const Program& program = function.program;
  check_extents("grid", config.grid, kMaxGrid);
  check_extents("block", config.block, device.max_block());
  const uint32_t threads = config.block[0] * config.block[1] * config.block[2];
  require(
      threads <= device.block_threads,
      {"a block of ", threads, " threads is over the device's limit of ", device.block_threads});
  require(threads <= program.max_threads.value_or(threads),
          {"a block of ", threads, " threads is over the .maxntid of kernel ", program.name});
  require(config.block == program.required_block.value_or(config.block),
          {"the block is not the .reqntid of kernel ", program.name});
  require(config.dynamic_shared_bytes <= function.max_dynamic_shared_bytes,
          {config.dynamic_shared_bytes, " bytes of dynamic shared memory are over the limit of ",
           function.max_dynamic_shared_bytes, " that is set for kernel ", program.name});
}

std::vector<std::byte> pack_parameters(const Program& program, void* const* arguments) {
  std::vector<std::byte> packed(program.parameter_bytes);
  for (size_t i = 0; i < program.parameters.size(); ++i) {
    require(arguments && arguments[i], {"argument ", i, " of kernel ", program.name, " is null"});
    const auto [offset, bytes] = program.parameters[i];
    std::memcpy(packed.data() + offset, arguments[i], bytes);
  }
  return packed;
}

/// A fault is no error of the launch itself: as on a GPU, the calls that follow report it.
void run(Driver& driver, const Program& program, const LaunchConfig& config, StreamHandle stream) {
  Launch launch(program, config, driver.heap);
  try {
    launch.run();
  } catch (const Failure& failure) {
    std::fprintf(stderr, "CUDA emulator: %s\n", failure.what());
    driver.last_fault = failure.what();
    driver.contexts[config.device].sticky_error = failure.result;
  }
  driver.launches.push_back({.name = driver.launched_names.insert(program.name).first->c_str(),
                             .stream = stream,
                             .grid = {config.grid[0], config.grid[1], config.grid[2]},
                             .block = {config.block[0], config.block[1], config.block[2]},
                             .shared_bytes = config.dynamic_shared_bytes,
                             .device = config.device,
                             .bank_conflicts = launch.shared.bank_conflicts(),
                             .local_bytes = launch.local_bytes,
                             .instructions = launch.instructions});
}

}  // namespace

Result cuLaunchKernel(FunctionHandle function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                      unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                      StreamHandle stream, void** arguments, void** extra) {
  return driver_call([&](Driver& driver) {
    const int device = driver.current_device();
    const Function& kernel = driver.functions.at(function);
    if (kernel.device != device || driver.device_of(stream) != device) {
      fail(Result::InvalidHandle, {"the function or the stream belongs to another context"});
    }
    if (extra) fail(Result::NotSupported, {"the emulator takes arguments only as an array"});
    const std::vector<std::byte> packed = pack_parameters(kernel.program, arguments);
    const LaunchConfig shape{
        device, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes};
    check_limits(kernel, shape);
    ++driver.calls.kernel_launches;
    submit(driver, stream, [function, packed, shape](Driver& running, StreamHandle on) {
      std::vector<std::byte> parameters = packed;
      LaunchConfig config = shape;
      config.parameters = parameters;
      // Each launch has an order of its own, so that a repeated call shows what depends on it.
      config.seed = running.seed++;
      run(running, running.functions.at(function).program, config, on);
    });
  });
}

}  // namespace frit::emulator
