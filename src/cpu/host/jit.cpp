#include "cpu/host/jit.h"

#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/AsmParser/Parser.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/ExecutionEngine/Orc/ExecutionUtils.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Scalar.h>
#if LLVM_VERSION_MAJOR >= 21
#include <llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h>
#endif

#include <atomic>
#include <map>
#include <mutex>

#include "support/fail.h"

namespace frit::cpu {
namespace {

namespace orc = llvm::orc;

void check(llvm::Error error) {
  if (error) fail_internally("LLVM: " + llvm::toString(std::move(error)));
}

template <typename T>
T checked(llvm::Expected<T> result) {
  check(result.takeError());
  return std::move(*result);
}

/// Compiles modules for one machine, one at a time. Setting one up costs as much as compiling a
/// small kernel, so each is used again.
class Compiler {
 public:
  explicit Compiler(const Machine& machine) {
#if LLVM_VERSION_MAJOR >= 21
    const llvm::Triple triple(machine.triple);
#else
    const std::string& triple = machine.triple;
#endif
    std::string problem;
    const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, problem);
    if (target == nullptr) fail_internally(problem);

    llvm::TargetOptions options;
    options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
    target_.reset(target->createTargetMachine(triple, machine.cpu, machine.features, options,
                                              llvm::Reloc::PIC_, llvm::CodeModel::Small,
                                              llvm::CodeGenOptLevel::Less));

    // This goes first, or EarlyCSE brings in a stand-in that knows no target, and the code
    // generator then believes that masked loads and indexed addresses do not exist.
    passes_.add(llvm::createTargetTransformInfoWrapperPass(target_->getTargetIRAnalysis()));
    // Keeps running sums in registers.
    passes_.add(llvm::createSROAPass());
    // Frit's IR needs no other pass. This one finds repeats inside the expansions of different
    // operators, such as the sine and the cosine of one angle.
    passes_.add(llvm::createEarlyCSEPass());
    const bool refused =
        target_->addPassesToEmitFile(passes_, stream_, nullptr, llvm::CodeGenFileType::ObjectFile);
    ensure(!refused, "LLVM can write object files");
  }

  std::string compile(const std::string& text) {
    llvm::LLVMContext context;
    llvm::Module module("frit", context);
    parse(text, module);

    object_.clear();
    passes_.run(module);
    return std::string(object_);
  }

 private:
  void parse(const std::string& text, llvm::Module& module) const {
    // Before parsing, because the layout supplies the alignments that the text leaves out.
    module.setDataLayout(target_->createDataLayout());
#if LLVM_VERSION_MAJOR >= 21
    module.setTargetTriple(target_->getTargetTriple());
#else
    module.setTargetTriple(target_->getTargetTriple().str());
#endif
    std::string problem;
    llvm::raw_string_ostream stream(problem);
    llvm::SMDiagnostic diagnostic;
    if (llvm::parseAssemblyInto({text, "kernel"}, &module, nullptr, diagnostic)) {
      diagnostic.print(nullptr, stream, /*ShowColors=*/false);
      fail_internally("LLVM cannot parse the generated code: " + problem);
    }
    if (llvm::verifyModule(module, &stream)) {
      fail_internally("the generated code is not valid LLVM IR: " + problem);
    }
  }

  std::unique_ptr<llvm::TargetMachine> target_;
  llvm::SmallString<0> object_;
  llvm::raw_svector_ostream stream_{object_};
  llvm::legacy::PassManager passes_;
};

/// Compilers that no thread is using.
class CompilerPool {
 public:
  std::unique_ptr<Compiler> take(const Machine& machine) {
    std::unique_lock lock(mutex_);
    if (auto idle = idle_.extract(key(machine))) return std::move(idle.mapped());
    lock.unlock();
    return std::make_unique<Compiler>(machine);
  }

  void give_back(const Machine& machine, std::unique_ptr<Compiler> compiler) {
    const std::lock_guard lock(mutex_);
    idle_.emplace(key(machine), std::move(compiler));
  }

 private:
  static std::string key(const Machine& machine) {
    return strformat("{} {} {}", machine.triple, machine.cpu, machine.features);
  }

  std::mutex mutex_;
  std::multimap<std::string, std::unique_ptr<Compiler>> idle_;
};

/// Links objects into this process, on the caller's thread.
struct Linker {
  Linker() {
    // Generated code calls libm and libc, which libm needs. Asking that library, and not the whole
    // process, gives the same functions whatever else is loaded.
    system.addGenerator(checked(orc::DynamicLibrarySearchGenerator::Load("libm.so.6", '\0')));
    session.setErrorReporter(
        [](llvm::Error error) { reported = llvm::toString(std::move(error)); });
  }

  /// Never destroyed, so that a `LoadedObject` can be at any time.
  static Linker& instance() {
    static auto& linker = *new Linker;
    return linker;
  }

  /// Why this thread's last link failed. ORC reports that apart from the lookup that asked for it.
  static inline thread_local std::string reported;

  orc::ExecutionSession session{checked(orc::SelfExecutorProcessControl::Create(
      nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))};
  orc::ObjectLinkingLayer layer{session};
  orc::JITDylib& system = session.createBareJITDylib("system");
  std::atomic<int64_t> libraries_made = 0;
};

}  // namespace

std::string compile_object(std::string_view module, const Machine& machine) {
  // Never destroyed, because LLVM's own statics may go first.
  static auto& pool = *new CompilerPool;
  std::unique_ptr<Compiler> compiler = pool.take(machine);
  std::string object = compiler->compile(std::string(module));
  pool.give_back(machine, std::move(compiler));
  return object;
}

/// Each object has a library of its own, so that their names cannot clash.
struct LoadedObject::Library {
  ~Library() { llvm::consumeError(linker.session.removeJITDylib(symbols)); }

  Linker& linker = Linker::instance();
  orc::JITDylib& symbols =
      linker.session.createBareJITDylib(std::to_string(linker.libraries_made++));
};

LoadedObject::LoadedObject(std::string_view object) : library_(std::make_unique<Library>()) {
  Linker& linker = library_->linker;
  library_->symbols.addToLinkOrder(linker.system);
  check(linker.layer.add(library_->symbols, llvm::MemoryBuffer::getMemBufferCopy(object)));
}

LoadedObject::~LoadedObject() = default;

void* LoadedObject::find(std::string_view name) const {
  auto symbol = library_->linker.session.lookup({&library_->symbols}, llvm::StringRef(name));
  if (!symbol) {
    fail_internally(strformat("cannot link {}: {} {}", name, llvm::toString(symbol.takeError()),
                              std::exchange(Linker::reported, {})));
  }
  return symbol->getAddress().toPtr<void*>();
}

std::string llvm_version() { return LLVM_VERSION_STRING; }

}  // namespace frit::cpu
