#include "support/options.h"

#include <gmock/gmock.h>

#include "frit/error.h"

namespace frit {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Options, IgnoreCaseSpacesAndEmptyWords) {
  const Options options(" Graph,, SOURCE ", "cancel_reshape ,", "");
  EXPECT_TRUE(options.dumps(Dump::Graph));
  EXPECT_TRUE(options.dumps(Dump::Source));
  EXPECT_FALSE(options.dumps(Dump::Kernel));
  EXPECT_FALSE(options.enables(Feature::CancelReshape));
  EXPECT_TRUE(options.enables(Feature::Vectorize));
}

TEST(Options, AnUnknownWordListsTheKnownOnes) {
  EXPECT_THAT([] { Options("", "vectorise", ""); },
              ThrowsMessage<Error>(AllOf(HasSubstr("FRIT_DISABLE"), HasSubstr("'vectorise'"),
                                         HasSubstr("vectorize, reorder"))));
}

}  // namespace
}  // namespace frit
