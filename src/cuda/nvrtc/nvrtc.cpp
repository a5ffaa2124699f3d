#include "cuda/nvrtc/nvrtc.h"

#include <dlfcn.h>

#include <algorithm>
#include <charconv>
#include <clocale>
#include <filesystem>
#include <mutex>
#include <optional>
#include <sstream>
#include <string_view>
#include <utility>

#include "cuda/driver/driver.h"
#include "support/fail.h"
#include "support/os/environment.h"
#include "support/os/libraries.h"
#include "support/transformed.h"

namespace frit::cuda {
namespace {

namespace fs = std::filesystem;

constexpr int kLoadFlags = RTLD_NOW | RTLD_LOCAL;

/// Paths and names to try, best first.
std::vector<std::string> candidates(const std::vector<std::string>& added) {
  std::vector<std::string> libraries = loaded_libraries();
  std::erase_if(libraries, [](const std::string& path) {
    const std::string_view name = file_name(path);
    return !name.starts_with("libnvrtc") || name.starts_with("libnvrtc-builtins");
  });
  // A name in the empty directory is for the loader to find.
  std::vector<fs::path> directories(added.begin(), added.end());
  directories.emplace_back();
  for (const fs::path toolkit :
       {path_in("CUDA_HOME"), path_in("CUDA_PATH"), std::string("/usr/local/cuda")}) {
    if (toolkit.empty()) continue;
    directories.insert(directories.end(), {toolkit / "lib64", toolkit / "lib"});
  }
  for (const fs::path& directory : directories) {
    for (const char* name : {"libnvrtc.so.13", "libnvrtc.so.12"}) {
      libraries.push_back(directory / name);
    }
  }
  return libraries;
}

Nvrtc search(const std::vector<std::string>& added) {
  if (const std::string chosen = path_in("FRIT_NVRTC"); !chosen.empty()) return Nvrtc(chosen);
  // A driver refuses the code of a later major version, which still serves for reports.
  const std::optional<int> newest = driver_major_version();
  std::optional<Nvrtc> too_new;
  std::string refusals;
  for (const std::string& library : candidates(added)) {
    try {
      Nvrtc found(library);
      if (!newest || found.version().major <= *newest) return found;
      if (!too_new) too_new = std::move(found);
    } catch (const Error& refusal) {
      std::error_code ignored;
      if (fs::exists(library, ignored)) refusals += strformat(" ({})", refusal.what());
    }
  }
  if (too_new) return *too_new;
  fail(
      "CUDA kernels need NVRTC 12 or 13, and none was found{}: run `pip install frit[cuda]`, or "
      "set FRIT_NVRTC to the path of libnvrtc.so",
      refusals);
}

struct Process {
  std::mutex mutex;
  std::vector<std::string> directories;
  std::optional<Nvrtc> nvrtc;
};

/// Never destroyed, as other threads may be compiling while the process exits.
Process& process = *new Process;

/// The number just before the first `unit` in `text`.
int number_before(std::string_view text, std::string_view unit) {
  const size_t end = text.find(unit);
  ensure(end != std::string_view::npos, "ptxas reports what each function takes");
  int number = 0;
  std::from_chars(text.data() + text.rfind(' ', end - 1) + 1, text.data() + end, number);
  return number;
}

/// Reads the paragraphs of ptxas's log that go:
///
///   ptxas info    : Compiling entry function 'frit_kernel0' for 'sm_90'
///   ptxas info    : Function properties for frit_kernel0
///   ptxas         .     0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
///   ptxas info    : Used 21 registers, used 0 barriers
std::map<std::string, Resources> read_resources(std::string_view log) {
  constexpr std::string_view kHeading = "Compiling entry function '";
  std::map<std::string, Resources> resources;
  for (size_t start = 0; (start = log.find(kHeading)) != std::string_view::npos;) {
    log.remove_prefix(start + kHeading.size());
    resources[std::string(log.substr(0, log.find('\'')))] = {
        .registers = number_before(log, " registers"),
        .spill_bytes = number_before(log, " bytes spill stores"),
        .stack_bytes = number_before(log, " bytes stack frame")};
  }
  return resources;
}

/// Left to itself, ptxas may spill a few registers to fit one more block on a processor. Asking for
/// just one block stops that, but as a default it would waste registers.
std::string with_one_block(std::string source) {
  for (size_t at = 0; (at = source.find("__launch_bounds__(", at)) != std::string::npos;) {
    at = source.find_first_of(",)", at);
    source.replace(at, source.find(')', at) - at, ", 1");
  }
  return source;
}

/// One compilation.
class Program {
 public:
  Program(const NvrtcApi& api, const std::string& source) : api_(api) {
    check(api_.create_program(&handle_, source.c_str(), "frit.cu", 0, nullptr, nullptr));
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() { api_.destroy_program(&handle_); }

  void compile(const std::vector<std::string>& options) const {
    const auto pointers = transformed(options, [](const std::string& x) { return x.c_str(); });
    // Before 12.6.2, NVRTC leaves the thread in the C locale, where Python takes text as ASCII.
    const locale_t callers = uselocale(nullptr);
    const int result =
        api_.compile_program(handle_, static_cast<int>(pointers.size()), pointers.data());
    uselocale(callers);
    if (result != 0) {
      fail_internally(strformat("NVRTC gave {}:\n{}", api_.error_string(result), text(api_.log)));
    }
  }

  std::string bytes(const NvrtcApi::Product& product) const {
    size_t size = 0;
    check(product.size(handle_, &size));
    std::string result(size, '\0');
    check(product.copy(handle_, result.data()));
    return result;
  }

  std::string text(const NvrtcApi::Product& product) const {
    std::string result = bytes(product);
    result.erase(result.find_last_not_of('\0') + 1);
    return result;
  }

 private:
  void check(int result) const {
    if (result != 0) fail_internally(strformat("NVRTC gave {}", api_.error_string(result)));
  }

  const NvrtcApi& api_;
  NvrtcApi::Program handle_ = nullptr;
};

}  // namespace

const Nvrtc& Nvrtc::get() {
  const std::lock_guard lock(process.mutex);
  if (!process.nvrtc) process.nvrtc = search(process.directories);
  return *process.nvrtc;
}

void Nvrtc::add_directory(std::string directory) {
  const std::lock_guard lock(process.mutex);
  process.directories.push_back(std::move(directory));
}

Nvrtc::Nvrtc(const std::string& library) {
  void* handle = dlopen(library.c_str(), kLoadFlags);
  if (handle == nullptr) fail("cannot load NVRTC: {}", dlerror());
  const auto bind = [&](auto& function, const char* name) {
    if (bind_symbol(function, handle, name)) return;
    fail("{} is not NVRTC 12 or 13: it has no {}", library, name);
  };
  bind(api_.version, "nvrtcVersion");
  api_.version(&version_.major, &version_.minor);
  if (version_.major < 12) fail("{} is NVRTC {}, and Frit needs 12 or 13", library, version_);
  bind(api_.error_string, "nvrtcGetErrorString");
  bind(api_.architecture_count, "nvrtcGetNumSupportedArchs");
  bind(api_.architectures, "nvrtcGetSupportedArchs");
  bind(api_.create_program, "nvrtcCreateProgram");
  bind(api_.destroy_program, "nvrtcDestroyProgram");
  bind(api_.compile_program, "nvrtcCompileProgram");
  bind(api_.log.size, "nvrtcGetProgramLogSize");
  bind(api_.log.copy, "nvrtcGetProgramLog");
  bind(api_.ptx.size, "nvrtcGetPTXSize");
  bind(api_.ptx.copy, "nvrtcGetPTX");
  bind(api_.cubin.size, "nvrtcGetCUBINSize");
  bind(api_.cubin.copy, "nvrtcGetCUBIN");

  int count = 0;
  api_.architecture_count(&count);
  architectures_.resize(count);
  api_.architectures(architectures_.data());

  Dl_info place{};
  path_ = dladdr(reinterpret_cast<void*>(api_.version), &place) != 0 ? place.dli_fname : library;
  // NVRTC asks the loader for this by name, and only later versions look beside themselves.
  const fs::path builtins = strformat("libnvrtc-builtins.so.{}", version_);
  dlopen((fs::path(path_).parent_path() / builtins).c_str(), kLoadFlags);
}

int Nvrtc::nearest_architecture(int architecture) const {
  const auto newer = std::ranges::upper_bound(architectures_, architecture);
  if (newer != architectures_.begin()) return *std::prev(newer);
  fail("NVRTC {} ({}) cannot compile for sm_{}: its oldest architecture is sm_{}{}", version_,
       path_, architecture, architectures_.front(),
       architecture < 70 ? ""
                         : ". Volta needs NVRTC 12: run `pip install nvidia-cuda-nvrtc-cu12`, and "
                           "set FRIT_NVRTC to its libnvrtc.so.12");
}

std::vector<std::string> Nvrtc::options(int architecture, bool assembles) const {
  // A virtual architecture stops at PTX.
  std::vector<std::string> options = {
      strformat("--gpu-architecture={}_{}", assembles ? "sm" : "compute", architecture),
      "--std=c++17", "--fmad=false"};
  if (assembles) options.emplace_back("--ptxas-options=--verbose");
  // Fewer built-in declarations to parse, which is much of a small kernel's time.
  if (version_ >= Version{12, 4}) options.emplace_back("--minimal");
  // Its own cache would start the driver, and a hit has no log of registers.
  if (version_ >= Version{12, 9}) options.emplace_back("--no-cache");
  return options;
}

Binary Nvrtc::compile(const std::string& source, int architecture, Output output) const {
  const int known = nearest_architecture(architecture);
  const bool assembles = output == Output::PtxAndCubin && known == architecture;
  const auto attempt = [&](const std::string& text) {
    const Program program(api_, text);
    program.compile(options(known, assembles));
    Binary binary{program.text(api_.ptx)};
    if (assembles) {
      binary.cubin = program.bytes(api_.cubin);
      binary.resources = read_resources(program.text(api_.log));
    }
    return binary;
  };
  Binary binary = attempt(source);
  const auto spills = [](const auto& entry) { return entry.second.spill_bytes > 0; };
  return std::ranges::any_of(binary.resources, spills) ? attempt(with_one_block(source)) : binary;
}

std::string to_string(const Nvrtc::Version& version) {
  return strformat("{}.{}", version.major, version.minor);
}

std::string Binary::to_bytes() const {
  std::string bytes = std::to_string(ptx.size());
  for (const auto& [name, taken] : resources) {
    bytes += strformat(" {} {} {} {}", name, taken.registers, taken.spill_bytes, taken.stack_bytes);
  }
  return bytes + '\n' + ptx + cubin;
}

Binary Binary::from_bytes(const std::string& bytes) {
  const size_t body = bytes.find('\n') + 1;
  std::istringstream line(bytes.substr(0, body));
  Binary binary;
  size_t ptx_size = 0;
  line >> ptx_size;
  for (std::string name; line >> name;) {
    Resources& taken = binary.resources[name];
    line >> taken.registers >> taken.spill_bytes >> taken.stack_bytes;
  }
  binary.ptx = bytes.substr(body, ptx_size);
  binary.cubin = bytes.substr(body + ptx_size);
  return binary;
}

}  // namespace frit::cuda
