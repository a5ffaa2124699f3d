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

/// sinh(r) = r + r^3 P(r^2), for |r| <= ln(2) / 2.
/// Relative error: 2^-26.1 and 2^-61.7.
inline constexpr Table kSinh{
    .float32 = {0x1.5554aep-3, 0x1.12291ep-7},
    .float64 = {0x1.5555555555559p-3, 0x1.111111110f62ap-7, 0x1.a01a01b02057bp-13,
                0x1.71ddf7af9d4c5p-19, 0x1.af5ff48828568p-26},
};

/// cosh(r) = 1 + r^2 P(r^2), on the same interval.
/// Relative error: 2^-33.2 and 2^-70.0.
inline constexpr Table kCosh{
    .float32 = {0x1p-1, 0x1.5554e6p-5, 0x1.6d4f1ep-10},
    .float64 = {0x1p-1, 0x1.5555555555558p-5, 0x1.6c16c16c14ffap-10,
                0x1.a01a01ad8104fp-16, 0x1.27e4cc09097c5p-22, 0x1.1f8bef19db4dep-29},
};

/// (1 + 2 x) e^(x^2) erfc(x) = 1 + t P(t - 1/2), with t = x / (x + 3), until erfc(x) is 0.
/// Relative error: 2^-26.6 and 2^-56.4.
inline constexpr Table kErfc{
    .float32 = {0x1.03148cp-1, -0x1.8df4cep+0, 0x1.5d406ep+1,
                -0x1.b0fd94p+1, 0x1.797ac6p+1, -0x1.86b47ap+0,
                0x1.75324ep-9, 0x1.459caep-1, -0x1.ea9458p-3,
                -0x1.e462a2p-3},
    .float64 = {0x1.03148b5f9261dp-1, -0x1.8df4cdbd61a96p+0, 0x1.5d40a2324c598p+1,
                -0x1.b0fdddbee44f7p+1, 0x1.79703b4383268p+1, -0x1.86984b2e3a677p+0,
                0x1.23872121ee129p-7, 0x1.426c1530aad45p-1, -0x1.2b7898580324bp-2,
                -0x1.b58adadd478c1p-3, 0x1.b202dc1f96261p-3, 0x1.6ac47813b62fcp-4,
                -0x1.17b48306a8a36p-3, -0x1.cbf5d92ad5d77p-5, 0x1.694c1590a244ep-4,
                0x1.a0156cdc979bfp-5, -0x1.bb1fe402b9152p-5, -0x1.9fbfe67bd3d1ep-5,
                0x1.992da543402b8p-6, 0x1.6afc790e5cb64p-5, 0x1.50cfe285655efp-13,
                -0x1.8186924c7d126p-6, -0x1.486c4c91d20e6p-7},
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

/// lgamma(x) = (x - 1) (x - 2) P((x - 3/2) / (x + 3/2)), for x from 1/2 to 4.
/// Relative error: 2^-24.9 and 2^-54.7.
inline constexpr Table kLgamma{
    .float32 = {0x1.eeb95ap-2, -0x1.c06388p-2, 0x1.06d05p-3,
                -0x1.34da12p-3, 0x1.5cb2ap-4, -0x1.7d3d4p-4,
                0x1.106404p-4, -0x1.1dfe86p-4, 0x1.0e772ap-5,
                -0x1.3b04bep-5, 0x1.7d005ap-4, -0x1.69a36cp-4},
    .float64 = {0x1.eeb95b094c191p-2, -0x1.c0638869c10cfp-2, 0x1.06ce2b0811e7fp-3,
                -0x1.34d888b7a1efcp-3, 0x1.5d6973206a3d9p-4, -0x1.7dca5129bad99p-4,
                0x1.0570a2c453387p-4, -0x1.154740a4f175ap-4, 0x1.a11a01e8c860ap-5,
                -0x1.b3c550f0307d7p-5, 0x1.5abfcd5dc95d6p-5, -0x1.6707c43448da2p-5,
                0x1.287a9ab996e08p-5, -0x1.314b2eaac22f7p-5, 0x1.052bb75cd3db5p-5,
                -0x1.09d87caa02de8p-5, 0x1.a791d97521e6fp-6, -0x1.d52f232448566p-6,
                0x1.41563547327e1p-5, -0x1.9a6caeab73931p-6, -0x1.2c6b66d434b9bp-5,
                -0x1.eb32d30626d42p-6, 0x1.7fb19d40ee55dp-3, 0x1.132f6bc775a4cp-8,
                -0x1.08433443958bcp-2, -0x1.05f52541a2ff3p-4, 0x1.e5adc7dd973abp-3},
};

/// lgamma(x) = (x - 1/2) ln(x) - x + ln(2 pi) / 2 + P(1 / x^2) / x, for x >= 4.
/// Relative error: 2^-30.9 and 2^-54.9.
inline constexpr Table kStirling{
    .float32 = {0x1.555552p-4, -0x1.6bdd62p-9, 0x1.81b456p-11},
    .float64 = {0x1.55555555554bcp-4, -0x1.6c16c1685b066p-9, 0x1.a019f3ffb7971p-11,
                -0x1.380ddf6be896ap-11, 0x1.b81086fa4a0b8p-11, -0x1.e1afe871cdddap-10,
                0x1.394273baee481p-8, -0x1.1f709f7fb4f3ap-7},
};

/// sin(r) = r + r^3 P(r^2), for |r| <= pi / 4.
/// Relative error: 2^-27.3 and 2^-57.9.
inline constexpr Table kSin{
    .float32 = {-0x1.55553ep-3, 0x1.110486p-7, -0x1.9862bcp-13},
    .float64 = {-0x1.5555555555548p-3, 0x1.111111110f73p-7, -0x1.a01a019be920dp-13,
                0x1.71de35552a382p-19, -0x1.ae5e4b82aceacp-26, 0x1.5d8b552a2fabep-33},
};

/// sin(pi r) / pi = r + r^3 P(r^2), for |r| <= 1/2.
/// Relative error: 2^-27.2 and 2^-61.3.
inline constexpr Table kSinPi{
    .float32 = {-0x1.a51a5ap+0, 0x1.9f9938p-1, -0x1.86071ep-3,
                0x1.94f394p-6},
    .float64 = {-0x1.a51a6625307d3p+0, 0x1.9f9cb402bc429p-1, -0x1.86a8e4720a1dbp-3,
                0x1.ac6805cc8999bp-6, -0x1.33816997b9b05p-9, 0x1.3746a1842ab65p-13,
                -0x1.d3e6a37d7bc1dp-18, 0x1.07436f59c8b3bp-22},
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

/// asin(r) = r + r^3 P(r^2), for |r| <= 1/2.
/// Relative error: 2^-27.6 and 2^-55.9.
inline constexpr Table kAsin{
    .float32 = {0x1.5555cap-3, 0x1.33016ap-4, 0x1.748a2cp-5,
                0x1.8bb53ep-6, 0x1.59cc82p-5},
    .float64 = {0x1.5555555555387p-3, 0x1.333333336f882p-4, 0x1.6db6db41d401cp-5,
                0x1.f1c72c6d4566ep-6, 0x1.6e89ef7aa89p-6, 0x1.1c6c27b1b3a1cp-6,
                0x1.c6f87ed072f4ep-7, 0x1.8ee49ea2a6c9dp-7, 0x1.aab3f8aa74368p-8,
                0x1.40b1a75f2ff08p-6, -0x1.0af470d83331dp-6, 0x1.05ce344ed8cefp-5},
};

/// atan(r) = r + r^3 P(r^2), for |r| <= 1.
/// Relative error: 2^-25.8 and 2^-57.6.
inline constexpr Table kAtan{
    .float32 = {-0x1.5554dcp-2, 0x1.9978ecp-3, -0x1.230a94p-3,
                0x1.b4debp-4, -0x1.3550dap-4, 0x1.61eeaep-5,
                -0x1.0c17cap-6, 0x1.7ea662p-9},
    .float64 = {-0x1.5555555555526p-2, 0x1.99999999955b2p-3, -0x1.249249237f4fdp-3,
                0x1.c71c717fcdc6bp-4, -0x1.745d11ae5af41p-4, 0x1.3b1366992c757p-4,
                -0x1.110e51204e49bp-4, 0x1.e1bba62b855ap-5, -0x1.ae5e71dbcf77bp-5,
                0x1.82dad5414f3dcp-5, -0x1.59a3fa8d1ccd9p-5, 0x1.2c2e5639629b2p-5,
                -0x1.e9fa00acfcc31p-6, 0x1.683cc23d19cadp-6, -0x1.c78fce3a6b999p-7,
                0x1.d7b93ba1959f9p-8, -0x1.7a39c0a7ec791p-9, 0x1.b3fb177deeb99p-11,
                -0x1.3f36a07507c58p-13, 0x1.bbee3e856b136p-17},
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
