// Elementwise functions that the standard library lacks, or computes too roughly.

#include "devices/cpu/special.hpp"

#include <bit>
#include <boost/math/special_functions/digamma.hpp>
#include <boost/math/special_functions/polygamma.hpp>
#include <boost/math/special_functions/trigamma.hpp>

#include "devices/cpu/kernels.hpp"
#include "devices/host/map_kernels.hpp"

namespace cotan::detail::host {
namespace {

namespace policies = boost::math::policies;
using Quiet = policies::policy<
    policies::domain_error<policies::ignore_error>, policies::pole_error<policies::ignore_error>,
    policies::overflow_error<policies::ignore_error>,
    policies::evaluation_error<policies::ignore_error>,
    policies::rounding_error<policies::ignore_error>, policies::promote_double<false>>;

}  // namespace

/// std::lgamma writes the sign to a global variable.
double log_gamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

double polygamma_of(double order, double x) {
  if (const auto edge = polygamma_edge(order, x)) return *edge;
  if (order == 0) return boost::math::digamma(x, Quiet());
  if (x < -0x1p30) {
    // Boost finds the signs of the reflection formula in an int. Its periodic part is the same
    // near zero.
    const double near = x - std::ceil(x) - 64, sign = std::fmod(order, 2) == 0 ? 1 : -1;
    const double periodic = polygamma_of(order, near) - sign * polygamma_of(order, 1 - near);
    return periodic + sign * polygamma_of(order, 1 - x);
  }
  if (order == 1) return boost::math::trigamma(x, Quiet());
  return boost::math::polygamma(static_cast<int>(order), x, Quiet());
}

namespace {

/// The first word of Threefry-2x64 with 20 rounds (Salmon, Moraes, Dror and Shaw, 2011).
int64_t threefry_word(std::uint64_t key0, std::uint64_t key1, std::uint64_t counter) {
  constexpr int kRotations[8] = {16, 42, 12, 31, 16, 32, 24, 21};
  const std::uint64_t keys[3] = {key0, key1, key0 ^ key1 ^ 0x1BD11BDAA9FC1A22};
  std::uint64_t a = counter, b = 0;
#pragma GCC unroll 20
  for (int round = 0; round < 20; ++round) {
    if (round % 4 == 0) {
      a += keys[round / 4 % 3];
      b += keys[(round / 4 + 1) % 3] + round / 4;
    }
    a += b;
    b = std::rotl(b, kRotations[round % 8]) ^ a;
  }
  return static_cast<int64_t>(a + keys[2]);
}

template <class T>
void add_gamma_functions(KernelTables& tables) {
  MapKernels<T> kernels(entry(tables, dtype_of<T>));
  kernels.unary(MapFn::lgamma, [](T x) { return static_cast<T>(log_gamma(x)); });
  kernels.binary(MapFn::polygamma, [](T n, T x) { return static_cast<T>(polygamma_of(n, x)); });
}

/// In their own precision, glibc's versions just exceed the errors that the vector kernels keep to.
template <class T, class Wider>
void add_widened_functions(KernelTables& tables) {
  MapKernels<T> kernels(entry(tables, dtype_of<T>));
  kernels.unary(MapFn::acosh, [](T x) { return static_cast<T>(std::acosh(Wider{x})); });
  kernels.unary(MapFn::erf, [](T x) { return static_cast<T>(std::erf(Wider{x})); });
  kernels.unary(MapFn::tan, [](T x) { return static_cast<T>(std::tan(double{x})); });
}

}  // namespace

void add_special_functions(KernelTables& tables) {
  add_widened_functions<float, double>(tables);
  add_widened_functions<double, long double>(tables);
  add_gamma_functions<float>(tables);
  add_gamma_functions<double>(tables);
  const auto threefry = [](int64_t a, int64_t b, int64_t c) { return threefry_word(a, b, c); };
  entry(entry(tables, DType::i64).maps, MapFn::threefry) =
      map_loop<false, decltype(threefry), int64_t, int64_t, int64_t>;
}

}  // namespace cotan::detail::host
