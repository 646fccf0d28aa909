// diagnose() and the doctor tell what works, and why the rest does not.

#include "cotan/diagnosis.hpp"

#include <fstream>

#include "compile/support.hpp"
#include "devices/jit/process.hpp"

namespace cotan {
namespace {

namespace fs = std::filesystem;

class Diagnosis : public CompileTest {
 protected:
  static Finding about(const std::string& topic) {
    for (const Finding& found : diagnose()) {
      if (found.topic.starts_with(topic)) return found;
    }
    return {topic, "there is no such finding", true};
  }

  static void expect(const std::string& topic, bool is_fault, const std::string& words) {
    const Finding found = about(topic);
    EXPECT_EQ(found.is_fault, is_fault) << found.text;
    EXPECT_NE(found.text.find(words), std::string::npos) << found.text;
  }
};

TEST_F(Diagnosis, NamesWhatItFinds) {
  expect("BLAS", false, "OpenBLAS");
  expect("C compiler", false, "ran");
  expect("kernel cache", false, cache_);
  expect("cuda", false, Device::cuda().available() ? "ran" : "none: ");
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2"))
    expect("vectors", false, __builtin_cpu_supports("avx512vl") ? "AVX-512" : "AVX2");
#endif
}

TEST_F(Diagnosis, TriesTheCompilerEachTime) {
  const fs::path script = scratch_ / "cc";
  const Variable compiler("COTAN_CC", script);
  expect("C compiler", true, "there is no program");
  std::ofstream(script)
      << "#!/bin/sh\n[ -e \"$0.broken\" ] && echo no licence && exit 1\nexec cc \"$@\"\n";
  fs::permissions(script, fs::perms::owner_all);
  expect("C compiler", false, script);
  std::ofstream(scratch_ / "cc.broken") << "";
  expect("C compiler", true, "no licence");
}

TEST_F(Diagnosis, SaysWhyTheCacheIsNotUsed) {
  fs::create_directory(cache_);
  fs::permissions(cache_, fs::perms::all);
  expect("kernel cache", true, "other users");
}

TEST_F(Diagnosis, TheDoctorFailsOnAFault) {
  EXPECT_NE(detail::jit::output_of({COTAN_DOCTOR}).find("kernel cache  " + cache_.string()),
            std::string::npos);
  const Variable compiler("COTAN_CC", scratch_ / "missing");
  try {
    detail::jit::output_of({COTAN_DOCTOR});
    ADD_FAILURE() << "its exit status is 0";
  } catch (const detail::jit::CommandFailure& failure) {
    EXPECT_NE(failure.output.find("C compiler    FAULT"), std::string::npos) << failure.output;
  }
}

}  // namespace
}  // namespace cotan
