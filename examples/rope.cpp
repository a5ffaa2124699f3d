// Llama's rotary position embedding, through the C++ API: defines it, runs it, checks the result
// against plain loops, and prints the plan.

#include <frit/frit.h>

#include <cmath>
#include <cstdint>
#include <iostream>
#include <vector>

namespace {

namespace ops = frit::ops;

constexpr int64_t kTokens = 128;
constexpr int64_t kHeads = 8;
constexpr int64_t kHeadSize = 64;
constexpr int64_t kHalf = kHeadSize / 2;

/// Takes projections [tokens, heads * head size] and angles [tokens, head size], for any number of
/// tokens and heads. Gives [heads, tokens, head size].
frit::Executable define_rope() {
  frit::Fusion fusion;
  const frit::Tensor projected = fusion.define_tensor({-1, -1});
  const frit::Tensor angles = fusion.define_tensor({-1, kHeadSize});

  const frit::Tensor split = ops::reshape(projected, {projected.size(0), -1, kHeadSize});
  const frit::Tensor x = ops::transpose(split, 0, 1);
  const frit::Tensor low = ops::slice(x, {0, 0, 0}, {x.size(0), x.size(1), kHalf});
  const frit::Tensor high = ops::slice(x, {0, 0, kHalf}, {x.size(0), x.size(1), kHeadSize});
  const frit::Tensor rotated = ops::cat({-high, low}, -1);
  fusion.add_output(x * ops::cos(angles) + rotated * ops::sin(angles));
  return frit::Executable(fusion);
}

frit::Array make_matrix(int64_t rows, int64_t columns, const auto& element) {
  frit::Array matrix(frit::Layout::row_major(frit::DType::Float32, {rows, columns}));
  auto* data = static_cast<float*>(matrix.data());
  for (int64_t index = 0; index < rows * columns; ++index) {
    data[index] = static_cast<float>(element(index / columns, index % columns));
  }
  return matrix;
}

double projection(int64_t token, int64_t feature) { return std::sin(token * 31 + feature); }

double angle(int64_t token, int64_t feature) {
  return token * std::pow(10000.0, -static_cast<double>(feature % kHalf) / kHalf);
}

double expected(int64_t head, int64_t token, int64_t feature) {
  const int64_t column = head * kHeadSize + feature;
  const double partner =
      feature < kHalf ? -projection(token, column + kHalf) : projection(token, column - kHalf);
  const double theta = angle(token, feature);
  return projection(token, column) * std::cos(theta) + partner * std::sin(theta);
}

/// Frit chose the layout of `result`, so this follows its strides.
int64_t count_wrong(const frit::Array& result) {
  const auto* data = static_cast<const float*>(result.data());
  const std::vector<int64_t>& strides = result.layout().strides;
  int64_t wrong = 0;
  for (int64_t head = 0; head < kHeads; ++head) {
    for (int64_t token = 0; token < kTokens; ++token) {
      for (int64_t feature = 0; feature < kHeadSize; ++feature) {
        const float got = data[head * strides[0] + token * strides[1] + feature * strides[2]];
        wrong += std::abs(got - expected(head, token, feature)) < 1e-4 ? 0 : 1;
      }
    }
  }
  return wrong;
}

}  // namespace

int main() {
  const frit::Executable rope = define_rope();
  const frit::Array projected = make_matrix(kTokens, kHeads * kHeadSize, projection);
  const frit::Array angles = make_matrix(kTokens, kHeadSize, angle);
  const std::vector<frit::Argument> inputs = {projected.view(), angles.view()};

  const int64_t wrong = count_wrong(rope.run(inputs).front());
  std::cout << to_string(rope.explain(inputs)) << "\nwrong elements: " << wrong << "\n";
  return wrong == 0 ? 0 : 1;
}
