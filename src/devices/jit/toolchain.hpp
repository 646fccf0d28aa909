// From generated C to machine code in this process.
//
// build() looks in the disk cache first, which takes no other process. Failing that, it runs the C
// compiler that COTAN_CC names, or else cc, and stores the result. The compiler is never asked
// anything: the processor tells which instructions it has, and the flags pass that on. So a warm
// cache serves on a machine that has no compiler.
#pragma once

#include <memory>
#include <string>
#include <vector>

namespace cotan::detail::jit {

/// Machine code in this process, which is unloaded with the last copy.
class Library {
 public:
  Library() = default;
  /// Empty if the file does not load.
  explicit Library(const std::string& path);
  /// From the bytes of a shared library, by way of a copy that no other process knows. A
  /// std::runtime_error says why they do not load.
  static Library from_bytes(const std::string& bytes);

  explicit operator bool() const { return handle_ != nullptr; }
  void* symbol(const std::string& name) const;

 private:
  std::shared_ptr<void> handle_;
};

/// The building of one program on this thread. A compiler that does not run is tried once in it,
/// and again in the next, since the cause may pass: a lack of memory, processes or descriptors.
class BuildAttempt {
 public:
  BuildAttempt();
  BuildAttempt(const BuildAttempt&) = delete;
  BuildAttempt& operator=(const BuildAttempt&) = delete;
  ~BuildAttempt();

  /// Whether some kernels went without machine code.
  bool failed = false;

 private:
  BuildAttempt* outer_;
};

/// The compiler's flags for the instruction sets of this processor, such as -mavx2.
std::vector<std::string> processor_flags();

/// The name or path of the C compiler: COTAN_CC, or else cc.
std::string chosen_compiler();

/// Compiles and loads as build() does, but never uses the cache, and reports a failure as a
/// std::runtime_error.
Library build_afresh(const std::vector<std::string>& units);

/// Compiles one or more translation units, up to thread_count() at a time, into one library. They
/// may call each other's functions. Each unit costs a start of the compiler, some 25 ms.
///
/// The result is empty if there is no machine code. A failure of the compiler or the cache is no
/// error: each trouble is one warning on the standard error stream.
Library build(const std::vector<std::string>& units,
              const std::vector<std::string>& target = processor_flags());

}  // namespace cotan::detail::jit
