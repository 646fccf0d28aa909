#include "kernel/scaled_terms.hpp"

#include <cmath>

namespace cotan::detail::ir {
namespace {

// A base must not leave the range of its dtype much sooner than its value would.
bool is_moderate(double factor, Value like) {
  const double bound = like.dtype() == DType::f32 ? 0x1p10 : 0x1p30;
  return std::fabs(factor) < bound && std::fabs(factor) > 1 / bound;
}

}  // namespace

ScaledTerms::Term ScaledTerms::term_of(Value x) const {
  const auto known = terms_.find(x.id);
  if (known == terms_.end()) return {1, x};
  // The base may have been made inside a branch that has ended.
  return x.builder->is_visible(known->second.base) ? known->second : Term{1, x};
}

Value ScaledTerms::value_of(const Term& term) {
  const Value x = term.shared.defined() && std::fabs(term.factor) != 1
                      ? term.shared * term.factor * term.own
                      : term.base * term.factor;
  if (!x.real()) terms_.try_emplace(x.id, term);
  return x;
}

Value ScaledTerms::product(Value shared, Value own) {
  if (own.real()) std::swap(shared, own);
  Term term = term_of(own);
  const Term other = term_of(shared);
  term.factor *= shared.real().value_or(other.factor);
  if (own.real() || !is_moderate(term.factor, own)) return shared * own;
  if (shared.real()) return value_of(term);
  return value_of({term.factor, other.base * term.base, other.base, term.base});
}

Value ScaledTerms::negated(Value x) {
  Term term = term_of(x);
  term.factor = -term.factor;
  return value_of(term);
}

Value ScaledTerms::sum(Value a, Value b) {
  Term first = term_of(a), second = term_of(b);
  // A product takes a factor for nothing, so the other term's comes out.
  if (first.shared.defined()) std::swap(first, second);
  const double factor = first.factor;
  if (std::fabs(factor) == 1 || (std::fabs(second.factor) == 1 && !second.shared.defined()) ||
      !is_moderate(second.factor / factor, a))
    return a.builder->combined(MapFn::add, a, b);
  second.factor /= factor;
  return value_of({factor, a.builder->combined(MapFn::add, first.base, value_of(second))});
}

}  // namespace cotan::detail::ir
