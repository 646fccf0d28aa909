#include <cotan/cotan.hpp>
#include <iostream>

namespace ct = cotan;

int main() {
  const auto log_det = [](const ct::Tensor& a) { return ct::linalg::slogdet(a).logabsdet; };
  const ct::Tensor gradient = ct::grad(log_det)(ct::tensor({{2, 1}, {1, 3}}));
  std::cout << gradient << '\n';
  return ct::allclose(gradient, ct::tensor({{0.6, -0.2}, {-0.2, 0.4}})) ? 0 : 1;
}
