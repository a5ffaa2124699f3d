#include <bit>

#include "tests/gpu.h"

// Instructions at their edges, with results that were worked out from the PTX manual.

namespace frit::emulator {
namespace {

/// Code that leaves its result in d0, r0, h0 or p0, whichever its last statement names first.
struct Case {
  std::string code;
  uint64_t expected;
};

class Instructions : public Gpu {
 protected:
  void check(std::initializer_list<Case> cases) const {
    for (const auto& [code, expected] : cases) {
      const char result = code[code.find("0,", code.rfind(';') + 1) - 1];
      const char* const widen = result == 'r'   ? "cvt.u64.u32 d0, r0;"
                                : result == 'h' ? "cvt.u64.u16 d0, h0;"
                                : result == 'p' ? "selp.u64 d0, 1, 0, p0;"
                                                : "";
      ASSERT_EQ(run(code + ";" + widen + "st.global.u64 [out], d0;", {.threads = 1}),
                Result::Success)
          << code;
      const uint64_t actual = download<uint64_t>(out_, 1)[0];
      EXPECT_EQ(actual, expected) << code << " gives 0x" << std::hex << actual;
    }
  }
};

constexpr uint64_t kOnes = ~uint64_t{0};
constexpr uint64_t kTopBit = uint64_t{1} << 63;

uint64_t bits(float value) { return std::bit_cast<uint32_t>(value); }
uint64_t bits(double value) { return std::bit_cast<uint64_t>(value); }

TEST_F(Instructions, IntegerArithmetic) {
  check({
      {"add.s64 d0, 0xffffffff, 1", 0x100000000},
      {"mul.hi.s32 r0, -2, 3", 0xffffffff},
      {"mul.hi.u64 d0, -1, -1", kOnes - 1},
      {"mul.hi.s16 h0, -32768, 4", 0xfffe},
      {"mul.wide.s16 r0, -2, 3", 0xfffffffa},
      {"dp2a.lo.u32.u32 r0, 0x00030002, 0x0909ff05, 1", 1 + 2 * 5 + 3 * 255},
      {"dp2a.hi.s32.u32 r0, 0xffff0002, 0xff050909, 300", 300 + 2 * 5 - 255},
      {"dp4a.u32.s32 r0, 0xff030201, 0xff010101, 300", 300 + 1 + 2 + 3 - 255},
      {"mad.wide.s32 d0, -2, 3, 5", kOnes},
      {"div.s32 r0, -7, 2", 0xfffffffd},
      {"rem.s32 r0, -7, 2", 0xffffffff},
      {"div.s64 d0, 0x8000000000000000, -1", kTopBit},
      {"div.u32 r0, 1, 0", 0xffffffff},
      {"add.s16 h1, 0xffff, 3; min.u16 h0, h1, 5", 2},
      {"max.s16 h0, -1, 1", 1},
      {"abs.s16 h0, -5", 5},
      {"add.cc.u32 r1, -1, 1; addc.cc.u32 r1, -1, 0; addc.u32 r0, 5, 0", 6},
      {"sub.cc.u32 r1, 0, 1; subc.cc.u32 r1, 0, 0; subc.u32 r0, 5, 0", 4},
      {"mad.lo.cc.u32 r1, -1, -1, -1; madc.hi.u32 r0, -1, -1, 0", 0xffffffff},
  });
}

TEST_F(Instructions, Bits) {
  check({
      {"shl.b32 r0, 1, 32", 0},
      {"shr.s32 r0, -8, 99", 0xffffffff},
      {"shr.u16 h0, -1, 12", 15},
      {"shf.l.wrap.b32 r0, 0x80000000, 1, 33", 3},
      {"shf.r.clamp.b32 r0, 1, 2, 40", 2},
      {"bfe.u32 r0, 0xabcd, 4, 8", 0xbc},
      {"bfe.s32 r0, 0xabcd, 4, 8", 0xffffffbc},
      {"bfe.s32 r0, 0x80000000, 28, 8", 0xfffffff8},
      {"bfe.s32 r0, -1, 4, 0", 0},
      {"bfi.b64 d0, 0xff, 1, 60, 8", 0xf000000000000001},
      {"prmt.b32 r0, 0x83020100, 0x07060504, 0xb740", 0xff070400},
      {"lop3.b32 r0, 0xf0, 0xcc, 0xaa, 0x68", 0x68},
      {"clz.b64 r0, 1", 63},
      {"popc.b64 r0, -2", 63},
      {"brev.b32 r0, 3", 0xc0000000},
      {"bfind.s32 r0, -5", 2},
      {"bfind.shiftamt.u32 r0, 4", 29},
      {"mov.b64 d0, {1, -1, 3, 4}", 0x00040003ffff0001},
      {"mov.b64 d1, 0x0004000300020001; mov.b64 {h1, _, h2, h3}, d1; add.u16 h0, h2, h3", 7},
  });
}

TEST_F(Instructions, FloatRoundingModes) {
  const float above_one = 1 + 0x1p-23F;
  check({
      {"add.rn.f32 r0, 1.0, 0f33800000", bits(1.0F)},
      {"add.rp.f32 r0, 1.0, 0f00000001", bits(above_one)},
      {"add.rm.f32 r0, -1.0, 0f80000001", bits(-above_one)},
      {"sub.rz.f32 r0, 1.0, 0f00000001", bits(1 - 0x1p-24F)},
      {"mul.rz.f32 r0, 0f7f7fffff, 2.0", 0x7f7fffff},
      {"fma.rn.f32 r0, 0f3f800001, 0f3f800001, 0fbf800002", bits(0x1p-46F)},
      {"fma.rp.f64 d0, 0d0000000000000001, 0.5, 1.0", bits(1 + 0x1p-52)},
      {"div.rz.f32 r0, 1.0, 3.0", 0x3eaaaaaa},
      {"div.rz.f32 r1, 1.0, 3.0; div.rn.f32 r0, 1.0, 3.0", 0x3eaaaaab},
      {"sqrt.rp.f32 r0, 2.0", 0x3fb504f4},
  });
}

TEST_F(Instructions, FloatSpecialValues) {
  check({
      {"add.f32 r0, 0f00000001, 0f00000001", 2},
      {"add.ftz.f32 r0, 0f00400000, 0f00400000", 0},
      {"mul.ftz.f32 r0, 0f80800000, 0.5", bits(-0.0F)},
      {"add.sat.f32 r0, 0.75, 0.75", bits(1.0F)},
      {"add.sat.f32 r0, 0f7fc00000, 0.5", 0},
      {"mul.f32 r0, 0f7f800000, 0.0", 0x7fffffff},
      {"min.f32 r0, 0f7fc00000, 2.0", bits(2.0F)},
      {"max.f64 d0, 2.0, 0d7ff8000000000000", bits(2.0)},
      {"max.NaN.f32 r0, 0f7fc00000, 2.0", 0x7fffffff},
      {"min.f32 r0, 0.0, -0.0", bits(-0.0F)},
      {"max.f32 r0, -0.0, 0.0", 0},
      {"copysign.f32 r0, -1.0, 2.0", bits(-2.0F)},
      {"rcp.approx.ftz.f64 d0, 3.0", 0x3fd5555500000000},
      {"div.approx.f32 r0, 0f7f000000, 0f7f000000", 0},
      {"testp.subnormal.f32 p0, 0f00000001", 1},
  });
}

TEST_F(Instructions, Comparisons) {
  check({
      {"setp.lt.s16 p0, 0xffff, 0", 1},
      {"setp.lo.u32 p0, -1, 0", 0},
      {"setp.ge.s64 p0, 0x100000000, 1", 1},
      {"setp.ne.f32 p0, 0f7fc00000, 1.0", 0},
      {"setp.neu.f32 p0, 0f7fc00000, 1.0", 1},
      {"setp.geu.f64 p0, 0.5, 1.0", 0},
      {"setp.nan.f32 p0, 1.0, 0f7fc00000", 1},
      {"setp.num.f32 p0, 1.0, 2.0", 1},
      {"setp.gt.f16 p0, 0x3c00, 0xbc00", 1},
      {"mov.pred p1, 0; setp.eq.and.u32 p2|p3, 1, 2, !p1; xor.pred p0, p2, p3", 1},
      {"set.le.u32.f32 r0, 1.0, 1.0", 0xffffffff},
      {"set.gt.f32.s32 r0, 1, -1", bits(1.0F)},
  });
}

TEST_F(Instructions, IntegerConversions) {
  check({
      {"cvt.s64.s8 d0, 0x180", kOnes - 127},
      {"cvt.u64.s32 d0, -1", kOnes},
      {"cvt.s64.u32 d0, -1", 0xffffffff},
      {"cvt.s8.s32 r0, 0x180", 0xffffff80},
      {"cvt.u16.s8 r0, 0x80", 0xff80},
      {"cvt.u32.s16 d0, -1", 0xffffffff},
      {"cvt.sat.u8.s32 r0, -5", 0},
      {"cvt.sat.s16.u64 h0, -1", 0x7fff},
      {"cvt.rni.s32.f32 r0, 2.5", 2},
      {"cvt.rmi.s32.f64 r0, -2.5", 0xfffffffd},
      {"cvt.rzi.s32.f32 r0, 0f4f000000", 0x7fffffff},
      {"cvt.rzi.u64.f32 d0, -3.0", 0},
      {"cvt.rzi.s32.f32 r0, 0f7fc00000", 0},
      {"cvt.rzi.s64.f32 d0, 0f7fc00000", kTopBit},
      {"st.global.u8 [out], 0x80; ld.global.s8 d0, [out]", kOnes - 127},
      {"st.global.u32 [out], -1; ld.global.u32 d0, [out]", 0xffffffff},
  });
}

TEST_F(Instructions, FloatConversions) {
  check({
      {"cvt.rn.f32.u64 r0, -1", bits(0x1p64F)},
      {"cvt.rz.f32.u32 r0, -1", 0x4f7fffff},
      {"cvt.rm.f32.u32 r0, 0", 0},
      {"cvt.rm.f64.u64 d0, 0", 0},
      {"cvt.rn.f64.s16 d0, 0xffff", bits(-1.0)},
      {"cvt.rp.f32.f64 r0, 0d3ff0000000000001", 0x3f800001},
      {"cvt.rpi.f32.f32 r0, -0.5", bits(-0.0F)},
      {"cvt.sat.f32.f32 r0, -0.5", 0},
      {"cvt.f32.f16 r0, 1", bits(0x1p-24F)},
      {"cvt.rn.f16.f32 h0, 65520.0", 0x7c00},
      {"cvt.rz.f16.f32 h0, 100000.0", 0x7bff},
      {"cvt.rm.f16.f32 h0, 0f80000001", 0x8001},
      {"cvt.rn.bf16.f32 h0, 0f3f818000", 0x3f82},
      {"cvt.rn.bf16.f32 h0, 0f7f800001", 0x7fff},
      {"cvt.rn.f16x2.f32 r0, 1.0, -2.0", 0x3c00c000},
      {"cvt.rn.relu.bf16x2.f32 r0, 1.0, -2.0", 0x3f800000},
      // Rounding by way of a wider float would make ties of these two.
      {"cvt.rn.f16.f64 h0, 0d3ff0020000000001", 0x3c01},
      {"cvt.rn.bf16.u64 h0, 0x8080000000000001", 0x5f01},
  });
}

TEST_F(Instructions, HalfArithmetic) {
  check({
      {"add.f16x2 r0, 0x3c004000, 0x3c004000", 0x40004400},
      {"mul.ftz.f16 h0, 0x0400, 0x3800", 0},
      {"sub.sat.f16 h0, 0x3c00, 0x4000", 0},
      {"neg.bf16 h0, 0x3f80", 0xbf80},
      {"max.f16 h0, 0x7e00, 0x3c00", 0x3c00},
      // 1.5 * (1 + 3/128) is a tie, which the least addend breaks.
      {"fma.rn.bf16 h0, 0x3fc0, 0x3f83, 0", 0x3fc4},
      {"fma.rn.bf16 h0, 0x3fc0, 0x3f83, 1", 0x3fc5},
  });
}

TEST_F(Instructions, Atomics) {
  const auto after = [](const std::string& start, const std::string& update) {
    return "st.global.u64 [out], " + start + ";" + update + "; ld.global.u64 d0, [out]";
  };
  check({
      {"st.global.u32 [out], 7; atom.global.exch.b32 r0, [out], 9", 7},
      {after("0xffffffff", "red.global.add.u32 [out], 2"), 1},
      {after("0xffffffff", "red.add.u64 [out], 1"), 0x100000000},
      {after("1", "red.global.min.s32 [out], -1"), 0xffffffff},
      {after("1", "red.relaxed.gpu.global.max.u64 [out], -1"), kOnes},
      {after("6", "red.global.and.b32 [out], 3; red.global.or.b32 [out], 8"), 10},
      {after("4", "atom.global.inc.u32 r1, [out], 4"), 0},
      {after("0x50004", "atom.global.cas.b16 h1, [out+2], 5, 9"), 0x90004},
      {after("4", "atom.global.cas.b32 r1, [out], 5, 9"), 4},
      {after("0x3f800000", "red.global.add.f32 [out], 2.0"), bits(3.0F)},
      {after("1", "red.global.add.f32 [out], 0f00000001"), 0},
      {after("0x12343c00", "red.global.add.noftz.f16 [out], 0x3c00"), 0x12344000},
      {after("0x3f804000", "red.global.add.noftz.bf16x2 [out], 0x3f803f80"), 0x40004040},
  });
}

}  // namespace
}  // namespace frit::emulator
