#include <dlfcn.h>

#include <cmath>
#include <random>

#include "tests/gpu.h"

// What NVRTC makes of C++, against the host's arithmetic.

namespace frit::emulator {
namespace {

class CompiledCode : public Gpu {
 protected:
  void SetUp() override {
    Gpu::SetUp();
    library_ = dlopen(FRIT_NVRTC_LIBRARY, RTLD_NOW);
    if (!library_) GTEST_SKIP() << "NVRTC is not installed";
  }

  /// For sm_75 and for sm_100 NVRTC has different versions of LLVM, which write different PTX.
  std::vector<FunctionHandle> compile(const std::string& source) const {
    return {load(to_ptx(source, "75")), load(as_sm_90(to_ptx(source, newest_architecture())))};
  }

  template <typename T>
  void check_maths(const std::string& type) const;

 private:
  template <typename... Arguments>
  int call(const char* name, Arguments... arguments) const {
    return reinterpret_cast<int (*)(Arguments...)>(dlsym(library_, name))(arguments...);
  }

  std::string newest_architecture() const {
    int major = 0;
    int minor = 0;
    call("nvrtcVersion", &major, &minor);
    return std::pair(major, minor) >= std::pair(12, 8) ? "100" : "90";
  }

  static std::string as_sm_90(std::string ptx) {
    const size_t target = ptx.find("sm_100");
    return target == std::string::npos ? ptx : ptx.replace(target, 6, "sm_90");
  }

  std::string to_ptx(const std::string& source, const std::string& architecture) const {
    void* program = nullptr;
    const std::string target = "-arch=compute_" + architecture;
    const char* options[] = {target.c_str(), "--fmad=false"};
    call("nvrtcCreateProgram", &program, source.c_str(), "k.cu", 0, nullptr, nullptr);
    EXPECT_EQ(call("nvrtcCompileProgram", program, 2, options), 0) << source;
    size_t size = 0;
    call("nvrtcGetPTXSize", program, &size);
    std::string ptx(size, '\0');
    call("nvrtcGetPTX", program, ptx.data());
    call("nvrtcDestroyProgram", &program);
    return ptx;
  }

