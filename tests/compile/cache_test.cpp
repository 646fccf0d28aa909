// Whatever goes wrong with the compiler or the cache, the result is right, with one warning.

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "compile/support.hpp"
#include "devices/jit/disk_cache.hpp"
#include "devices/jit/toolchain.hpp"
#include "support/child.hpp"

namespace cotan {
namespace {

namespace fs = std::filesystem;
namespace jit = detail::jit;

std::string unit_giving(const std::string& expression) {
  return "int result(void) { return " + expression + "; }";
}

int result_of(const jit::Library& library) {
  if (!library) throw std::runtime_error("there is no machine code");
  return reinterpret_cast<int (*)()>(library.symbol("result"))();
}

class CodeCache : public CompileTest {
 protected:
  // Each variant has its own machine code, which is unloaded on return.
  static bool computes(int variant) {
    const auto f = [=](In x) {
      Tensor y = x;
      for (int i = 0; i <= variant; ++i) y = y * x + 1;
      return y;
    };
    const Tensor x = linspace(0, 1, 100);
    return agree({compile(f)(x)}, {f(x)});
  }

  static std::string warnings_of_two_programs() {
    ::testing::internal::CaptureStderr();
    const bool right = computes(0) && computes(1);
    std::string written = ::testing::internal::GetCapturedStderr();
    EXPECT_TRUE(right);
    return written;
  }

  static void expect_one_warning(const std::string& cause) {
    const std::string written = warnings_of_two_programs();
    EXPECT_EQ(std::ranges::count(written, '\n'), 1) << written;
    EXPECT_NE(written.find(cause), std::string::npos) << written;
  }

  std::vector<fs::path> entries() const { return {fs::directory_iterator(cache_), {}}; }

  std::string script(const std::string& name, const std::string& commands) const {
    const fs::path path = scratch_ / name;
    std::ofstream(path) << "#!/bin/sh\n" << commands << '\n';
    fs::permissions(path, fs::perms::owner_all);
    return path;
  }

