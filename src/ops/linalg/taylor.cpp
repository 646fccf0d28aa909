#include "ops/linalg/taylor.hpp"

#include <cmath>
#include <optional>

#include "ir/standalone.hpp"

namespace cotan::detail {
namespace {

constexpr Reach kExponentialReach{20, 22};
constexpr int kMostDirections = 3;

// A matrix and its mixed derivatives: entry s is the derivative along the directions whose bits are
// set in s. Those that are missing are zero.
using Jet = std::vector<std::optional<LocalMatrix>>;

// Leibniz's rule has this many terms in a product of jets.
double terms_of(const OpSignature& op) { return std::pow(3.0, length(op.operands) - 1); }

double factorial(int k) { return k < 2 ? 1 : k * factorial(k - 1); }

class ExponentialCode {
 public:
  explicit ExponentialCode(Emitter& e)
      : code_(e, std::exp2(length(e.operands) - 1)),
        n_(code_.rows),
        order_(length(e.operands) - 1),
        sets_(1 << order_),
        degree_(!code_.is_single() ? 16
                : order_ < 2       ? 8
                                   : 12) {}

  void run() const {
    Jet a(sets_);
    for (int k = 0; k <= order_; ++k) {
      const LocalMatrix& part = a[k == 0 ? 0 : 1 << (k - 1)].emplace(new_matrix());
      each_entry([&](Value i, Value j) { part.set(i, j, code_.read(k, {i, j})); });
    }
    const Jet square = product(a, a);
    const Value factor = scaling(*a[0], *square[0]);
    const Value refreshes = (factor < kLeastHarmlessFactor) & is_triangular(*a[0]);
    scale(a, factor);
    scale(square, factor * factor);
    const Jet result = polynomial(a, square);
    square_back(result, factor, refreshes);

    // Which entries an overflow turns into NaN depends on the algorithm.
    const LocalMatrix& last = *result.back();
    if (!is_standalone()) code_.require_finite(over_columns(last, MapFn::add));
    each_entry([&](Value i, Value j) { code_.write(0, {i, j}, last(i, j)); });
  }

 private:
  // Each squaring doubles the relative error of a small eigenvalue.
  static constexpr double kLeastHarmlessFactor = 1.0 / 16;

  LocalMatrix new_matrix() const { return {code_.builder, code_.dtype, n_, n_}; }

  void each_entry(FunctionRef<void(Value, Value)> body) const {
    code_.each_column(n_, [&](Value j) { code_.loop(0, n_, [&](Value i) { body(i, j); }); });
  }

  // The sums of the columns' sizes, joined by `fn`.
  Value over_columns(const LocalMatrix& a, MapFn fn) const {
    const LocalScalar all(code_.real_number(0));
    code_.across(0, n_, [&](Value j) {
      const Value column =
          code_.sum(code_.real_number(-0.0), 0, n_, [&](Value i) { return taxicab(a(i, j)); });
      all.set(apply(fn, *all, column));
    });
    return *all;
  }

  Value is_triangular(const LocalMatrix& a) const {
    const LocalScalar below(code_.real_number(0)), above(code_.real_number(0));
    code_.across(1, n_, [&](Value i) {
      below.set(code_.sum(*below, 0, i, [&](Value j) { return taxicab(a(i, j)); }));
      above.set(code_.sum(*above, 0, i, [&](Value j) { return taxicab(a(j, i)); }));
    });
    return (*below == 0) | (*above == 0);
  }

  using Entries = FunctionRef<Value(int set, Value i, Value j)>;

  Jet new_jet(Entries entry) const {
    Jet jet;
    for (int set = 0; set < sets_; ++set) jet.emplace_back(new_matrix());
    fill(jet, entry);
    return jet;
  }
  void fill(const Jet& jet, Entries entry) const {
    each_entry([&](Value i, Value j) {
      for (int set = 0; set < sets_; ++set) {
        if (jet[set]) jet[set]->set(i, j, entry(set, i, j));
      }
    });
  }
  void assign(const Jet& to, const Jet& from) const {
    fill(to, [&](int set, Value i, Value j) { return (*from[set])(i, j); });
  }
  void scale(const Jet& a, Value factor) const {
    fill(a, [&](int set, Value i, Value j) { return scaled((*a[set])(i, j), factor); });
  }