  void* library_ = nullptr;
};

constexpr unsigned kCount = 512;
constexpr Shape kShape{kCount / 128, 128};

/// A kernel that gives each thread an `x` and a `y`, and stores each expression in a row.
std::string tabulating_kernel(const std::string& type,
                              const std::vector<std::string>& expressions) {
  std::string source = "typedef " + type + " T; const int n = " + std::to_string(kCount) + R"(;
      extern "C" __global__ void k(const T* in, T* out) {
        const int i = blockIdx.x * blockDim.x + threadIdx.x;
        const T x = in[i], y = in[i + n];
        out += i;)";
  for (const std::string& expression : expressions)
    source += "*out = " + expression + "; out += n;";
  return source + "}";
}

using Exact = long double;

struct MathsFunction {
  const char* call;
  int ulps;  ///< The larger of the bounds that CUDA's guide gives for float and double.
  Exact (*exact)(Exact x, Exact y);
};

template <Exact (*kFunction)(Exact)>
Exact of_x(Exact x, Exact) {
  return kFunction(x);
}

constexpr MathsFunction kMaths[] = {
    {"exp(x)", 2, of_x<expl>},
    {"exp2(x)", 2, of_x<exp2l>},
    {"expm1(x)", 1, of_x<expm1l>},
    {"log(x)", 1, of_x<logl>},
    {"log2(x)", 1, of_x<log2l>},
    {"log10(x)", 2, of_x<log10l>},
    {"log1p(x)", 1, of_x<log1pl>},
    {"sin(x)", 2, of_x<sinl>},
    {"cos(x)", 2, of_x<cosl>},
    {"tan(x)", 4, of_x<tanl>},
    {"asin(x)", 2, of_x<asinl>},
    {"acos(x)", 2, of_x<acosl>},
    {"atan(x)", 2, of_x<atanl>},
    {"sinh(x)", 3, of_x<sinhl>},
    {"cosh(x)", 2, of_x<coshl>},
    {"tanh(x)", 2, of_x<tanhl>},
    {"asinh(x)", 3, of_x<asinhl>},
    {"acosh(x)", 4, of_x<acoshl>},
    {"atanh(x)", 3, of_x<atanhl>},
    {"erf(x)", 2, of_x<erfl>},
    {"erfc(x)", 5, of_x<erfcl>},
    {"sqrt(x)", 0, of_x<sqrtl>},
    {"rint(x)", 0, of_x<rintl>},
    {"floor(x)", 0, of_x<floorl>},
    {"pow(x, y)", 4, powl},
    {"fmod(x, y)", 0, fmodl},
    {"atan2(x, y)", 3, atan2l},
    {"lgamma(fabs(x))", 6, [](Exact x, Exact) { return lgammal(fabsl(x)); }},
};

/// Ordinary values, with special, tiny and huge ones among them so that warps diverge.
template <typename T>
std::vector<T> float_samples() {
  using Limits = std::numeric_limits<T>;
  const T specials[] = {0,
                        -T(0),
                        1,
                        Limits::infinity(),
                        -Limits::infinity(),
                        Limits::quiet_NaN(),
                        Limits::denorm_min()};
  std::mt19937 random(1);
  return tabulate(2 * kCount, [&](uint32_t) {
    const uint32_t kind = random() % 8;
    if (kind == 0) return specials[random() % std::size(specials)];
    const int range = kind < 3 ? Limits::max_exponent : 4;
    const auto fraction =
        static_cast<T>(random() / static_cast<double>(std::mt19937::max()) * 2 - 1);
    return std::ldexp(fraction, static_cast<int>(random() % (2 * range)) - range);
  });
}

template <typename T>
bool is_within(T actual, T expected, int ulps) {
  if (std::isnan(expected) || std::isnan(actual)) return std::isnan(expected) && std::isnan(actual);
  for (int i = 0; i < ulps; ++i) actual = std::nextafter(actual, expected);
  return actual == expected;
}

template <typename T>
void CompiledCode::check_maths(const std::string& type) const {
  std::vector<std::string> calls;
  for (const MathsFunction& function : kMaths) calls.emplace_back(function.call);
  calls.emplace_back("nextafter(x, y)");
  const std::vector<T> in = float_samples<T>();
  for (const FunctionHandle kernel : compile(tabulating_kernel(type, calls))) {
    const DevicePointer out = allocate(calls.size() * kCount * sizeof(T));
    ASSERT_EQ(launch(kernel, kShape, upload(in), out), Result::Success);
    const std::vector<T> results = download<T>(out, calls.size() * kCount);
    for (size_t i = 0; i < results.size(); ++i) {
      const size_t row = i / kCount;
      const T x = in[i % kCount];
      const T y = in[i % kCount + kCount];
      const bool is_listed = row < std::size(kMaths);
      const T expected = is_listed ? T(kMaths[row].exact(x, y)) : std::nextafter(x, y);
      ASSERT_TRUE(is_within(results[i], expected, is_listed ? kMaths[row].ulps : 0))
          << calls[row] << " of " << x << ", " << y << " is " << results[i] << ", not " << expected;
    }
  }
}

TEST_F(CompiledCode, FloatMathsMeetsItsBounds) { check_maths<float>("float"); }

TEST_F(CompiledCode, DoubleMathsMeetsItsBounds) { check_maths<double>("double"); }

using Integer = long long;

struct IntegerExpression {
  const char* text;
  Integer (*evaluate)(Integer x, Integer y);
};

// The same text goes to both compilers.
#define FRIT_EXPRESSION(text) {#text, [](Integer x, Integer y) -> Integer { return text; }}
constexpr IntegerExpression kIntegerExpressions[] = {
    FRIT_EXPRESSION(x / (y | 1) + x % 1000),
    FRIT_EXPRESSION(int(x) / 7 + int(y) % (short(x) | 2)),
    FRIT_EXPRESSION((unsigned long long)x* y / 12345),
    FRIT_EXPRESSION((signed char)x*(unsigned short)y),
    FRIT_EXPRESSION(x >> (y & 63) ^ unsigned(x) << (y & 31)),
    FRIT_EXPRESSION((unsigned(x) << 5 | unsigned(x) >> 27) ^ (y >> 9 & 0xff)),
    FRIT_EXPRESSION(short(x) < short(y) ? ~x : (unsigned char)y / 3),
    FRIT_EXPRESSION((long long)(float(x >> 2) + double(unsigned(y)))),
};

TEST_F(CompiledCode, IntegersAgreeWithTheHost) {
  std::mt19937_64 random(1);
  const auto in =
      tabulate(2 * kCount, [&](uint32_t i) { return static_cast<Integer>(random()) >> i % 64; });
  std::vector<std::string> texts;
  std::vector<Integer> expected;
  for (const auto& [text, evaluate] : kIntegerExpressions) {
    texts.emplace_back(text);
    for (size_t i = 0; i < kCount; ++i) expected.push_back(evaluate(in[i], in[i + kCount]));
  }
  for (const FunctionHandle kernel : compile(tabulating_kernel("long long", texts))) {
    const DevicePointer out = allocate(expected.size() * sizeof(Integer));
    ASSERT_EQ(launch(kernel, kShape, upload(in), out), Result::Success);
    EXPECT_EQ(download<Integer>(out, expected.size()), expected);
  }
}

TEST_F(CompiledCode, CallsFunctionsAndReadsConstants) {
  const std::string source = R"(
      struct Row { unsigned v[4]; };
      __constant__ unsigned steps[3] = {10, 20, 30};
      __device__ __noinline__ Row bump(Row row, unsigned i, const unsigned* by) {
        if (i % 2) return row;
        row.v[i % 4] += *by;
        return row;
      }
      extern "C" __global__ void k(const unsigned* in, unsigned* out) {
        const unsigned t = threadIdx.x;
        out[t] = bump(bump({{1, 2, 3, 4}}, t, in + t), t, steps + t % 3).v[t % 4];
      })";
  for (const FunctionHandle kernel : compile(source)) {
    ASSERT_EQ(launch(kernel, {}, in_, out_), Result::Success);
    EXPECT_EQ(download(out_, 32), tabulate(32, [](uint32_t t) {
                return t % 4 + 1 + (t % 2 == 0 ? t + 10 * (t % 3 + 1) : 0);
              }));
  }
}

TEST_F(CompiledCode, ReducesAcrossAGrid) {
  const std::string source = R"(
      __device__ unsigned arrived;
      extern "C" __global__ void k(const unsigned* in, volatile unsigned* out) {
        __shared__ unsigned partial[4];
        const unsigned t = threadIdx.x;
        unsigned sum = in[blockIdx.x * blockDim.x + t];
        for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
        if (t % 32 == 0) partial[t / 32] = sum;
        __syncthreads();
        if (t > 0) return;
        out[blockIdx.x] = partial[0] + partial[1] + partial[2] + partial[3];
        __threadfence();
        if (atomicAdd(&arrived, 1) < gridDim.x - 1) return;
        for (int block = 1; block < gridDim.x; ++block) out[0] += out[block];
      })";
  for (const FunctionHandle kernel : compile(source)) {
    ASSERT_EQ(launch(kernel, kShape, in_, out_), Result::Success);
    EXPECT_EQ(download(out_, 1)[0], kCount * (kCount - 1) / 2);
  }
}

}  // namespace
}  // namespace frit::emulator
