#include <cotan/cotan.hpp>
#include <cotan/gradcheck/generators.hpp>

namespace ct = cotan;

int main() {
  const ct::Tensor a = ct::generators::definite_matrices()(rc::Random()).value();
  return ct::gradcheck([](const ct::Tensor& x) { return ct::linalg::cholesky(x); }, a) ? 0 : 1;
}
