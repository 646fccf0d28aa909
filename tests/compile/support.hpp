// What the compiler's tests share.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <functional>
#include <optional>

#include "cotan/cotan.hpp"
#include "scratch_folder.hpp"

namespace cotan {

// In a unity build, an earlier file's cotan::testing would hide GoogleTest's namespace.
namespace testing {
using namespace ::testing;
}

using In = const Tensor&;
using Function = std::function<Tensors(const Tensors&)>;

/// Sets an environment variable for as long as it lives.
class Variable {
 public:
  Variable(const char* name, const std::string& value) : name_(name) {
    if (const char* before = std::getenv(name)) before_ = before;
    setenv(name, value.c_str(), 1);
  }
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;
  ~Variable() { before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> before_;
};

/// Each test has an empty cache of its own.
class CompileTest : public testing::Test {
 protected:
  ScratchFolder scratch_;
  std::filesystem::path cache_ = scratch_ / "cache";
  Variable cache_variable_{"COTAN_CACHE_DIR", cache_};
};

inline Tensor noise(std::uint64_t seed, const Shape& shape) {
  return random::normal(random::key(seed), shape);
}

/// The same NaNs and infinities, and the rest within `tolerance` of the largest finite entry.
testing::AssertionResult agree(const Tensors& got, const Tensors& wanted, double tolerance = 1e-13);
/// Holds the compiled function against the eager one, and gives its number of kernel calls.
int check_fused(const Function& f, const Tensors& x, double tolerance = 1e-13);
/// The value and then the gradients of a scalar function.
Function with_gradient(const std::function<Tensor(const Tensors&)>& f);

}  // namespace cotan
