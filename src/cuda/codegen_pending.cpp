#include "cuda/codegen.h"
#include "frit/error.h"

namespace frit::cuda {

[[gnu::weak]] Source generate(const kernel::Kernel& /*kernel*/, const Gpu& /*gpu*/) {
  throw Unsupported("this build of Frit cannot write CUDA C++");
}

}  // namespace frit::cuda
