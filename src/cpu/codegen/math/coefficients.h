// Written by tools/fit_coefficients.py; change that script, not this file.

#pragma once

#include "cpu/codegen/math/floats.h"

namespace frit::cpu::math {

// clang-format off

/// e^r - 1 = r + r^2 P(r), for |r| <= ln(2) / 2.
/// Relative error: 2^-26.1 and 2^-61.6.
inline constexpr Table kExpm1{
    .float32 = {0x1.fffffep-2, 0x1.5554b4p-3, 0x1.5556f2p-5,
                0x1.122546p-7, 0x1.6b9c4ap-10},
    .float64 = {0x1p-1, 0x1.5555555555559p-3, 0x1.5555555555558p-5,
                0x1.111111110f6fcp-7, 0x1.6c16c16c16ea1p-10, 0x1.a01a01afa5666p-13,
                0x1.a01a019c8430ap-16, 0x1.71ddf91c17ad5p-19, 0x1.27e4fc08fc49fp-22,
                0x1.af5d3fc1532f1p-26, 0x1.1f3495ab0e421p-29},
};

/// 2^r = 1 + r P(r), for |r| <= 1/2.
/// Relative error: 2^-28.3 and 2^-57.8.
inline constexpr Table kExp2{
    .float32 = {0x1.62e43p-1, 0x1.ebfbdcp-3, 0x1.c6af7cp-5,
                0x1.3b2dep-7, 0x1.5f082ep-10, 0x1.416b5ep-13},
    .float64 = {0x1.62e42fefa39efp-1, 0x1.ebfbdff82c59cp-3, 0x1.c6b08d704a0d5p-5,
                0x1.3b2ab6fba11f5p-7, 0x1.5d87fe78b38ccp-10, 0x1.4309130c0122ep-13,
                0x1.ffcbfbf97eddp-17, 0x1.62bfcdde7c787p-20, 0x1.b5260c5c0e60dp-24,
                0x1.e611a02d8b762p-28, 0x1.e8108a02ff9d7p-32},
};

/// tanh(r) = r + r^3 P(r^2), for |r| <= ln(2) / 4.
/// Relative error: 2^-32.5 and 2^-57.7.
inline constexpr Table kTanh{
    .float32 = {-0x1.55554ep-2, 0x1.110592p-3, -0x1.afd662p-5},
    .float64 = {-0x1.55555555554bbp-2, 0x1.11111110e04e3p-3, -0x1.ba1ba115e78e6p-5,
                0x1.664ec94e36501p-6, -0x1.223c4e5f222dcp-7, 0x1.c37c4ef1dc32p-9},
};

/// erfc(x) = e^(-x - x P(x)), from 0 until erf(x) rounds to 1.
/// Relative error: 2^-27.8 and 2^-56.0.
inline constexpr Table kErf{
    .float32 = {0x1.06eba8p-3, 0x1.45f3p-1, 0x1.a4f8c4p-4,
                -0x1.39b7ccp-6, -0x1.63743ap-13, 0x1.b7435ap-10,
                -0x1.4e270ep-11, 0x1.f282bcp-14, -0x1.3af914p-17},
    .float64 = {0x1.06eba8214db68p-3, 0x1.45f306dc9c8b9p-1, 0x1.a4f4e2a1adce1p-4,
                -0x1.39668592303e8p-6, -0x1.b6b696cf71d43p-13, 0x1.bca686ad9fe7bp-10,
                -0x1.3565c2aadfe6fp-11, 0x1.b2614c0b121b2p-16, 0x1.0e5b2596624d5p-14,
                -0x1.f1845b951c1acp-16, 0x1.ba844cacc13c1p-19, 0x1.8ed80209fd3d7p-19,
                -0x1.f7676489fc19bp-20, 0x1.d9931b169b13cp-22, 0x1.32ee04de857bep-24,
                -0x1.d271afb1fc20bp-24, 0x1.c147c9cef155p-25, -0x1.1d791ddbf5775p-26,
                0x1.0aeb2c3401113p-28, -0x1.78e72c9a81bccp-31, 0x1.8fb97c0490517p-34,
                -0x1.35a76a30280ebp-37, 0x1.4b361ed63d6cfp-41, -0x1.b52c15a1a30efp-46,
                0x1.0c08c6098b998p-51},
};

/// ln((1 + s) / (1 - s)) = 2 s + s^3 P(s^2), for |s| <= 3 - sqrt(8).
/// Relative error: 2^-30.2 and 2^-59.5.
inline constexpr Table kLog{
    .float32 = {0x1.55557ap-1, 0x1.995ec2p-2, 0x1.31e404p-2},
    .float64 = {0x1.5555555555593p-1, 0x1.999999997f97p-2, 0x1.2492494236901p-2,
                0x1.c71c51caf2415p-3, 0x1.74664ccd70fc6p-3, 0x1.39a03a95ae135p-3,
                0x1.2f1571ebeb5f3p-3},
};

/// ln((1 + s) / (1 - s)) = 2 s + 2/3 s^3 + s^5 P(s^2), on the same interval.
/// Relative error: 2^-73.3.
inline constexpr Table kPreciseLog{
    .float64 = {0x1.9999999999995p-2, 0x1.2492492493192p-2, 0x1.c71c71c55742p-3,
                0x1.745d1845e70bap-3, 0x1.3b135d88048d3p-3, 0x1.11217b74e1377p-3,
                0x1.de144c2624e4p-4, 0x1.ec1293e3adb9ap-4},
};

/// sin(r) = r + r^3 P(r^2), for |r| <= pi / 4.
/// Relative error: 2^-27.3 and 2^-57.9.
inline constexpr Table kSin{
    .float32 = {-0x1.55553ep-3, 0x1.110486p-7, -0x1.9862bcp-13},
    .float64 = {-0x1.5555555555548p-3, 0x1.111111110f73p-7, -0x1.a01a019be920dp-13,
                0x1.71de35552a382p-19, -0x1.ae5e4b82aceacp-26, 0x1.5d8b552a2fabep-33},
};

/// cos(r) = 1 + r^2 P(r^2), for |r| <= pi / 4.
/// Relative error: 2^-32.1 and 2^-63.9.
inline constexpr Table kCos{
    .float32 = {-0x1p-1, 0x1.555546p-5, -0x1.6c09bep-10,
                0x1.993afp-16},
    .float64 = {-0x1p-1, 0x1.555555555554bp-5, -0x1.6c16c16c15006p-10,
                0x1.a01a019c8ca8dp-16, -0x1.27e4f7ef371dfp-22, 0x1.1ee9d9e8a61c8p-29,
                -0x1.8fa567adbddeap-37},
};

/// pi / 2, as a sum.
inline constexpr Table kHalfPi{
    .float32 = {0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50},
    .float64 = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110},
};

/// ln(2), as a sum.
inline constexpr Table kLn2{
    .float32 = {0x1.62e43p-1, -0x1.05c61p-29},
    .float64 = {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56},
};

/// log2(e), as a sum.
inline constexpr Table kLog2E{
    .float32 = {0x1.715476p+0, 0x1.4ae0cp-26},
    .float64 = {0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56},
};

/// log10(e), as a sum.
inline constexpr Table kLog10E{
    .float32 = {0x1.bcb7b2p-2, -0x1.5b235ep-27},
    .float64 = {0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57},
};

/// log10(2), as a sum.
inline constexpr Table kLog10Of2{
    .float32 = {0x1.344136p-2, -0x1.ec10cp-27},
    .float64 = {0x1.34413509f79ffp-2, -0x1.9dc1da994fd21p-59},
};

/// 2/3, as a sum.
inline constexpr Table kTwoThirds{
    .float32 = {0x1.555556p-1, -0x1.555556p-26},
    .float64 = {0x1.5555555555555p-1, 0x1.5555555555555p-55},
};

// clang-format on

}  // namespace frit::cpu::math
