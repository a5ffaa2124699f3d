#include "cuda/nvrtc/binary.h"

#include <sstream>

#include "support/text.h"

namespace frit::cuda {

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
