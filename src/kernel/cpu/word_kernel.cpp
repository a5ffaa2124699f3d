#include "kernel/cpu/word_kernel.h"

#include <cstdlib>
#include <map>
#include <optional>

#include "kernel/lower/results.h"
#include "kernel/lower/values.h"
#include "schedule/cpu/gemm/bit_fields.h"

namespace frit::kernel {
namespace {

using graph::Op;
using schedule::BitField;

/// `(field + offset) * scale + bias`. What is absent does nothing.
struct Affine {
  std::optional<Id> offset;
  std::optional<Id> scale;
  std::optional<Id> bias;
};

class WordKernel : BodyWriter {
 public:
  using BodyWriter::BodyWriter;

  void run() {
    values_.finish();
    for (size_t k = 0; k < body_.results.size(); ++k) {
      const size_t leader = leader_of(body_, k);
      if (leader == k) words_[k] = start_word(k);
      add_field(k, words_.at(leader));
    }
    for (const auto& [k, word] : words_) {
      const Accumulator& total = context_.accumulators.at(body_.stage).at(k);
      Id sum = word.affine.scale ? multiply_add(word.sum.value(), *word.affine.scale, total.read())
                                 : builder_.apply(Op::Add, word.sum.value(), total.read());
      if (word.affine.bias) sum = multiply_add(load_copy(copies_.sums, k), *word.affine.bias, sum);
      total.assign(sum);
    }
  }

 private:
  struct Word {
    BitField first;
    Id bits = 0;
    Affine affine;
    std::optional<Id> sum;
  };

  int root(size_t k, schedule::GemmAxis which) const {
    return body_.trace.roots[2 * k + (which == schedule::GemmAxis::M ? 0 : 1)];
  }
  BitField field_of(size_t k) const {
    return schedule::as_bit_field(body_.trace, graph_, root(k, other(copies_.of))).value();
  }
  Id load_copy(schedule::Buffer buffer, size_t k) {
    return memory_.load(context_.address_of(buffer), body_.trace.uses[root(k, copies_.of)].offset);
  }
  Id multiply_add(Id a, Id b, std::optional<Id> sum) {
    if (!sum) return builder_.apply(Op::Mul, a, b);
    return builder_.multiply_add(builder_.splat(a, lanes_.count), builder_.splat(b, lanes_.count),
                                 *sum, false);
  }

  Word start_word(size_t k) {
    const BitField first = field_of(k);
    const schedule::Use& load = body_.trace.uses[first.load];
    const Id buffer = context_.address_of(load.buffer.value());
    const DType dtype = builder_.type(buffer).dtype;
    const Type elements{dtype, lanes_.count * size_of(DType::Int32) / size_of(dtype)};
    const Id loaded = builder_.add(elements, Load{memory_.dense(buffer, load.offset)});
    Word word{first, builder_.add({DType::Int32, lanes_.count}, Regroup{loaded}), affine_of(first)};
    if (word.affine.offset)
      word.sum = multiply_add(load_copy(copies_.sums, k), *word.affine.offset, {});
    return word;
  }

  Affine affine_of(const BitField& field) {
    Affine affine;
    for (const auto& [op, use] : field.steps) {
      Id value = builder_.cast(values_.at(use), DType::Float32);
      if (op == Op::Sub) value = builder_.apply(Op::Neg, DType::Float32, {value});
      if (op == Op::Mul && affine.bias) affine.bias = builder_.apply(Op::Mul, *affine.bias, value);
      std::optional<Id>& part = op == Op::Mul  ? affine.scale
                                : affine.scale ? affine.bias
                                               : affine.offset;
      part = part ? builder_.apply(op == Op::Mul ? Op::Mul : Op::Add, *part, value) : value;
    }
    return affine;
  }

  void add_field(size_t k, Word& word) {
    const BitField field = field_of(k);
    const int place = place_in_word(field, word.first, body_.trace, graph_).value();
    const auto number = [&](int64_t value) { return builder_.constant({DType::Int32}, value); };
    const int moved = place_to_convert(field, place);
    Id bits = word.bits;
    if (moved != place)
      bits = builder_.apply(moved < place ? Op::ShiftRight : Op::ShiftLeft, bits,
                            number(std::abs(moved - place)));
    bits = builder_.apply(Op::And, bits,
                          number(static_cast<int32_t>(((1U << field.width) - 1) << moved)));
    word.sum =
        multiply_add(builder_.cast(bits, DType::Float32), load_copy(copies_.scaled, k), word.sum);
  }

  const schedule::WordCopies& copies_ = stage_.contract().word_copies.value();
  TraceValues values_{context_, body_.trace, lanes_, scope_};
  /// By the first result of each.
  std::map<size_t, Word> words_;
};

}  // namespace

void lower_word_kernel(Context& context, const Body& body, const Lanes& lanes,
                       const sym::Scope& scope) {
  WordKernel(context, body, lanes, scope).run();
}

}  // namespace frit::kernel
