// What cotan finds on this machine. The program cotan-doctor prints it. cotan.hpp does not include
// this header.
#pragma once

#include <string>
#include <vector>

#pragma GCC visibility push(default)

namespace cotan {

/// What was found out about one part of the machine.
struct Finding {
  /// The part, such as "BLAS", "C compiler" or "cuda:0".
  std::string topic;
  /// What was found, or why nothing was. It is meant for people, and its wording may change.
  std::string text;
  /// Whether the part should work and does not. To have no GPU is no fault.
  bool is_fault = false;
};

/// Examines the vector instructions, threads, memory, BLAS, C compiler, kernel cache and GPUs.
///
/// It compiles and runs a small C function, writes a trial file in the cache, and opens each GPU
/// and runs a kernel there. So it may take a second or more. A part that fails gives a finding, and
/// no exception.
///
///     for (const cotan::Finding& found : cotan::diagnose())
///       std::cout << found.topic << ": " << found.text << '\n';
[[nodiscard]] std::vector<Finding> diagnose();

}  // namespace cotan

#pragma GCC visibility pop
