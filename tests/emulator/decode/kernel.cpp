#include "decode/kernel.h"

#include <algorithm>

#include "decode/decoder.h"
#include "decode/post_dominators.h"
#include "instructions/opcodes.h"

namespace frit::emulator {
namespace {

/// The label that `ret` branches to in an inlined function. No PTX can spell it.
constexpr std::string_view kReturnLabel = "<return>";

class KernelDecoder {
 public:
  KernelDecoder(const ptx::Module& module, Program& program)
      : module_(module),
        program_(program),
        symbols_(program),
        decoder_(program, symbols_, module.target) {}

  void decode(const ptx::Function& kernel, std::span<const uint64_t> addresses) {
    for (size_t i = 0; i < module_.variables.size(); ++i) {
      const ptx::Variable& variable = module_.variables[i];
      if (variable.storage == ptx::Storage::Shared) {
        symbols_.declare(variable);
      } else {
        symbols_.declare_at(variable, Space::Global, addresses[i]);
      }
    }
    for (const ptx::Variable& parameter : kernel.parameters) {
      symbols_.declare_kernel_parameter(parameter);
    }
    decode_body(kernel);
    program_.code.push_back({.flow = Flow::Exit});
    symbols_.align_dynamic_shared();
  }

 private:
  struct Jump {
    std::string_view label;
    size_t instruction;
  };

  struct LabelScope {
    std::unordered_map<std::string_view, uint32_t> labels;
    std::vector<Jump> jumps;
  };

  void decode_body(const ptx::Function& function) {
    callers_.push_back(&function);
    open_scope();
    for (const ptx::Statement& statement : function.body) {
      if (const auto* operation = std::get_if<ptx::Operation>(&statement)) {
        decode_operation(*operation);
      } else if (const auto* variable = std::get_if<ptx::Variable>(&statement)) {
        symbols_.declare(*variable);
      } else if (const auto* label = std::get_if<ptx::Label>(&statement)) {
        define(label->name);
      } else if (std::holds_alternative<ptx::OpenScope>(statement)) {
        open_scope();
      } else {
        close_scope();
      }
    }
    define(kReturnLabel);
    if (const std::vector<Jump> lost = resolve_jumps(); !lost.empty()) {
      fail_at_line(program_.code[lost[0].instruction].line, {"unknown label ", lost[0].label});
    }
    callers_.pop_back();
  }

  void define(std::string_view label) { scopes_.back().labels[label] = program_.code.size(); }

  void open_scope() {
    symbols_.open_scope();
    scopes_.emplace_back();
  }

  void close_scope() {
    for (const Jump& jump : resolve_jumps()) scopes_.back().jumps.push_back(jump);
  }

  /// Ends a scope, and returns its jumps to labels outside it.
  std::vector<Jump> resolve_jumps() {
    std::vector<Jump> outward;
    const LabelScope& scope = scopes_.back();
    for (const Jump& jump : scope.jumps) {
      if (const auto found = scope.labels.find(jump.label); found != scope.labels.end()) {
        program_.code[jump.instruction].immediate = found->second;
      } else {
        outward.push_back(jump);
      }
    }
    scopes_.pop_back();
    symbols_.close_scope();
    return outward;
  }

  void decode_operation(const ptx::Operation& operation) {
    decoder_.begin(operation);
    const std::string_view opcode = decoder_.opcode();
    if (opcode == "call") {
      inline_call(operation);
      return;
    }
    if (opcode == "bra" || opcode == "ret") {
      decoder_.take("uni");
      scopes_.back().jumps.push_back(
          {opcode == "bra" ? decoder_.operand(0).name : kReturnLabel, program_.code.size()});
      decoder_.emit(nullptr, {}).flow = Flow::Branch;
    } else {
      decode_opcode(decoder_);
    }
    decoder_.end();
  }

  /// The callee's parameters and results become other names for the caller's.
  void inline_call(const ptx::Operation& operation) {
    decoder_.take("uni");
    if (operation.guard) decoder_.refuse({"a call may have no guard"});
    const size_t name_index = decoder_.operand(0).kind == ptx::Operand::Kind::List ? 1 : 0;
    const std::string_view name = decoder_.operand(name_index).name;
    const auto callee = std::ranges::find(module_.functions, name, &ptx::Function::name);
    if (callee == module_.functions.end()) {
      decode_system_call(decoder_, name, name_index + 1);
      decoder_.end();
      return;
    }
    if (std::ranges::count(callers_, &*callee) > 0) decoder_.refuse({name, " is recursive"});

    std::vector<std::pair<const ptx::Variable*, Symbol>> bindings;
    const auto bind = [&](size_t index, const std::vector<ptx::Variable>& formals) {
      if (formals.empty() && (index == name_index || index == decoder_.operand_count())) return;
      const std::vector<ptx::Operand>& actuals = decoder_.items(index, formals.size());
      for (size_t i = 0; i < formals.size(); ++i) {
        const Symbol actual = decoder_.symbol(actuals[i].name);
        if (actual.space != Space::Argument) decoder_.refuse({actuals[i].name, " is no .param"});
        bindings.emplace_back(&formals[i], actual);
      }
    };
    bind(0, callee->results);
    bind(name_index + 1, callee->parameters);
    decoder_.end();

    symbols_.open_scope();
    for (const auto& [formal, actual] : bindings) {
      symbols_.declare_at(*formal, actual.space, actual.address);
    }
    decode_body(*callee);
    symbols_.close_scope();
  }

  const ptx::Module& module_;
  Program& program_;
  Symbols symbols_;
  Decoder decoder_;
  std::vector<LabelScope> scopes_;
  std::vector<const ptx::Function*> callers_;
};

}  // namespace

Program decode_kernel(const ptx::Module& module, const ptx::Function& kernel,
                      std::span<const uint64_t> addresses) {
  Program program{.name = std::string(kernel.name),
                  .max_threads = kernel.max_threads,
                  .required_block = kernel.required_block};
  program.code.reserve(kernel.body.size() * 3 / 2);
  KernelDecoder(module, program).decode(kernel, addresses);
  mark_reconvergence(program.code);
  return program;
}

}  // namespace frit::emulator
