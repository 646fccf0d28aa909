#include "ir/standalone.hpp"

#include <utility>

namespace cotan::detail {
namespace {

constinit thread_local const Standalone* current = nullptr;

}  // namespace

Standalone::Standalone(bool unrolls) : outer_(std::exchange(current, this)), unrolls_(unrolls) {}

Standalone::~Standalone() { current = outer_; }

bool Standalone::unrolls(double points, int64_t longest) {
  constexpr double kMostPoints = 1024;
  constexpr int64_t kLongestAxis = 24;
  return current != nullptr && current->unrolls_ && points <= kMostPoints &&
         longest <= kLongestAxis;
}

bool is_standalone() { return current != nullptr; }

}  // namespace cotan::detail
