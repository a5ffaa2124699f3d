#include "cpu/host/jit.h"

#include <elf.h>
#include <gmock/gmock.h>

#include <cstring>
#include <fstream>
#include <future>
#include <optional>

#include "frit/error.h"
#include "support/text.h"

namespace frit::cpu {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::string compile_here(std::string_view module) {
  return compile_object(module, find_machine(""));
}

std::string returning(int value) { return strformat("define i32 @f() {{ ret i32 {} }}", value); }

int call(const LoadedObject& object) { return reinterpret_cast<int (*)()>(object.find("f"))(); }

bool is_executable(const void* address) {
  const auto place = reinterpret_cast<uintptr_t>(address);
  std::ifstream maps("/proc/self/maps");
  uintptr_t begin = 0;
  uintptr_t end = 0;
  char dash = 0;
  std::string rest;
  while (maps >> std::hex >> begin >> dash >> end && std::getline(maps, rest)) {
    if (begin <= place && place < end) return rest.starts_with(" r-x");
  }
  return false;
}

TEST(Jit, ObjectsThatShareANameCompileAndRunOnManyThreads) {
  std::vector<std::future<int>> results;
  for (int i = 0; i < 8; ++i) {
    results.push_back(std::async(std::launch::async,
                                 [i] { return call(LoadedObject(compile_here(returning(i)))); }));
  }
  for (int i = 0; i < 8; ++i) EXPECT_EQ(results[i].get(), i);
}

TEST(Jit, DestroyingAnObjectFreesItsCode) {
  std::optional<LoadedObject> object(std::in_place, compile_here(returning(1)));
  const void* code = object->find("f");
  EXPECT_TRUE(is_executable(code));
  object.reset();
  EXPECT_FALSE(is_executable(code));
}

TEST(Jit, AnObjectMayBeDestroyedDuringExit) {
  const auto exit_with_an_object = [] {
    static std::optional<LoadedObject> object;
    std::exit(call(object.emplace(compile_here(returning(7)))));
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_with_an_object(), testing::ExitedWithCode(7), "");
}

TEST(Jit, FaultyCodeIsAnInternalError) {
  EXPECT_THAT([] { compile_here("define void @f() { frobnicate }"); },
              ThrowsMessage<InternalError>(HasSubstr("frobnicate")));
  EXPECT_THAT([] { compile_here("define i32 @f() { %a = add i32 %a, 1\n ret i32 %a }"); },
              ThrowsMessage<InternalError>(HasSubstr("not valid")));
  EXPECT_THAT([] { LoadedObject object("not an object"); },
              ThrowsMessage<InternalError>(HasSubstr("LLVM")));
  const LoadedObject object(compile_here(
      "declare i32 @nowhere()\n define i32 @f() { %a = call i32 @nowhere()\n ret i32 %a }"));
  EXPECT_THAT([&] { call(object); }, ThrowsMessage<InternalError>(HasSubstr("nowhere")));
}

TEST(Jit, CompilesForEitherFamily) {
  for (const auto& [name, elf_machine] :
       {std::pair{"x86-64-v3", EM_X86_64}, {"aarch64", EM_AARCH64}}) {
    Elf64_Ehdr header;
    std::memcpy(&header, compile_object(returning(1), find_machine(name)).data(), sizeof header);
    EXPECT_EQ(header.e_machine, elf_machine);
  }
}

TEST(Jit, KeepsAWideStreamingStoreBesideAPlainOneOnIntel) {
  const std::string object = compile_object(R"(
    define void @f(ptr %to, <16 x float> %x, i1 %streams) {
      br i1 %streams, label %stream, label %plain
    stream:
      store <16 x float> %x, ptr %to, align 64, !nontemporal !{i32 1}
      br label %end
    plain:
      store <16 x float> %x, ptr %to, align 64
      br label %end
    end:
      ret void
    })",
                                            find_machine("skylake-avx512"));
  EXPECT_THAT(object, HasSubstr("\x62\xf1\x7c\x48\x2b\x07"));  // vmovntps %zmm0, (%rdi)
  EXPECT_THAT(object, HasSubstr("\x62\xf1\x7c\x48\x29\x07"));  // vmovaps %zmm0, (%rdi)
}

TEST(Jit, AnObjectDoesNotDependOnWhatWasCompiledBefore) {
  const std::string first = compile_here(returning(1));
  compile_here("define double @g() { ret double 1.5 }");
  EXPECT_EQ(compile_here(returning(1)), first);
}

TEST(Jit, AMaskedLoadInLlvm19sSpellingIsOneInstruction) {
  const std::string object = compile_object(R"(
    declare <16 x float> @llvm.masked.load.v16f32.p0(ptr, i32, <16 x i1>, <16 x float>)
    define <16 x float> @f(ptr %from, i16 %bits) {
      %mask = bitcast i16 %bits to <16 x i1>
      %x = call <16 x float> @llvm.masked.load.v16f32.p0(ptr %from, i32 4, <16 x i1> %mask,
                                                         <16 x float> zeroinitializer)
      ret <16 x float> %x
    })",
                                            find_machine("x86-64-v4"));
  EXPECT_THAT(object, HasSubstr("\x62\xf1\x7c\xc9\x10\x07"));  // vmovups (%rdi), %zmm0 {%k1} {z}
}

TEST(Jit, NeverFusesAMultiplyAndAnAdd) {
  const LoadedObject object(compile_here(R"(
    define float @f(float %a, float %b) {
      %square = fmul float %a, %a
      %difference = fsub float %square, %b
      ret float %difference
    })"));
  const float x = 1 + 0x1p-23F;
  EXPECT_EQ(reinterpret_cast<float (*)(float, float)>(object.find("f"))(x, x * x), 0);
}

}  // namespace
}  // namespace frit::cpu
