#include "devices/jit/toolchain.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "cotan/device.hpp"
#include "devices/jit/descriptor.hpp"
#include "devices/jit/disk_cache.hpp"
#include "devices/jit/environment.hpp"
#include "devices/jit/files.hpp"
#include "devices/jit/process.hpp"

namespace cotan::detail::jit {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

// Which compiler runs is not known, so GCC and Clang must both accept each of these.
constexpr const char* kFlags[] = {
    // The code is vectorised and unrolled already, so -O2 would only take longer. Without the flag
    // after -O1, GCC leaves the upper halves of AVX registers dirty.
    "-O1", "-fexpensive-optimizations",
    // No rounding may change, and integers wrap as they do in eager code.
    "-ffp-contract=off", "-fno-math-errno", "-fwrapv", "-fno-strict-aliasing", "-std=gnu11",
    "-fPIC", "-fno-semantic-interposition", "-w", "-pipe"};
// With -Bsymbolic, a call to another unit cannot end up at the program's function of that name.
constexpr const char* kLinkFlags[] = {"-shared", "-nostdlib", "-Wl,-Bsymbolic"};

constinit thread_local BuildAttempt* current_attempt = nullptr;

template <class... Lists>
Words joined(const Lists&... lists) {
  Words all;
  (all.insert(all.end(), std::begin(lists), std::end(lists)), ...);
  return all;
}

std::string recipe_of(const Words& units, const Words& target) {
  utsname system = {};
  uname(&system);
  std::string recipe;
  for (const std::string& part : joined(Words{system.machine}, kFlags, kLinkFlags, target, units))
    recipe.append(part).push_back('\0');
  return recipe;
}

/// What tells one compiler from another without running it. Empty if there is no such program.
std::string identity_of(const std::string& compiler) {
  std::error_code error;
  const fs::path file = fs::canonical(find_program(compiler), error);
  if (error) return {};
  return file.string() + ' ' + std::to_string(fs::file_size(file, error)) + ' ' +
         std::to_string(fs::last_write_time(file, error).time_since_epoch().count());
}

/// Gives the bytes of the library.
std::string run_compiler(const Words& target, Words units) {
  const Words compiler = joined(Words{chosen_compiler()}, kFlags, target);
  const PrivateFolder folder(fs::temp_directory_path());
  // The longest go first, so that no core is left to finish one of them alone.
  std::ranges::sort(units, std::greater(), &std::string::size);
  const fs::path library = folder / "program.so";
  Words link = joined(compiler, kLinkFlags, Words{"-o", library});
  std::vector<Words> compilations;
  for (std::size_t i = 0; i < units.size(); ++i) {
    const std::string name = folder / ("unit" + std::to_string(i));
    write_file(name + ".c", units[i]);
    // A single unit is compiled and linked by one command.
    link.push_back(name + (units.size() == 1 ? ".c" : ".o"));
    if (units.size() > 1)
      compilations.push_back(joined(compiler, Words{"-c", "-o", name + ".o", name + ".c"}));
  }
  run_all(compilations, thread_count());
  output_of(link);
  return read_file(library);
}

/// The file has no name by the time this returns, and its pages stay for as long as they are
/// mapped.
Library load_from_temporary_file(const std::string& bytes) {
  // Given a name that it has loaded before, the loader would return that library.
  static constinit std::atomic<std::uint64_t> count = 0;
  std::error_code error;
  const fs::path folder = fs::temp_directory_path(error);
  if (error) return {};
  std::string name = folder / ("cotan-code-" + std::to_string(++count) + "-XXXXXX");
  const int number = mkostemp(name.data(), O_CLOEXEC);
  if (number < 0) return {};
  Library library;
  try {
    Descriptor file(number, name);
    file.write_all(bytes);
    file.finish();
    library = Library(name);
  } catch (const std::system_error&) {
    library = {};  // the disk is full
  }
  unlink(name.c_str());
  return library;
}

Library load(const std::optional<std::string>& bytes) {
  try {
    return bytes ? Library::from_bytes(*bytes) : Library();
  } catch (const std::runtime_error&) {
    return {};
  }
}

Library build_and_store(const Words& target, const Words& units, const CacheEntry& entry,
                        bool replaces) {
  const std::string bytes = run_compiler(target, units);
  Library library = Library::from_bytes(bytes);
  // Of many processes that start at once, all but the first find the entry there by now.
  if (replaces || !entry.read()) entry.store(bytes);
  return library;
}

}  // namespace

