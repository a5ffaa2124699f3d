#include <cstdio>
#include <cstring>

#include "decode/kernel.h"
#include "driver/driver.h"

namespace frit::emulator {
namespace {

constexpr uint32_t kMaxParameterBytes = 4096;

void check_is_ptx(std::string_view image) {
  if (image.starts_with("\177ELF") || image.starts_with("\x50\xed\x55\xba")) {
    fail(Result::NoBinaryForGpu, {"the emulator runs only PTX: set CUDA_FORCE_PTX_JIT=1"});
  }
  if (image.find(".version") == std::string_view::npos)
    fail(Result::InvalidImage, {"the image is not PTX"});
}

/// Returns 0 for a variable that is not in global or constant memory.
uint64_t allocate_variable(Heap& heap, int device, const ptx::Variable& variable) {
  if (variable.storage == ptx::Storage::Shared) return 0;
  if (variable.bytes == 0 || variable.initial.size() * variable.type.bytes > variable.bytes) {
    fail_at_line(variable.line, {variable.name, " is too small for its values"});
  }
  for (const ptx::Operand& value : variable.initial) {
    if (!value.name.empty()) fail_at_line(variable.line, {"initial values must be numbers"});
  }
  const Allocation& allocation =
      heap.allocate(Allocation::Kind::ModuleVariable, device, variable.bytes);
  std::memset(allocation.data.get(), 0, variable.bytes);
  for (size_t i = 0; i < variable.initial.size(); ++i) {
    std::memcpy(&allocation.data[i * variable.type.bytes], &variable.initial[i].value,
                variable.type.bytes);
  }
  return allocation.address;
}

Function make_function(int device, Program program) {
  const uint32_t shared_limit = kDevices[device].default_shared_bytes();
  if (program.parameter_bytes > kMaxParameterBytes) {
    fail(Result::InvalidPtx, {"kernel ", program.name, " has ", program.parameter_bytes,
                              " bytes of parameters, over the limit of ", kMaxParameterBytes});
  }
  if (program.static_shared_bytes > shared_limit) {
    fail(Result::InvalidPtx, {"kernel ", program.name, " has ", program.static_shared_bytes,
                              " bytes of static shared memory, over the limit of ", shared_limit});
  }
  const uint32_t dynamic_limit = shared_limit - program.static_shared_bytes;
  return {device, std::move(program), dynamic_limit};
}

void load(Driver& driver, Module& module, std::string_view text) {
  const ptx::Module parsed = ptx::parse(text);
  const int architecture = kDevices[module.device].architecture;
  if (parsed.target > architecture) {
    fail(Result::InvalidPtx,
         {"PTX for sm_", parsed.target, " cannot run on a device of sm_", architecture});
  }
  for (const ptx::Variable& variable : parsed.variables) {
    module.variables.push_back(allocate_variable(driver.heap, module.device, variable));
  }
  for (const ptx::Function& function : parsed.functions) {
    if (!function.is_kernel) continue;
    module.functions.push_back(driver.functions.add(
        make_function(module.device, decode_kernel(parsed, function, module.variables))));
  }
}

void unload(Driver& driver, const Module& module) {
  for (const FunctionHandle function : module.functions) driver.functions.remove(function);
  for (const uint64_t address : module.variables) driver.heap.free(address);
}

}  // namespace

Result cuModuleLoadData(ModuleHandle* module, const void* image) {
  return driver_call([&](Driver& driver) {
    Module loaded{driver.current_device()};
    require(module && image, {"the module or its image is null"});
    const std::string_view text = static_cast<const char*>(image);
    try {
      check_is_ptx(text);
      load(driver, loaded, text);
    } catch (const Failure& failure) {
      std::fprintf(stderr, "CUDA emulator: %s\n", failure.what());
      unload(driver, loaded);
      throw;
    }
    *module = driver.modules.add(std::move(loaded));
  });
}

Result cuModuleUnload(ModuleHandle module) {
  return driver_call([&](Driver& driver) {
    if (driver.modules.at(module).device != driver.current_device()) {
      fail(Result::InvalidHandle, {"the module belongs to another context"});
    }
    unload(driver, driver.modules.at(module));
    driver.modules.remove(module);
  });
}

Result cuModuleGetFunction(FunctionHandle* function, ModuleHandle module, const char* name) {
  return driver_call([&](Driver& driver) {
    driver.current_device();
    require(name, {"the function's name is null"});
    for (const FunctionHandle candidate : driver.modules.at(module).functions) {
      if (driver.functions.at(candidate).program.name != name) continue;
      output(function) = candidate;
      return;
    }
    fail(Result::NotFound, {"the module has no kernel ", name});
  });
}

Result cuFuncSetAttribute(FunctionHandle function, FunctionAttribute attribute, int value) {
  return driver_call([&](Driver& driver) {
    Function& target = driver.functions.at(function);
    driver.check_context(target.device);
    require(attribute == FunctionAttribute::MaxDynamicSharedSizeBytes,
            {"function attribute ", static_cast<int>(attribute), " cannot be set"});
    const uint32_t limit =
        kDevices[target.device].opt_in_shared_bytes - target.program.static_shared_bytes;
    require(static_cast<uint32_t>(value) <= limit,
            {"kernel ", target.program.name, " may have at most ", limit,
             " bytes of dynamic shared memory, not ", value});
    target.max_dynamic_shared_bytes = value;
  });
}

}  // namespace frit::emulator
