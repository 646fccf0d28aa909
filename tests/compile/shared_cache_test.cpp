// The cache as many hosts would share it over NFS.
//
// There is no server here. The linker sends the library's calls of read, close and rename through
// this file, which makes them fail as nfs(5), close(2) and rename(2) say that they may.

#include <atomic>
#include <fstream>

#include "compile/support.hpp"
#include "devices/jit/disk_cache.hpp"
#include "devices/jit/toolchain.hpp"
#include "support/child.hpp"

namespace {

/// How many of the next calls go wrong.
std::atomic<int> stale_reads = 0, old_reads = 0, full_closes = 0, repeated_renames = 0;

bool is_due(std::atomic<int>& count) {
  if (count <= 0) return false;
  --count;
  return true;
}

int failing_with(int code) {
  errno = code;
  return -1;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names
extern "C" {
ssize_t __real_read(int file, void* bytes, size_t count);
int __real_close(int file);
int __real_rename(const char* from, const char* to);

ssize_t __wrap_read(int file, void* bytes, size_t count) {
  if (is_due(stale_reads)) return failing_with(ESTALE);
  return is_due(old_reads) ? 0 : __real_read(file, bytes, count);
}
int __wrap_close(int file) {
  const int result = __real_close(file);
  return is_due(full_closes) ? failing_with(EDQUOT) : result;
}
int __wrap_rename(const char* from, const char* to) {
  const int result = __real_rename(from, to);
  return is_due(repeated_renames) ? failing_with(ENOENT) : result;
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace cotan {
namespace {

namespace fs = std::filesystem;
namespace jit = detail::jit;
using namespace std::chrono_literals;

class SharedCache : public CompileTest {
 protected:
  void SetUp() override { ::testing::internal::CaptureStderr(); }
  void TearDown() override {
    const std::string written = ::testing::internal::GetCapturedStderr();
    EXPECT_TRUE(warning_.empty() ? written.empty() : written.find(warning_) != std::string::npos)
        << written;
  }

  static jit::Library giving(int number) {
    return jit::build({"int result(void) { return " + std::to_string(number) + "; }"});
  }
  static int result_of(const jit::Library& library) {
    return library ? reinterpret_cast<int (*)()>(library.symbol("result"))() : -1;
  }
  std::vector<fs::path> files() const { return {fs::directory_iterator(cache_), {}}; }

  std::string warning_;
};

// A mapped file that is cut short raises SIGBUS, as one does that another host has removed.
TEST_F(SharedCache, LoadedCodeOutlivesItsEntry) {
  EXPECT_EQ(0, testing::status_of_child([&] {
              const jit::Library built = giving(7), found = giving(7);
              for (const fs::path& file : files()) fs::resize_file(file, 0);
              return result_of(built) == 7 && result_of(found) == 7;
            }));
}

TEST_F(SharedCache, CodeLoadsWithoutATemporaryFolder) {
  ASSERT_TRUE(giving(1) && giving(2));
  const Variable temporary("TMPDIR", scratch_ / "missing");
  EXPECT_EQ(result_of(giving(1)), 1);
  const jit::Library two = giving(2), one = giving(1);
  EXPECT_EQ(result_of(two), 2);
  EXPECT_EQ(result_of(one), 1);
}

TEST_F(SharedCache, AStaleHandleOrAnOldSizeIsReadAgain) {
  const jit::CacheEntry entry("recipe");
  ASSERT_TRUE(entry.store("code"));
  stale_reads = old_reads = 1;
  EXPECT_EQ(entry.read(), "code");
  stale_reads = 1000;
  EXPECT_EQ(entry.read(), std::nullopt);
  stale_reads = 0;
}

TEST_F(SharedCache, AQuotaThatShowsAtCloseLeavesTheOldEntry) {
  const jit::CacheEntry entry("recipe");
  ASSERT_TRUE(entry.store("before"));
  full_closes = 1;
  EXPECT_FALSE(entry.store("after"));
  EXPECT_EQ(entry.read(), "before");
  EXPECT_EQ(files().size(), 1U);
  warning_ = "quota";
}

TEST_F(SharedCache, ARenameThatIsSentTwiceHasWorked) {
  repeated_renames = 1;
  EXPECT_TRUE(jit::CacheEntry("recipe").store("code"));
  EXPECT_EQ(repeated_renames, 0);
}

TEST_F(SharedCache, AnEntryInUseIsMarkedOnlyNowAndThen) {
  const jit::CacheEntry entry("recipe");
  ASSERT_TRUE(entry.store("code"));
  const fs::path file = files()[0];
  const fs::file_time_type written = fs::last_write_time(file);
  fs::last_write_time(file, written - 1min);
  ASSERT_TRUE(entry.read());
  EXPECT_EQ(fs::last_write_time(file), written - 1min);
  // The second is a mark from a host whose clock is ahead.
  for (const auto offset : {-48h, 48h}) {
    fs::last_write_time(file, written + offset);
    ASSERT_TRUE(entry.read());
    EXPECT_LT(std::chrono::abs(fs::last_write_time(file) - written), 5min);
  }
}

TEST_F(SharedCache, TheCompilersOwnDefaultProcessorIsOverridden) {
  const fs::path script = scratch_ / "native";
  std::ofstream(script) << "#!/bin/sh\nexec cc -march=native \"$@\"\n";
  fs::permissions(script, fs::perms::owner_all);
#ifdef __x86_64__
  const Variable compiler("COTAN_CC", script);
  EXPECT_EQ(result_of(jit::build({"#ifdef __AES__\n#error not in the key\n#endif\n"
                                  "int result(void) { return 7; }"})),
            7);
#else
  GTEST_SKIP() << "it knows only x86's instruction sets";
#endif
}

// The entries come to three times the limit, so they are dropped and replaced all the while.
TEST_F(SharedCache, ManyProcessesGetWholeEntriesOrNone) {
  const Variable limit("COTAN_CACHE_MB", "1");
  constexpr int kProcesses = 64, kEntries = 24;
  int gate[2];
  ASSERT_EQ(pipe(gate), 0);
  const auto rank = [&](int number) noexcept {
    close(gate[1]);
    char nothing = 0;
    bool is_right = read(gate[0], &nothing, 1) == 0;
    for (int turn = 0; turn < kEntries; ++turn) {
      const int which = (number / 8 + turn) % kEntries;
      const std::string code(1 << 17, static_cast<char>('a' + which));
      const jit::CacheEntry entry(std::to_string(which));
      const std::optional<std::string> found = entry.read();
      is_right = is_right && (found ? *found == code : entry.store(code));
    }
    return is_right;
  };
  std::vector<pid_t> children(kProcesses);
  for (int number = 0; number < kProcesses; ++number) {
    children[number] = fork();
    if (children[number] == 0) _exit(rank(number) ? 0 : 1);
  }
  for (const int end : gate) close(end);
  for (const pid_t child : children) {
    int status = -1;
    if (child > 0) waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  ASSERT_TRUE(jit::CacheEntry("last").store("code"));
  EXPECT_LE(files().size(), 8U);
}

}  // namespace
}  // namespace cotan