  // A compiler that runs `on_build` before each build. Its name would not survive a shell.
  std::string compiler_that(const std::string& on_build) const {
    return script("a c;c", "case \"$*\" in *-shared*) " + on_build + ";; esac\nexec cc \"$@\"");
  }
};

TEST_F(CodeCache, BuildsEachProgramOnceIntoAPrivateFolder) {
  const Variable compiler("COTAN_CC", compiler_that("printf x >> \"$0.builds\""));
  for (int round = 0; round < 2; ++round) EXPECT_EQ(warnings_of_two_programs(), "");
  EXPECT_EQ(fs::file_size(scratch_ / "a c;c.builds"), 2U);
  EXPECT_EQ(entries().size(), 2U);
  EXPECT_EQ(fs::status(cache_).permissions(), fs::perms::owner_all);
}

TEST_F(CodeCache, AWarmCacheNeedsNoCompiler) {
  ASSERT_TRUE(computes(0) && computes(1));
  const auto expect_machine_code = [](const char* variable, const std::string& value) {
    SCOPED_TRACE(value);
    const Variable changed(variable, value);
    EXPECT_EQ(warnings_of_two_programs(), "");
    EXPECT_EQ(result_of(jit::build({unit_giving("7")})), 7);
  };
  ASSERT_TRUE(jit::build({unit_giving("7")}));
  expect_machine_code("PATH", scratch_ / "empty");
  expect_machine_code("COTAN_CC", scratch_ / "missing");
  expect_machine_code("COTAN_CC", compiler_that("exit 1"));
  EXPECT_EQ(entries().size(), 3U);
}

TEST_F(CodeCache, AWarmCacheStartsNoProcess) {
  const fs::path log = scratch_ / "log";
  const Variable compiler("COTAN_CC",
                          script("logging", "printf x >> '" + log.string() + "'; exec cc \"$@\""));
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(result_of(jit::build({unit_giving("7")})), 7);
    EXPECT_EQ(fs::file_size(log), 1U);
  }
}

TEST_F(CodeCache, EachCompilerHasItsOwnEntries) {
  const auto built_with = [&](const std::string& value) {
    const Variable compiler("COTAN_CC",
                            script("upgraded", "exec cc -DVERSION=" + value + " \"$@\""));
    return result_of(jit::build({unit_giving("VERSION")}));
  };
  EXPECT_EQ(built_with("9"), 9);
  EXPECT_EQ(built_with("10"), 10);
  EXPECT_EQ(entries().size(), 2U);
}

TEST_F(CodeCache, AnotherProcessorGetsItsOwnCode) {
  const std::vector<std::string> units{unit_giving("WIDTH")};
  EXPECT_EQ(result_of(jit::build(units, {"-DWIDTH=2"})), 2);
  EXPECT_EQ(result_of(jit::build(units, {"-DWIDTH=4"})), 4);
  const Variable compiler("COTAN_CC", scratch_ / "missing");
  EXPECT_EQ(result_of(jit::build(units, {"-DWIDTH=2"})), 2);
  ::testing::internal::CaptureStderr();
  EXPECT_FALSE(jit::build(units, {"-DWIDTH=8"}));
  EXPECT_NE(::testing::internal::GetCapturedStderr(), "");
}

// The compiler's own view of the processor is the reference.
TEST_F(CodeCache, TheCodeMayUseTheProcessorsVectors) {
  std::string features = "int features = 0\n";
  for (const char* name : {"SSE4_2", "AVX", "AVX2", "FMA", "AVX512F", "AVX512DQ", "AVX512VL"})
    features += std::string("#ifdef __") + name + "__\n+ 1\n#endif\n";
  const std::vector<std::string> units{features + ";" + unit_giving("features")};
  EXPECT_EQ(result_of(jit::build(units)), result_of(jit::build(units, {"-march=native"})));
}

TEST_F(CodeCache, UnitsCallEachOtherAndNotTheProgram) {
  std::vector<std::string> units{
      "int rand(void), a(void), b(void), c(void);" + unit_giving("rand() + a() + b() + c()"),
      "int rand(void) { return 1000; }"};
  for (const char name : {'a', 'b', 'c'})
    units.push_back(std::string("static int own = '") + name + "'; int " + name +
                    "(void) { return own; }");
  EXPECT_EQ(result_of(jit::build(units)), 1000 + 'a' + 'b' + 'c');
  EXPECT_EQ(entries().size(), 1U);
}

TEST_F(CodeCache, UnitsAreBuiltSideBySide) {
  // Each compilation waits until two have begun, and fails if it sees three at once.
  const Variable compiler("COTAN_CC", script("paired", R"sh(
    case "$*" in *-shared*) exec cc "$@";; esac
    touch "$0.begun.$$" "$0.running.$$"
    for i in $(seq 600); do [ $(ls "$0".begun.* | wc -l) -ge 2 ] && break; sleep 0.05; done
    [ $i -lt 600 ] && [ $(ls "$0".running.* 2>/dev/null | wc -l) -le 2 ] && cc "$@"
    status=$?; rm "$0.running.$$"; exit $status)sh"));
  const int threads = thread_count();
  set_thread_count(2);
  EXPECT_EQ(result_of(jit::build({unit_giving("7"), "int a;", "int b;", "int c;", "int d;"})), 7);
  set_thread_count(threads);
}

TEST_F(CodeCache, OneBadUnitFailsTheBuildAndLeavesNothing) {
  const Variable compiler("COTAN_CC", compiler_that(":"));
  fs::create_directory(scratch_ / "tmp");
  const Variable temporary("TMPDIR", scratch_ / "tmp");
  ::testing::internal::CaptureStderr();
  EXPECT_FALSE(jit::build({unit_giving("7"), "#error a long and bad translation unit", "int a;"}));
  EXPECT_NE(::testing::internal::GetCapturedStderr().find("bad translation"), std::string::npos);
  EXPECT_TRUE(entries().empty());
  EXPECT_TRUE(fs::is_empty(scratch_ / "tmp"));
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1);
}

TEST_F(CodeCache, WorksWithoutACompiler) {
  const Variable compiler("COTAN_CC", scratch_ / "missing");
  expect_one_warning("No such file");
}

TEST_F(CodeCache, WorksWithAFailingCompiler) {
  const Variable compiler("COTAN_CC", compiler_that("echo out of order; exit 1"));
  expect_one_warning("out of order");
}

TEST_F(CodeCache, TriesAgainAfterTheCompilerFailed) {
  const fs::path compiler = compiler_that("[ -e \"$0.broken\" ] && exit 1"),
                 away = scratch_ / "away";
  const Variable variable("COTAN_CC", compiler);
  const auto f = compile([](In x) { return x * x + x; });
  const Tensor x = linspace(0, 1, 100);
  ::testing::internal::CaptureStderr();
  fs::rename(compiler, away);
  EXPECT_TRUE(agree({f(x)}, {x * x + x}));
  fs::rename(away, compiler);
  std::ofstream(scratch_ / "a c;c.broken") << "";
  EXPECT_TRUE(agree({f(x)}, {x * x + x}));
  EXPECT_NE(::testing::internal::GetCapturedStderr(), "");
  fs::remove(scratch_ / "a c;c.broken");
  for (int call = 3; call <= 4; ++call) EXPECT_TRUE(agree({f(x)}, {x * x + x}));
  EXPECT_EQ(entries().size(), 1U);
  EXPECT_EQ(f.profile(x).steps[0].kernel, "k0");
}

