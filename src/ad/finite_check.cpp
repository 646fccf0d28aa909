#include "ad/finite_check.hpp"

#include <algorithm>

#include "cotan/debug.hpp"
#include "cotan/elementwise.hpp"
#include "cotan/reduction.hpp"

namespace cotan {
namespace detail {

constinit thread_local bool checking_finite = false;

namespace {

// Ordered by gravity: a constant -inf (a mask, a bound) is normal, and NaN from it is still news.
enum class Health : std::uint8_t { finite, infinite, not_a_number };

Health health_of(const Tensor& x) {
  if (!x.defined() || !is_inexact(x.dtype())) return Health::finite;
  if (!is_plain(x)) return std::max(health_of(node(x).inner), health_of(node(x).tangent));
  if (all(isfinite(x))) return Health::finite;
  return any(isnan(x)) ? Health::not_a_number : Health::infinite;
}

Health worst_of(Inputs tensors) {
  Health worst = Health::finite;
  for (const Tensor& x : tensors) worst = std::max(worst, health_of(x));
  return worst;
}

struct Pause {
  Pause() { checking_finite = false; }
  ~Pause() { checking_finite = true; }
};

}  // namespace

TensorList checked_step(const Op& op, const Attrs& attrs, const char* part,
                        std::initializer_list<Inputs> given, FunctionRef<TensorList()> step) {
  const Pause pause;
  TensorList results = step();
  const Health made = worst_of(results);
  if (made == Health::finite ||
      std::ranges::any_of(given, [&](Inputs group) { return worst_of(group) >= made; }))
    return results;
  const auto culprit = std::ranges::find(results, made, health_of);
  fail<NumericError>(op.label(attrs), ": its ", part, " made ",
                     made == Health::infinite ? "inf" : "NaN", " in a tensor ", spec(*culprit),
                     ", from operands that had none");
}

}  // namespace detail

FiniteCheckScope::FiniteCheckScope() : outer_(std::exchange(detail::checking_finite, true)) {}
FiniteCheckScope::~FiniteCheckScope() { detail::checking_finite = outer_; }

}  // namespace cotan
