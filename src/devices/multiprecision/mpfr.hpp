// Mp as MPFR sees it. MPFR rounds each operation and function correctly.
//
// An Mp is a plain value that tensors copy and save, while MPFR's numbers point at their limbs. So
// each call puts its operands and result on the stack, through MPFR's interface for custom memory.
#pragma once

#include <mpfr.h>

#include "devices/multiprecision/number.hpp"

namespace cotan::detail::multiprecision {

class Mpfr {
 public:
  explicit Mpfr(const Mp& x = {}) {
    // MPFR keeps the leading one at the top of the last limb, and its digits lie in [1/2, 1).
    limbs_[0] = x.digits[0] << kSpare;
    limbs_[1] = x.digits[1] << kSpare | x.digits[0] >> (64 - kSpare);
    limbs_[2] = x.digits[2] << kSpare | x.digits[1] >> (64 - kSpare);
    const int kind = x.has_digits() ? MPFR_REGULAR_KIND
                     : isnan(x)     ? MPFR_NAN_KIND
                     : isinf(x)     ? MPFR_INF_KIND
                                    : MPFR_ZERO_KIND;
    mpfr_custom_init_set(&number_, x.negative ? -kind : kind, x.exponent + 1, Mp::kDigits, limbs_);
  }
  Mpfr(const Mpfr&) = delete;
  Mpfr& operator=(const Mpfr&) = delete;

  mpfr_ptr get() { return &number_; }

  Mp value() const {
    Mp x;
    x.negative = mpfr_signbit(&number_) != 0;
    if (mpfr_nan_p(&number_)) return std::numeric_limits<Mp>::quiet_NaN();
    if (mpfr_inf_p(&number_)) x.exponent = Mp::kInfinite;
    if (!mpfr_regular_p(&number_)) return x;
    x.digits = {limbs_[0] >> kSpare | limbs_[1] << (64 - kSpare),
                limbs_[1] >> kSpare | limbs_[2] << (64 - kSpare), limbs_[2] >> kSpare};
    return with_exponent(x, mpfr_custom_get_exp(&number_) - 1);
  }

 private:
  static_assert(sizeof(mp_limb_t) == sizeof(std::uint64_t));
  static constexpr int kSpare = 63 - Mp::kLeadingBit;

  mp_limb_t limbs_[3];
  __mpfr_struct number_;
};

/// The result of one of MPFR's functions, rounded to the nearest.
template <class Function, class... Operands>
Mp rounded(Function function, const Operands&... operands) {
  Mpfr result;
  function(result.get(), Mpfr(operands).get()..., MPFR_RNDN);
  return result.value();
}

/// Must live while MPFR computes more than arithmetic, for which it keeps constants and scratch
/// memory. Those belong to the thread, and are freed when it ends. An MPFR that was built without
/// thread-local storage shares them, so its callers take turns.
class MpfrCaches {
 public:
  MpfrCaches();
  MpfrCaches(const MpfrCaches&) = delete;
  MpfrCaches& operator=(const MpfrCaches&) = delete;
  ~MpfrCaches();
};

}  // namespace cotan::detail::multiprecision
