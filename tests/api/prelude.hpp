// What the lines of mistakes.txt may use.
#include <cotan/cotan.hpp>

namespace ct = cotan;

inline ct::Tensor x, y;
inline ct::Tensors w;
inline ct::Tensor f(const ct::Tensor& a) { return a; }

struct Point {
  ct::Tensor a, b;
};
struct WithANumber {
  ct::Tensor a;
  double b;
};
COTAN_TREE(WithANumber, a, b)
