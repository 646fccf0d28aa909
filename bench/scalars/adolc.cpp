#include "adolc.hpp"

#include <adolc/adolc.h>

#include <Eigen/Core>

template <>
struct Eigen::NumTraits<adouble> : NumTraits<double> {
  using Real = adouble;
  using NonInteger = adouble;
  using Nested = adouble;
  using Literal = adouble;
  enum { RequireInitialization = 1, AddCost = 8, MulCost = 8 };
};
adouble abs(const badouble& x) { return fabs(x); }

#include "templates.hpp"

namespace scalars {

void adolc_recording(int problem, const std::vector<double>& x, std::vector<double>& gradient) {
  const auto tag = static_cast<short>(problem);
  const int n = static_cast<int>(x.size());
  trace_on(tag, 1);
  {
    std::vector<adouble> active(x.size());
    for (int i = 0; i < n; ++i) active[i] <<= x[i];
    double value = 0;
    kProblems<adouble>[problem].f(active.data(), n) >>= value;
  }
  trace_off();
  double one = 1;
  fos_reverse(tag, 1, n, &one, gradient.data());
}

bool adolc_replay(int problem, const std::vector<double>& x, std::vector<double>& gradient) {
  return ::gradient(static_cast<short>(problem), static_cast<int>(x.size()), x.data(),
                    gradient.data()) >= 0;
}

}  // namespace scalars
