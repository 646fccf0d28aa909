// Code that is exported has no library beside it, to take the large products and factorisations or
// to run a failed kernel again. While a Standalone lives, this thread's ops therefore offer kernel
// code at any size, and the compiler keeps every loop and branch inside one kernel.
#pragma once

#include <cstdint>

namespace cotan::detail {

class Standalone {
 public:
  /// With `unrolls`, small tensors become straight code, in which constant zeros and ones drop out.
  explicit Standalone(bool unrolls = false);
  Standalone(const Standalone&) = delete;
  Standalone& operator=(const Standalone&) = delete;
  ~Standalone();

  /// Whether this thread's code has no loop over so many points, along axes of at most that extent.
  static bool unrolls(double points, int64_t longest);

 private:
  const Standalone* outer_;
  bool unrolls_;
};

bool is_standalone();

}  // namespace cotan::detail
