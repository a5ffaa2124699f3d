#include "cuda/hand_launch.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "cuda/codegen/codegen.h"
#include "cuda/driver/device.h"
#include "cuda/kernel.h"
#include "cuda/nvrtc/nvrtc.h"
#include "support/fail.h"

namespace frit::cuda {
namespace {

struct NoAllocator : OutputAllocator {
  void* allocate(const Layout& /*layout*/) override { unreachable(); }
};

struct OnGpu {
  explicit OnGpu(const std::vector<Column>& columns) {
    for (const Column& column : columns) {
      arrays.push_back(Array::copy_of(array_of(column).view(), frit::Device::cuda()));
      addresses.push_back(reinterpret_cast<uint64_t>(arrays.back().data()));
    }
  }

  std::vector<Array> arrays;
  std::vector<uint64_t> addresses;
};

}  // namespace

Array array_of(const Column& column) {
  const int size = size_of(column.front().dtype);
  Array array(Layout::row_major(column.front().dtype, {std::ssize(column)}));
  auto* next = static_cast<char*>(array.data());
  for (const Literal& element : column)
    next = static_cast<char*>(mempcpy(next, &element.bits, size));
  return array;
}

Column column_of(const Array& array) {
  const Layout& layout = array.layout();
  const size_t size = size_of(layout.dtype);
  Column column(layout.element_count(), {layout.dtype, 0});
  for (size_t k = 0; k < column.size(); ++k) {
    std::memcpy(&column[k].bits, static_cast<const char*>(array.data()) + k * size, size);
  }
  return column;
}

Column counting(int count, DType dtype, int64_t first) {
  Column column;
  for (int k = 0; k < count; ++k) column.push_back(Literal::of(first + k, dtype));
  return column;
}

frit::Device first_gpu() {
  if (std::getenv("FRIT_CUDA_DRIVER") == nullptr) {
    void* driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    auto* start =
        driver != nullptr ? reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit")) : nullptr;
    if (start == nullptr || start(0) != 0) {
      setenv("FRIT_CUDA_DRIVER", FRIT_EMULATOR, 1);
      setenv("CUDA_FORCE_PTX_JIT", "1", 1);
    }
  }
  return frit::Device::cuda();
}

std::vector<Column> run(const kernel::Kernel& kernel, const HandLaunch& launch) {
  Device& device = Device::at(first_gpu().index);
  const int architecture = std::min(launch.architecture, device.gpu().architecture);
  const Source source = generate(kernel, {.architecture = architecture});
  const std::string ptx = Nvrtc::get().compile(source.text, architecture, Nvrtc::Output::Ptx).ptx;

  runtime::Launch sizes{.integers = launch.integers,
                        .scratch_bytes = kernel.scratch_bytes.constant_term()};
  for (const kernel::Nest& nest : kernel.nests) {
    sizes.grids.push_back({.extents = {nest.grid[0].constant_term()},
                           .shared_bytes = nest.shared_bytes.constant_term()});
  }
  const OnGpu inputs(launch.inputs);
  const OnGpu outputs(launch.outputs);
  NoAllocator allocator;
  make_kernel(ptx, source.entries)
      ->run(inputs.addresses, outputs.addresses, sizes, {device, nullptr, allocator});
  device.wait();

  std::vector<Column> results;
  for (const Array& array : outputs.arrays) {
    results.push_back(column_of(Array::copy_of(array.view(), {})));
  }
  return results;
}

}  // namespace frit::cuda