BuildAttempt::BuildAttempt() : outer_(std::exchange(current_attempt, this)) {}
BuildAttempt::~BuildAttempt() { current_attempt = outer_; }

Library::Library(const std::string& path) {
  if (void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) handle_.reset(handle, dlclose);
}

Library Library::from_bytes(const std::string& bytes) {
  if (Library library = load_from_temporary_file(bytes)) return library;
  // The temporary folder may be full, or forbid running code. A file in memory comes second since
  // it holds a descriptor: the number is in its name, which must not recur while it is loaded.
  const auto file =
      std::make_shared<const Descriptor>(memfd_create("cotan-code", MFD_CLOEXEC), "memfd_create");
  file->write_all(bytes);
  const std::string name = "/proc/self/fd/" + std::to_string(file->number());
  void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw std::runtime_error(dlerror());
  Library library;
  library.handle_.reset(handle, [file](void* loaded) { dlclose(loaded); });
  return library;
}

void* Library::symbol(const std::string& name) const { return dlsym(handle_.get(), name.c_str()); }

// Unlike -march=native, a list of features means the same on every machine that shares a cache. It
// starts from the baseline, since a cluster's compiler may default to the processor that it is on.
Words processor_flags() {
  Words flags;
#ifdef __aarch64__
  flags.emplace_back("-march=armv8-a");  // which has vectors and fused multiply-add
#endif
#ifdef __x86_64__
  flags.emplace_back("-march=x86-64");
  __builtin_cpu_init();  // a static initialiser may get here first
  const auto add_if = [&](bool is_present, const char* flag) {
    if (is_present) flags.emplace_back(flag);
  };
  add_if(__builtin_cpu_supports("sse4.2"), "-msse4.2");
  add_if(__builtin_cpu_supports("avx"), "-mavx");
  add_if(__builtin_cpu_supports("avx2"), "-mavx2");
  add_if(__builtin_cpu_supports("fma"), "-mfma");
  add_if(__builtin_cpu_supports("bmi2"), "-mbmi2");
  add_if(__builtin_cpu_supports("avx512f"), "-mavx512f");
  add_if(__builtin_cpu_supports("avx512vl"), "-mavx512vl");
  add_if(__builtin_cpu_supports("avx512dq"), "-mavx512dq");
  add_if(__builtin_cpu_supports("avx512bw"), "-mavx512bw");
  // Clang may otherwise split vectors of 64 bytes in two.
  add_if(__builtin_cpu_supports("avx512f"), "-mprefer-vector-width=512");
#endif
  return flags;
}

std::string chosen_compiler() { return environment("COTAN_CC", "cc"); }

Library build_afresh(const Words& units) {
  return Library::from_bytes(run_compiler(processor_flags(), units));
}

Library build(const Words& units, const Words& target) {
  const std::string compiler = chosen_compiler();
  const std::string identity = identity_of(compiler);
  const CacheEntry entry(recipe_of(units, target), identity);
  // Another compiler's code serves only if the chosen one is missing or fails.
  const bool is_hopeless = current_attempt != nullptr && current_attempt->failed;
  const auto kept = identity.empty() || is_hopeless ? entry.read_by_any_maker() : entry.read();
  if (Library library = load(kept)) return library;
  if (is_hopeless) return {};
  try {
    return build_and_store(target, units, entry, kept.has_value());
  } catch (const std::runtime_error& error) {
    if (Library library = load(entry.read_by_any_maker())) return library;
    if (current_attempt != nullptr) current_attempt->failed = true;
    warn_once(
        "compiler " + compiler,
        std::string("compiled functions run unfused, since no machine code could be built (") +
            error.what() + "); COTAN_CC chooses the C compiler");
    return {};
  }
}

}  // namespace cotan::detail::jit
