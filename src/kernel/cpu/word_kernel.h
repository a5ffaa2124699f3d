#pragma once

#include "kernel/lower/body.h"

namespace frit::kernel {

/// Emits the multiply-adds of `body` once, for a GEMM whose lanes each take a word of bit fields:
/// see schedule/cpu/gemm/word_products.h.
void lower_word_kernel(Context& context, const Body& body, const Lanes& lanes,
                       const sym::Scope& scope);

}  // namespace frit::kernel
