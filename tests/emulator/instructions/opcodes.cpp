#include "instructions/opcodes.h"

#include "machine/warp.h"

namespace frit::emulator {
namespace {

void decode_arithmetic(Decoder& decoder) {
  const Type type = decoder.take_type();
  if (type.is_float()) {
    decode_float_arithmetic(decoder, type);
  } else if (type.is_half()) {
    decode_half_arithmetic(decoder, type);
  } else {
    decode_integer_arithmetic(decoder, type);
  }
}

void trap(Warp&, const Instruction&, LaneMask lanes) { fault(first_lane(lanes), {"trap"}); }

void decode_trap(Decoder& decoder) { decoder.emit(trap, {}); }

void decode_exit(Decoder& decoder) { decoder.emit(nullptr, {}).flow = Flow::Exit; }

auto make_table() {
  std::unordered_map<std::string_view, void (*)(Decoder&)> table{
      {"dp2a", decode_dot_product},
      {"dp4a", decode_dot_product},
      {"setp", decode_comparison},
      {"set", decode_comparison},
      {"cvt", decode_conversion},
      {"ld", decode_load},
      {"st", decode_store},
      {"atom", decode_atomic},
      {"red", decode_atomic},
      {"membar", decode_fence},
      {"fence", decode_fence},
      {"cp", decode_async_copy},
      {"mma", decode_matrix_multiply},
      {"ldmatrix", decode_matrix_load},
      {"trap", decode_trap},
      {"exit", decode_exit},
  };
  for (const std::string_view name :
       {"add",  "addc",  "sub", "subc", "mul", "mad", "madc",     "fma",
        "div",  "rem",   "abs", "neg",  "min", "max", "copysign", "rcp",
        "sqrt", "rsqrt", "ex2", "lg2",  "sin", "cos", "tanh",     "testp"}) {
    table[name] = decode_arithmetic;
  }
  for (const auto family : {bit_opcodes(), collective_opcodes(), move_opcodes()}) {
    for (const Opcode& opcode : family) table[opcode.name] = opcode.decode;
  }
  return table;
}

}  // namespace

void decode_opcode(Decoder& decoder) {
  static const auto table = make_table();
  const auto found = table.find(decoder.opcode());
  if (found == table.end()) decoder.refuse({"unknown instruction"});
  found->second(decoder);
}

}  // namespace frit::emulator
