#include "cuda/backend.h"

#include <map>
#include <mutex>
#include <utility>

#include "cuda/codegen/codegen.h"
#include "cuda/driver/device.h"
#include "cuda/driver/driver.h"
#include "cuda/driver/gpus.h"
#include "cuda/kernel.h"
#include "cuda/nvrtc/nvrtc.h"
#include "cuda/sort.h"
#include "support/fail.h"

namespace frit::cuda {
namespace {

/// Gives each function a name that tells what it does, for profilers to show.
Source named_after(std::string_view label, Source source) {
  for (int nest = 0; Entry& entry : source.entries) {
    std::string name = strformat("frit_{}", label);
    if (source.entries.size() > 1) name += strformat("_{}", nest++);
    const size_t place = source.text.find(entry.name + "(");
    ensure(place != std::string::npos, "the source has each of its functions");
    source.text.replace(place, entry.name.size(), name);
    entry.name = std::move(name);
  }
  return source;
}

class Code : public backend::Code {
 public:
  Code(std::string text, std::vector<Entry> entries, int architecture, backend::Purpose purpose,
       const backend::Remember& remember)
      : backend::Code(std::move(text)),
        entries_(std::move(entries)),
        architecture_(architecture),
        is_assembled_(purpose == backend::Purpose::Report || !is_ptx_forced()),
        binary_(first_binary(remember)),
        kernel_(make_kernel(binary_.cubin.empty() || is_ptx_forced() ? binary_.ptx : binary_.cubin,
                            entries_)) {}

  const runtime::Kernel* kernel() const override { return kernel_.get(); }

  void describe(const runtime::Launch& launch, KernelReport& report) const override {
    for (size_t nest = 0; nest < entries_.size(); ++nest)
      describe_launch(nest, launch.grids[nest], report);
  }

 protected:
  void describe_launch(size_t nest, const runtime::Grid& grid, KernelReport& report) const {
    const Binary& binary = assembled();
    if (report.launches.empty()) {
      report.binary = binary.cubin;
      report.ptx = binary.ptx;
    }
    const Entry& entry = entries_[nest];
    const auto found = binary.resources.find(entry.name);
    const Resources resources = found != binary.resources.end() ? found->second : Resources{};
    report.launches.push_back({entry.name, grid.blocks(), entry.threads, grid.shared_bytes,
                               resources.registers, resources.spill_bytes, resources.stack_bytes});
  }

  int threads() const { return entries_.front().threads; }

 private:
  Binary compile(Nvrtc::Output output) const {
    return Nvrtc::get().compile(source(), architecture_, output);
  }

  Binary first_binary(const backend::Remember& remember) const {
    const Nvrtc& nvrtc = Nvrtc::get();
    const std::string key = strformat("NVRTC {} {} sm_{} {}\n{}", nvrtc.version(), nvrtc.path(),
                                      architecture_, is_assembled_ ? "cubin" : "ptx", source());
    const auto output = is_assembled_ ? Nvrtc::Output::PtxAndCubin : Nvrtc::Output::Ptx;
    return Binary::from_bytes(remember(key, [&] { return compile(output).to_bytes(); }));
  }

  const Binary& assembled() const {
    if (is_assembled_) return binary_;
    const std::lock_guard lock(mutex_);
    if (!assembled_later_) assembled_later_ = compile(Nvrtc::Output::PtxAndCubin);
    return *assembled_later_;
  }

  std::vector<Entry> entries_;
  int architecture_;
  bool is_assembled_;
  Binary binary_;
  std::unique_ptr<runtime::Kernel> kernel_;
  mutable std::mutex mutex_;
  mutable std::optional<Binary> assembled_later_;
};

class SortCode final : public Code {
 public:
  using Code::Code;

  const runtime::Kernel* kernel() const override { return sort_.get(); }

  void describe(const runtime::Launch& launch, KernelReport& report) const override {
    for (const auto& [nest, grid] : sort_grids(launch, threads()))
      describe_launch(nest, grid, report);
  }

 private:
  std::unique_ptr<runtime::Kernel> sort_ = make_sort_kernel(*Code::kernel(), threads());
};

class Backend final : public backend::Backend {
 public:
  explicit Backend(const Gpu& gpu)
      : target_{.name = strformat("cuda:sm_{}", gpu.architecture),
                .vector_bytes = kWidestAccessBytes,
                .vector_registers = 0,
                .aligns_vectors = true,
                .has_prefetches = false,
                .shares_host_memory = false,
                .scatters_in_order = false,
                .tuning = gpu_tuning(gpu),
                .gpu = gpu} {}

  const Target& target() const override { return target_; }

  backend::Source generate(const kernel::Kernel& kernel) const override {
    return compiled_to<Code>(cuda::generate(kernel, *target_.gpu));
  }

  backend::Source generate(const backend::Sorter& sorter) const override {
    return compiled_to<SortCode>(sort_source(sorter, *target_.gpu));
  }

 private:
  template <typename Compiled>
  backend::Source compiled_to(Source source) const {
    return {std::move(source.text),
            [this, entries = std::move(source.entries)](std::string text, std::string_view label,
                                                        backend::Purpose purpose,
                                                        const backend::Remember& remember) {
              Source named = named_after(label, {std::move(text), entries});
              return std::make_shared<Compiled>(std::move(named.text), std::move(named.entries),
                                                target_.gpu->architecture, purpose, remember);
            }};
  }

  Target target_;
};

const Backend& backend_for(const Gpu& gpu) {
  static std::mutex mutex;
  // Never destroyed: programs that refer to one may outlive this file's statics.
  static auto& backends = *new std::map<Gpu, Backend>;

  const std::lock_guard lock(mutex);
  return backends.try_emplace(gpu, gpu).first->second;
}

bool has_gpu() {
  try {
    return InstalledGpu::count() > 0;
  } catch (const Error&) {
    return false;
  }
}

/// What `describe` gives, or why it cannot.
std::string or_reason(const auto& describe) {
  try {
    return describe();
  } catch (const Error& error) {
    return strformat("none: {}", error.what());
  }
}

}  // namespace

const backend::Backend& find_backend(std::string_view architecture) {
  return backend_for(typical_gpu(architecture));
}

const backend::Backend& find_local_backend(std::optional<int> index) {
  if (!has_gpu()) return find_backend("sm_90");
  return backend_for(InstalledGpu(index ? *index : InstalledGpu::current()).properties());
}

runtime::Device& find_device(int index) { return Device::at(index); }

void synchronize() {
  for (Device* device : Device::in_use()) device->wait();
}

size_t release_memory() {
  size_t bytes = 0;
  for (Device* device : Device::in_use()) bytes += device->release_memory();
  return bytes;
}

void describe_system(SystemInfo& system) {
  system.cuda_driver = or_reason([&] {
    for (int index = 0; index < InstalledGpu::count(); ++index) {
      system.gpus.push_back(InstalledGpu(index).description());
    }
    return driver_version();
  });
  system.nvrtc =
      or_reason([] { return strformat("{} ({})", Nvrtc::get().version(), Nvrtc::get().path()); });
}

}  // namespace frit::cuda
