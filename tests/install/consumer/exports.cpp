#include <cotan/cotan.hpp>

int main(int /*argc*/, char** argv) {
  const auto cubes = [](const cotan::Tensor& x) { return sum(x * x * x); };
  cotan::export_c("slope", cotan::grad(cubes), cotan::zeros({2})).save(argv[1]);
}