  // start + a b. A column's sums advance side by side, so that none waits for its last term.
  Jet product(const Jet& a, const Jet& b, Entries start) const {
    Jet result;
    for (int set = 0; set < sets_; ++set) {
      const LocalMatrix& out = *result.emplace_back(new_matrix());
      code_.each_column(n_, [&](Value j) {
        const LocalMatrix sums(code_.builder, code_.dtype, n_);
        code_.loop(0, n_, [&](Value i) { sums.set(i, start(set, i, j)); });
        for (int part = 0; part <= set; ++part) {
          if ((part & set) == part && a[part] && b[set ^ part])
            add_column(*a[part], *b[set ^ part], j, sums);
        }
        code_.loop(0, n_, [&](Value i) { out.set(i, j, sums(i)); });
      });
    }
    return result;
  }
  void add_column(const LocalMatrix& a, const LocalMatrix& b, Value j,
                  const LocalMatrix& sums) const {
    code_.loop(0, n_, [&](Value k) {
      const Value weight = b(k, j);
      code_.loop(0, n_, [&](Value i) { sums.set(i, multiply_add(weight, a(i, k), sums(i))); });
    });
  }
  Jet product(const Jet& a, const Jet& b) const {
    return product(a, b, [&](int, Value, Value) { return negative_zero(); });
  }
  // Adding to it costs nothing.
  Value negative_zero() const {
    const Value zero = code_.real_number(-0.0);
    return is_complex(code_.dtype) ? apply(MapFn::make_complex, zero, zero) : zero;
  }

  // The power of two that takes the first term left out below the roundoff. The norm of a² bounds
  // the powers, which spares a matrix that is far from normal many squarings. But the directions
  // split a power into order + 1 runs, and each of those may be odd.
  Value scaling(const LocalMatrix& a, const LocalMatrix& square) const {
    const Value norm = over_columns(a, MapFn::maximum);
    const Value shrunk = root(over_columns(square, MapFn::maximum));
    code_.builder.fail_if(~(norm < (code_.is_single() ? 0x1p30 : 0x1p200)));
    const double bound =
        epsilon(code_.dtype) / 2 * factorial(degree_ + 1) / std::pow(degree_ + 1, order_);
    const LocalScalar factor(code_.real_number(1));
    const auto power = [&](Value x, int exponent) {
      return apply(MapFn::pow, x * *factor, x.like(exponent));
    };
    code_.builder.repeat(
        [&] { return power(norm, order_ + 1) * power(shrunk, degree_ - 2 * order_) > bound; },
        [&] { factor.set(*factor * 0.5); });
    return *factor;
  }

  // Horner's rule in a⁴, whose coefficients are cubics in a.
  Jet polynomial(const Jet& a, const Jet& square) const {
    const Jet cube = product(square, a), fourth = product(square, square);
    const LocalMatrix coefficients(code_.builder, real_dtype(code_.dtype), degree_ + 1);
    for (int k = 0; k <= degree_; ++k) coefficients.set(k, code_.real_number(1 / factorial(k)));
    const LocalMatrix one = code_.identity(n_, n_);
    const auto cubic = [&](Value first, int set, Value i, Value j) {
      Value total = scaled((*cube[set])(i, j), coefficients(first + 3));
      total = plus(total, scaled((*square[set])(i, j), coefficients(first + 2)));
      if (a[set]) total = plus(total, scaled((*a[set])(i, j), coefficients(first + 1)));
      return set == 0 ? plus(total, scaled(one(i, j), coefficients(first))) : total;
    };

    const Jet total = new_jet([&](int set, Value i, Value j) {
      return plus(cubic(code_.builder.integer(degree_ - 4), set, i, j),
                  scaled((*fourth[set])(i, j), coefficients(degree_)));
    });
    ir::Builder& builder = code_.builder;
    builder.loop(builder.integer(0), builder.integer(degree_ / 4 - 1), ir::Order::serial,
                 [&](Value step) {
                   assign(total, product(fourth, total, [&](int set, Value i, Value j) {
                            return cubic(degree_ - 8 - 4 * step, set, i, j);
                          }));
                 });
    return total;
  }

  // With an fma for each part.
  Value plus(Value total, Value term) const {
    const auto part = [&](Value (*of)(Value)) {
      return code_.builder.combined(MapFn::add, of(total), of(term));
    };
    const Value x = part(real_part);
    return is_complex(code_.dtype) ? apply(MapFn::make_complex, x, part(imaginary_part)) : x;
  }

  // A triangular matrix gets its diagonal afresh after each squaring, which keeps small eigenvalues
  // beside large ones.
  void square_back(const Jet& result, Value first_factor, Value refreshes) const {
    const LocalScalar factor(first_factor);
    const auto square = [&] {
      assign(result, product(result, result));
      factor.set(*factor + *factor);
      code_.builder.when(refreshes, [&] {
        code_.across(0, n_, [&](Value i) {
          result[0]->set(i, i, apply(MapFn::exp, scaled(code_.read(0, {i, i}), *factor)));
        });
      });
    };
    code_.builder.repeat([&] { return *factor < 1; }, square);
  }

  const MatrixCode code_;
  int64_t n_;
  int order_, sets_, degree_;
};

}  // namespace

OpGrid exponential_grid(const OpSignature& op) {
  constexpr double kLikelyProducts = 10;
  if (length(op.operands) > 1 + kMostDirections)
    return OpGrid::library("it is a high derivative of expm");
  return matrix_grid(op, kExponentialReach, kLikelyProducts * terms_of(op));
}

void emit_exponential(Emitter& e) {
  emit_if_finite(e, [](Emitter& own) { ExponentialCode(own).run(); });
}

}  // namespace cotan::detail
