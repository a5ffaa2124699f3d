// Holds Frit's own declarations of MPI to Open MPI's, where the machine has those.

#include "distributed/mpi/mpi_api.h"

#include <gtest/gtest.h>

#if __has_include(<mpi.h>)
#define OMPI_SKIP_MPICXX
#include <mpi.h>
#endif

#ifdef OPEN_MPI
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "cuda/plain_type.h"

namespace frit::distributed::mpi {
namespace {

// NOLINTBEGIN(bugprone-macro-parentheses): the parameters are part of a type.
#define FRIT_CHECK_MPI(member, symbol, parameters) \
  static_assert(                                   \
      std::is_same_v<cuda::Plain<decltype(symbol)>::Type, cuda::Plain<int parameters>::Type>);
// NOLINTEND(bugprone-macro-parentheses)
FRIT_MPI_FUNCTIONS(FRIT_CHECK_MPI)

// Comparing the addresses would need the library.
#define FRIT_TEXT_OF(...) #__VA_ARGS__
#define FRIT_EXPANSION_OF(name) FRIT_TEXT_OF(name)
#define FRIT_CHECK_OBJECT(member, name, symbol, number)                             \
  static_assert(std::string_view(FRIT_EXPANSION_OF(name)).find("&(" #symbol ")") != \
                std::string_view::npos);
FRIT_MPI_OBJECTS(FRIT_CHECK_OBJECT)

TEST(MpiApi, HasTheNumbersOfOpenMpisHeader) {
  EXPECT_EQ(kThreadMultiple, MPI_THREAD_MULTIPLE);
  EXPECT_EQ(kOpenMpiInPlace, reinterpret_cast<intptr_t>(MPI_IN_PLACE));
  EXPECT_GE(kLongestErrorText, MPI_MAX_ERROR_STRING);
  EXPECT_GE(sizeof(Status), sizeof(MPI_Status));
}

}  // namespace
}  // namespace frit::distributed::mpi

#else

TEST(MpiApi, HasTheNumbersOfOpenMpisHeader) { GTEST_SKIP() << "this machine has no Open MPI"; }

#endif