TEST_F(CodeCache, ALoopThatAssignsToACaptureStopsBuilding) {
  Tensor w = noise(1, {3, 3});
  const auto loss = [&](In x) {
    return sum(iterate([&](In h) { return tanh(matmul(w, h)); }, x, 4)) * sum(w).item();
  };
  const auto f = compile(grad(loss));
  const Tensor x = noise(2, {3});
  for (int step = 0; step < 20; ++step) {
    if (step == 5) fs::remove_all(cache_);
    EXPECT_TRUE(agree({f(x)}, {grad(loss)(x)}, 1e-10));
    w -= 0.1 * noise(step, {3, 3});
  }
  EXPECT_FALSE(fs::exists(cache_));
  EXPECT_NE(f.source(x), "");
}

TEST_F(CodeCache, WorksWithACompilerThatWritesNothing) {
  const Variable compiler("COTAN_CC", compiler_that("exit 0"));
  expect_one_warning("unfused");
}

TEST_F(CodeCache, WorksWhereTheFolderCannotBeMade) {
  std::ofstream(cache_) << "a file";
  expect_one_warning("not a folder");
}

TEST_F(CodeCache, WorksWithAReadOnlyFolder) {
  // Root can write anywhere, so it steps down for this test.
  constexpr uid_t kNobody = 65534;
  const uid_t user = geteuid(), owner = user == 0 ? kNobody : user;
  fs::create_directory(cache_);
  fs::permissions(cache_, fs::perms::owner_read | fs::perms::owner_exec);
  if (chown(cache_.c_str(), owner, -1) != 0 || seteuid(owner) != 0)
    GTEST_SKIP() << "there is no user but root";
  expect_one_warning("cannot be written");
  EXPECT_EQ(seteuid(user), 0);
}

// The same path as a full disk takes.
TEST_F(CodeCache, WorksWhereAnEntryCannotBeWritten) {
  ASSERT_TRUE(computes(0) && computes(1));
  for (const fs::path& entry : entries()) {
    fs::remove(entry);
    fs::create_directory(entry);
  }
  expect_one_warning("cannot be");
  EXPECT_EQ(entries().size(), 2U);
}

TEST_F(CodeCache, ShunsAFolderThatOthersCanWriteTo) {
  fs::create_directory(cache_);
  fs::permissions(cache_, fs::perms::all);
  expect_one_warning("other users");
  EXPECT_TRUE(entries().empty());
}

TEST_F(CodeCache, RebuildsDamagedEntries) {
  ASSERT_TRUE(computes(0) && computes(1));
  const std::vector<fs::path> files = entries();
  const std::uintmax_t size = fs::file_size(files[0]);
  fs::resize_file(files[0], size / 2);
  std::fstream(files[1]).seekp(100) << std::string(5000, 'x');
  expect_one_warning("damaged");
  EXPECT_EQ(fs::file_size(files[0]), size);
}

TEST_F(CodeCache, DropsOnlyItsOwnOldestEntries) {
  ASSERT_TRUE(computes(0));
  std::ofstream(cache_ / "notes.txt") << "not an entry";
  const fs::path old = cache_ / "old.cotan.so";
  std::ofstream(old) << std::string(1 << 20, 'x');
  fs::last_write_time(old, fs::last_write_time(old) - std::chrono::hours(1));
  const Variable limit("COTAN_CACHE_MB", "1");
  ASSERT_TRUE(computes(1));
  EXPECT_FALSE(fs::exists(old));
  EXPECT_EQ(entries().size(), 3U);
}

TEST_F(CodeCache, AWriterThatIsKilledLeavesTheOldEntryWhole) {
  const jit::CacheEntry entry("a recipe");
  const std::string before(5000, 'a'), after(5000, 'b');
  ASSERT_TRUE(entry.store(before));
  for (const rlim_t written : {0, 2500, 5001}) {
    EXPECT_TRUE(testing::is_killed_after(written, [&] { entry.store(after); }));
    EXPECT_EQ(entry.read(), before);
  }
  // A later writer clears away their drafts, once those are a day old. At so small a limit, every
  // writer looks for them.
  const Variable limit("COTAN_CACHE_MB", "1");
  for (const fs::path& left : entries())
    fs::last_write_time(left, fs::last_write_time(left) - std::chrono::hours(25));
  ASSERT_TRUE(entry.store(after));
  EXPECT_EQ(entry.read(), after);
  EXPECT_EQ(entries().size(), 1U);
}

TEST_F(CodeCache, ProcessesShareIt) {
  pid_t children[3];
  for (pid_t& child : children) {
    child = fork();
    if (child == 0) _exit(warnings_of_two_programs().empty() && !HasFailure() ? 0 : 1);
  }
  for (const pid_t child : children) {
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  EXPECT_EQ(entries().size(), 2U);
}

}  // namespace
}  // namespace cotan
