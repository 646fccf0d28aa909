// The checker must link without RapidCheck, which only its generators need.

#include <cotan/cotan.hpp>

namespace ct = cotan;

int main() {
  return ct::gradcheck([](const ct::Tensor& x) { return ct::sin(x); }, ct::tensor({1, 2})) ? 0 : 1;
}
