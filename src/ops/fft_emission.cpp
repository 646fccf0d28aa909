#include "ops/fft_emission.hpp"

#include <cmath>
#include <numbers>

#include "ops/linalg/matrix_code.hpp"

namespace cotan::detail {
namespace {

Dims prime_factors(int64_t n) {
  Dims factors;
  for (int64_t p = 2; n > 1; p = p * p > n ? n : p + 1) {
    for (; n % p == 0; n /= p) factors.push_back(p);
  }
  return factors;
}

/// The transformed axes of one point's tensor, with a real signal's spectrum at its full length.
class FourierCode {
 public:
  FourierCode(Emitter& e, FftForm form)
      : e_(e),
        builder_(e.builder),
        form_(form),
        dtype_(complex_dtype(e.result().dtype)),
        lengths_(picked(form.inverse ? e.result().shape : e.shape(0), e.attrs.axes)),
        from_(builder_, dtype_, element_count(lengths_)),
        to_(builder_, dtype_, element_count(lengths_)) {}

  void run() {
    const bool is_half = !e_.attrs.shape.empty();
    each(from_.rows, [&](Value position) {
      const MultiIndex own = index_at(position, lengths_);
      const Value is_given = own.back() < e_.shape(0)[e_.attrs.axes.back()];
      const Value x =
          builder_.convert(e_.read(0, placed(e_.operand_index(0), own), is_given), dtype_);
      from_.set(position,
                is_half && form_.inverse ? select(is_given, scaled(x, weight(own)), x.like(0)) : x);
    });
    int64_t inner = from_.rows;
    for (const int64_t n : lengths_) transform(n, inner /= n);

    const Shape extents = picked(e_.result().shape, e_.attrs.axes);
    each(element_count(extents), [&](Value position) {
      const MultiIndex own = index_at(position, extents);
      Value y = from_(flat_position(builder_, own, lengths_));
      if (is_half && !form_.inverse) y = scaled(y, weight(own));
      if (form_.divided) y = scaled(y, real_number(1 / static_cast<double>(from_.rows)));
      e_.write(0, placed(e_.result_index(), own), y);
    });
  }

 private:
  void each(int64_t count, FunctionRef<void(Value)> body) const {
    builder_.loop(builder_.integer(0), builder_.integer(count), ir::Order::serial, body);
  }
  Value real_number(double x) const { return builder_.number(real_dtype(dtype_), x); }

  MultiIndex placed(MultiIndex index, const MultiIndex& own) const {
    for (int k = 0; k < length(own); ++k) index[e_.attrs.axes[k]] = own[k];
    return index;
  }

  // Of a term of a half spectrum.
  Value weight(const MultiIndex& own) const {
    return select((own.back() > 0) & (2 * own.back() < lengths_.back()),
                  real_number(form_.doubled ? 2 : 1), real_number(1));
  }

  // The powers of the n-th root of unity. Each comes from an angle of at most an eighth of a turn,
  // so that the quarter turns are exact.
  LocalMatrix roots_of_unity(int64_t n) const {
    const LocalMatrix roots(builder_, dtype_, n);
    each(n, [&](Value k) {
      const Value quarters = builder_.quotient(8 * k + n, 2 * n);
      const Value angle = builder_.convert(4 * k - quarters * n, real_dtype(dtype_)) *
                          (std::numbers::pi / 2 / static_cast<double>(n));
      const Value c = apply(MapFn::cos, angle), s = apply(MapFn::sin, angle);
      const Value is_odd = (quarters == 1) | (quarters == 3);
      const Value sign = select((quarters == 2) | (quarters == 3), real_number(-1), real_number(1));
      const Value y = select(is_odd, c, s) * sign;
      roots.set(k,
                apply(MapFn::make_complex, select(is_odd, -s, c) * sign, form_.inverse ? y : -y));
    });
    return roots;
  }

  // Along an axis whose entries lie `inner` apart. Before a pass, a line holds n / done interleaved
  // transforms of length `done`, and the pass joins p of them into one.
  void transform(int64_t n, int64_t inner) {
    const LocalMatrix roots = roots_of_unity(n);
    int64_t done = 1;
    for (const int64_t p : prime_factors(n)) {
      const int64_t rest = n / done / p, run = rest * inner;
      each(from_.rows / (n * inner), [&](Value line) {
        each(done * p, [&](Value k) {
          const Value first =
              line * (n * inner) + (k - builder_.quotient(k, done) * done) * (p * run);
          each(run, [&](Value i) {
            to_.set(line * (n * inner) + k * run + i,
                    joined_at(roots, k * rest, p, first + i, run));
          });
        });
      });
      std::swap(from_, to_);
      done *= p;
    }
  }

  // The sum over j < p of roots(j step mod n) times the entry at first + j stride.
  Value joined_at(const LocalMatrix& roots, Value step, int64_t p, Value first,
                  int64_t stride) const {
    const LocalScalar total(from_(first)), power(step);
    each(p - 1, [&](Value j) {
      total.set(multiply_add(roots(*power), from_(first + (j + 1) * stride), *total));
      const Value next = *power + step;
      power.set(select(next < roots.rows, next, next - roots.rows));
    });
    return *total;
  }

  Emitter& e_;
  ir::Builder& builder_;
  const FftForm form_;
  const DType dtype_;
  const Shape lengths_;
  LocalMatrix from_, to_;
};

}  // namespace

OpGrid fourier_grid(const OpSignature& op) {
  const auto count = static_cast<double>(element_count(picked(op.shape(0), op.attrs.axes)));
  OpGrid grid{.form = OpGrid::Form::block, .work = 200 + 10 * count * std::log2(count)};
  for (const int64_t axis : other_axes(op.attrs.axes, length(op.shape(0))))
    grid.axes.push_back({op.shape(0)[axis], {static_cast<int>(axis)}, {static_cast<int>(axis)}});
  return grid;
}

void emit_fourier(Emitter& e, FftForm form) { FourierCode(e, form).run(); }

}  // namespace cotan::detail
