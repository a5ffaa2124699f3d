// Holds Frit's own declarations of NCCL to NVIDIA's, where the machine has those.

#include "distributed/nccl/nccl_api.h"

#include <gtest/gtest.h>

#if __has_include(<nccl.h>) && __has_include(<cuda_fp16.h>) && __has_include(<crt/host_config.h>) && __has_include(<nv/target>)
#include <nccl.h>

#include <type_traits>

#include "cuda/plain_type.h"

// It is passed by value, so it cannot be opaque.
template <>
struct frit::cuda::Plain<ncclUniqueId> {
  using Type = distributed::nccl::UniqueId;
};

template <>
struct frit::cuda::Plain<frit::distributed::nccl::UniqueId> : Plain<ncclUniqueId> {};

namespace frit::distributed::nccl {
namespace {

template <typename T>
using PlainType = cuda::Plain<T>::Type;

template <typename Theirs, typename Ours>
constexpr bool kAgree = std::is_same_v<PlainType<Theirs>, PlainType<Ours>>;

// NOLINTBEGIN(bugprone-macro-parentheses): the parameters are part of a type.
#define FRIT_CHECK_NCCL(member, symbol, parameters) \
  static_assert(kAgree<decltype(symbol), int parameters>);
// NOLINTEND(bugprone-macro-parentheses)
FRIT_NCCL_FUNCTIONS(FRIT_CHECK_NCCL)
static_assert(kAgree<decltype(ncclGetErrorString), ErrorText>);
static_assert(kAgree<decltype(ncclGetLastError), LastError>);

TEST(NcclApi, HasTheNumbersOfNvidiasHeader) {
  EXPECT_EQ(sizeof(UniqueId), sizeof(ncclUniqueId));
  EXPECT_EQ(ncclSuccess, 0);
  EXPECT_EQ(kInvalidUsage, ncclInvalidUsage);

  EXPECT_EQ(Type::Int8, Type{ncclInt8});
  EXPECT_EQ(Type::UInt8, Type{ncclUint8});
  EXPECT_EQ(Type::Int32, Type{ncclInt32});
  EXPECT_EQ(Type::Int64, Type{ncclInt64});
  EXPECT_EQ(Type::Float16, Type{ncclFloat16});
  EXPECT_EQ(Type::Float32, Type{ncclFloat32});
  EXPECT_EQ(Type::Float64, Type{ncclFloat64});
  EXPECT_EQ(Type::BFloat16, Type{ncclBfloat16});

  EXPECT_EQ(Op::Sum, Op{ncclSum});
  EXPECT_EQ(Op::Product, Op{ncclProd});
  EXPECT_EQ(Op::Max, Op{ncclMax});
  EXPECT_EQ(Op::Min, Op{ncclMin});
}

}  // namespace
}  // namespace frit::distributed::nccl

#else

TEST(NcclApi, HasTheNumbersOfNvidiasHeader) { GTEST_SKIP() << "this machine has no nccl.h"; }

#endif
