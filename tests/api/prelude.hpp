// What the lines of mistakes.txt may use.
#include <cotan/cotan.hpp>
#include <cotan/real.hpp>

namespace ct = cotan;

inline ct::Tensor x, y;
inline ct::Tensors w;
inline ct::Tensor f(const ct::Tensor& a) { return a; }

/// As much of an Eigen matrix as cotan looks at.
struct MatrixOfReals {
  using Scalar = ct::Real;
};
struct Point {
  ct::Tensor a, b;
};
struct WithANumber {
  ct::Tensor a;
  double b;
};
COTAN_TREE(WithANumber, a, b)
