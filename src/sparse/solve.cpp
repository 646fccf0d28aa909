// solve and logdet as ops.
//
// The size of a factor is not known from specs, so no tensor can carry it from an op to its rules.
// It is kept with the matrix instead, beside a copy of its values, and the ops' attribute points
// there. An op uses what it finds if the values are the same, and else factorises again. So a
// reverse rule, a second solve and the steps of a loop all reuse it, compiled or not.

#include "sparse/solve.hpp"
#include "core/quota.hpp"
#include "cotan/indexing.hpp"
#include "cotan/linalg.hpp"
#include "ir/emitter.hpp"
#include "ir/standalone.hpp"
#include "ops/host_only.hpp"
#include "ops/linalg/support.hpp"
#include "sparse/factors.hpp"
#include "sparse/products.hpp"
#include "sparse/state.hpp"

namespace cotan {
namespace detail {
namespace {

constexpr const char *kSolve = "sparse::solve", *kLogdet = "sparse::logdet";
constexpr DTypeSet kMachineNumbers{DType::f32, DType::f64, DType::c64, DType::c128};
// A batch keeps its factors up to this share of memory.
constexpr double kShareOfMemory = 1.0 / 8;
constexpr int64_t kMostMultiprecisionRows = 128, kMostExportedRows = 256;

// The bits of a solve's mode.
constexpr int64_t kOfAdjoint = 1, kGivesNan = 2;

class OfMatrix final : public AttrObject {
 public:
  explicit OfMatrix(const sparse::Matrix& a) : state(SparseAccess::state(a)) {}
  std::string describe() const override {
    return text(state->pattern->height(), " rows, ", state->pattern->nonzeros(), " entries");
  }
  bool equals(const AttrObject& other) const override {
    const auto* matrix = dynamic_cast<const OfMatrix*>(&other);
    return matrix != nullptr && *matrix->state->pattern == *state->pattern;
  }
  std::shared_ptr<SparseState> state;
};

SparseState& state_in(const Attrs& attrs) { return *attrs.object_as<OfMatrix>().state; }

Tensor matrix_of(In values, const Attrs& attrs) {
  return make_matrix(state_in(attrs).pattern, values).to_dense();
}

Tensor dense_cholesky(In a) {
  const Tensor scale = sqrt(abs(diagonal(a)));
  const Tensor is_skew =
      abs(a - adjoint(a)) > as_row(scale) * as_column(scale) * std::sqrt(epsilon(a.dtype()));
  return linalg::cholesky(
      checked(a, is_skew, Failure::Kind::numeric, "the matrix is not Hermitian"));
}

// The operands are values [..., entries], and others with the same leading axes.
class FactorisingOp : public Op {
 public:
  constexpr FactorisingOp(std::string_view op_name, Primitive op_family)
      : Op({.name = op_name,
            .family = op_family,
            .dtypes = kMachineNumbers,
            .checks_values = true}) {}

  TensorList evaluate(Inputs x, const Attrs& attrs) const override {
    if (!is_plain(x[0])) return just(of_dense(matrix_of(x[0], attrs), x.subspan(1), attrs));
    const Spec result = infer(x, attrs)[0];
    const int batch_rank = rank(x[0]) - 1;
    const int64_t count = element_count(Shape(dims(x[0]).begin(), dims(x[0]).end() - 1));
    if (count == 0) return just(allocate(result));
    TensorList flat;
    for (In operand : x)
      flat.push_back(reshape(operand, joined({count}, Shape(dims(operand).begin() + batch_rank,
                                                            dims(operand).end()))));
    Tensors results;
    for_each_matrix(attrs, flat[0], [&](int64_t i, const SparseFactors* factors) {
      TensorList others;
      for (int k = 1; k < length(flat); ++k) others.push_back(flat[k](i));
      results.push_back(factors != nullptr ? of_one(*factors, others, attrs).astype(result.dtype)
                                           : others[0] * NAN);
    });
    return just(reshape(count == 1 ? results[0] : stack(results), result.shape));
  }
  // Standalone code has no sparse factors, so it takes dense ones for a small matrix.
  OpTraits traits(const Attrs& attrs) const override {
    const bool is_dense = is_standalone() && state_in(attrs).pattern->height() <= kMostExportedRows;
    return {is_dense ? OpTraits::Kind::composite : OpTraits::Kind::opaque};
  }
  OpGrid grid(const OpSignature& /*op*/) const override {
    return OpGrid::library(is_standalone() ? "its matrix is too large for dense factors"
                                           : "it uses a sparse factorisation");
  }

 protected:
  ~FactorisingOp() = default;
  virtual Tensor of_one(const SparseFactors& factors, Inputs others, const Attrs& attrs) const = 0;
  /// The same in tensor ops, on a batch of dense matrices.
  virtual Tensor of_dense(In a, Inputs others, const Attrs& attrs) const = 0;

 private:
  // The factors are null where a singular matrix gives NaN.
  void for_each_matrix(const Attrs& attrs, In values,
                       FunctionRef<void(int64_t, const SparseFactors*)> visit) const {
    SparseState& state = state_in(attrs);
    static const double budget = kShareOfMemory * usable_memory();
    const bool needs_definite = family == Primitive::cholesky;
    const char* caller = needs_definite ? kLogdet : kSolve;
    std::vector<std::shared_ptr<const SparseFactors>> before, kept;
    {
      const std::scoped_lock lock(state.mutex);
      before = state.factors;
    }
    std::shared_ptr<const SparseFactors> factors;
    double bytes = 0;
    for (int64_t i = 0; i < values.shape(0); ++i) {
      const Tensor own = values(i);
      const auto serves = [&](const std::shared_ptr<const SparseFactors>& known) {
        return known && (known->is_definite() || !needs_definite) && known->are_of(own);
      };
      if (!serves(factors)) {
        factors = before.empty() ? nullptr : before[i % before.size()];
        if (!serves(factors)) {
          const Factorised made =
              (needs_definite ? factorise_definite : factorise)(caller, state.pattern, own);
          if (!made.factors && (attrs.mode & kGivesNan) == 0)
            fail<NumericError>(caller, ": ", made.fault,
                               values.shape(0) > 1 ? text(" (matrix ", i, " of the batch)") : "");
          factors = made.factors;
        }
        if (factors) bytes += factors->bytes();
      }
      if (i == 0 || bytes <= budget) kept.push_back(factors);
      visit(i, factors.get());
    }
    const std::scoped_lock lock(state.mutex);
    state.factors.swap(kept);
  }
};

// Operands: the values, and b [..., n, k]. mode: kOfAdjoint for aᴴ x = b, and kGivesNan.
class SparseSolve final : public FactorisingOp {
 public:
  using FactorisingOp::FactorisingOp;
  Specs infer(Inputs x, const Attrs& /*attrs*/) const override { return {spec(x[1])}; }
  TensorList jvp(const Site& site, Inputs dx) const override {
    const bool of_adjoint = (site.attrs.mode & kOfAdjoint) != 0;
    const Tensor by_matrix =
        dx[0].defined() ? -times_dense(*state_in(site.attrs).pattern,
                                       of_adjoint ? conj(dx[0]) : dx[0], site.y[0], of_adjoint)
                        : Tensor();
    return dispatch(*this, {site.x[0], plus(by_matrix, dx[1])}, site.attrs);
  }
  TensorList vjp(const Site& site, Inputs dy) const override {
    const Tensor gb = run(*this, {site.x[0], dy[0]},
                          {.mode = site.attrs.mode ^ kOfAdjoint, .object = site.attrs.object});
    if (!site.needs(0)) return {{}, gb};
    const Pattern& pattern = *state_in(site.attrs).pattern;
    return {(site.attrs.mode & kOfAdjoint) != 0 ? sampled_product(pattern, site.y[0], conj(-gb))
                                                : sampled_product(pattern, -gb, conj(site.y[0])),
            gb};
  }
  Saves saves(std::span<const Spec* const> active) const override {
    return {.operands = 0b01, .results = active[0] != nullptr};
  }
  TensorList batch(const Batch& batch) const override {
    if (batch.batched[0]) return Op::batch(batch);
    return just(solve_as_columns(batch.x[1], 1,
                                 [&](In b) { return run(*this, {batch.x[0], b}, batch.attrs); }));
  }

 private:
  Tensor of_one(const SparseFactors& factors, Inputs others, const Attrs& attrs) const override {
    return factors.solve(others[0], (attrs.mode & kOfAdjoint) != 0);
  }
  Tensor of_dense(In given, Inputs others, const Attrs& attrs) const override {
    const Tensor a = (attrs.mode & kOfAdjoint) != 0 ? adjoint(given) : given;
    if ((attrs.mode & kGivesNan) == 0) return linalg::solve(a, others[0]);
    const Tensor x = solve_factored(a, factor_lu(a), others[0]);
    return where(all(isfinite(x), -2, {.keepdims = true}), x, NAN);
  }
};
constinit const SparseSolve solve_op("sparse_solve", Primitive::lu);

// Operands: the values, then any number of directions. It is the gradient of logdet, or a
// derivative of that. Those are symmetric in their directions, so both rules are the op itself.
class SelectedInverse final : public FactorisingOp {
 public:
  using FactorisingOp::FactorisingOp;
  Specs infer(Inputs x, const Attrs& /*attrs*/) const override { return {spec(x[0])}; }
  TensorList jvp(const Site& site, Inputs dx) const override {
    Tensor total;
    for (int i = 0; i < length(dx); ++i)
      if (dx[i].defined()) accumulate(total, by_operand(site, i, dx[i]));
    return just(total);
  }
  TensorList vjp(const Site& site, Inputs dy) const override {
    TensorList dx;
    for (int i = 0; i < length(site.x); ++i)
      dx.push_back(site.needs(i) ? by_operand(site, i, dy[0]) : Tensor());
    return dx;
  }
  Saves saves(std::span<const Spec* const> /*active*/) const override {
    return {.operands = Saves::kAll};
  }

 private:
  Tensor of_one(const SparseFactors& factors, Inputs others,
                const Attrs& /*attrs*/) const override {
    return factors.selected_inverse(others);
  }
  // Entry s of z is the derivative of the inverse along the directions whose bits are set in s.
  Tensor of_dense(In a, Inputs others, const Attrs& attrs) const override {
    const Tensor half = divide_left(dense_cholesky(a), Triangle::lower, identity_like(a));
    Tensors z{matmul(adjoint(half), half)};
    for (std::size_t set = 1; set >> others.size() == 0; ++set) {
      Tensor total;
      for (std::size_t k = 0; k < others.size(); ++k) {
        if ((set >> k & 1U) != 0)
          accumulate(total, matmul(hermitian_part(matrix_of(others[k], attrs)), z[set ^ 1U << k]));
      }
      z.push_back(-matmul(z[0], total));
    }
    const Pattern& pattern = *state_in(attrs).pattern;
    return take(reshape(z.back(), joined(batch_of(a), {pattern.height() * pattern.width()})),
                pattern.rows_on(a.device()) * pattern.width() + pattern.columns_on(a.device()), -1);
  }
  // Moving the values adds a direction; the op is linear in each of the others.
  Tensor by_operand(const Site& site, int operand, In d) const {
    TensorList operands(site.x.begin(), site.x.end());
    (operand == 0 ? operands.emplace_back() : operands[operand]) = d;
    return run(*this, operands, site.attrs);
  }
};
constinit const SelectedInverse selected_inverse_op("selected_inverse", Primitive::cholesky);

class SparseLogdet final : public FactorisingOp {
 public:
  using FactorisingOp::FactorisingOp;
  Specs infer(Inputs x, const Attrs& /*attrs*/) const override {
    return {
        {Shape(dims(x[0]).begin(), dims(x[0]).end() - 1), real_dtype(x[0].dtype()), x[0].device()}};
  }
  TensorList jvp(const Site& site, Inputs dx) const override {
    return just(sum(real(conj(run(selected_inverse_op, site.x, site.attrs)) * dx[0]), -1));
  }
  TensorList vjp(const Site& site, Inputs dy) const override {
    return just(run(selected_inverse_op, site.x, site.attrs) * expand_dims(dy[0], -1));
  }
  Saves saves(std::span<const Spec* const> /*active*/) const override { return {.operands = 0b1}; }

 private:
  Tensor of_one(const SparseFactors& factors, Inputs /*others*/,
                const Attrs& /*attrs*/) const override {
    Tensor result = allocate_on_host({}, DType::f64);
    *data_of<double>(result) = factors.log_determinant();
    return result;
  }
  Tensor of_dense(In a, Inputs /*others*/, const Attrs& /*attrs*/) const override {
    return 2 * sum(log(real(diagonal(dense_cholesky(a)))), -1);
  }
};
constinit const SparseLogdet logdet_op("sparse_logdet", Primitive::cholesky);

Tensor values_to_factorise(const char* caller, const sparse::Matrix& a) {
  if (a.shape(0) != a.shape(1))
    fail<ShapeError>(caller, " needs a square matrix, but the shape is ", a.shape());
  if (a.device() != Device::cpu()) {
    fail<UnsupportedError>(caller, ": sparse factorisations run only on the CPU, not on ",
                           a.device(), "; move the operands with to(Device::cpu())");
  }
  return values_of_one(caller, a);
}

// Fifty digits are for checking derivatives, which takes small matrices.
Tensor dense_in_fifty_digits(const char* caller, const sparse::Matrix& a) {
  if (a.shape(0) > kMostMultiprecisionRows) {
    fail<DTypeError>(caller, ": mp and cmp are factorised densely, so only up to ",
                     kMostMultiprecisionRows, " rows, not ", a.shape(0));
  }
  return a.to_dense();
}

}  // namespace

constinit const OpList kSparseOps = {&solve_op, &logdet_op, &selected_inverse_op};

Tensor solve_or_nan(const sparse::Matrix& a, In b) {
  return squeeze(run(solve_op, {a.values(), expand_dims(b, 1)},
                     {.mode = kGivesNan, .object = make_ref<OfMatrix>(a)}),
                 1);
}

}  // namespace detail

namespace sparse {

using namespace detail;

Tensor solve(const Matrix& a, In b) {
  const Tensor values = values_to_factorise(kSolve, a);
  if (rank(b) == 0 || b.shape(rank(b) == 1 ? 0 : -2) != a.shape(0)) {
    fail<ShapeError>(kSolve, ": the matrix ", a.shape(), " and the right-hand side ", dims(b),
                     " do not fit; b is a vector only if its ndim is 1");
  }
  if (is_complex(b.dtype()) && !is_complex(a.dtype()))
    return make_complex(solve(a, real(b)), solve(a, imag(b)));
  const Borrowed given(values, b);
  const TensorList both = converted(kSolve, given, common_dtype(given));
  if (is_multiprecision(both[0].dtype())) return linalg::solve(dense_in_fifty_digits(kSolve, a), b);
  const auto of_columns = [&](In columns) {
    return run(solve_op, {both[0], columns}, {.object = make_ref<OfMatrix>(a)});
  };
  if (rank(b) == 1) return squeeze(of_columns(expand_dims(both[1], 1)), 1);
  return solve_as_columns(both[1], rank(b) - 2, of_columns);
}

Tensor logdet(const Matrix& positive_definite) {
  const Matrix& a = positive_definite;
  const Tensor values = values_to_factorise(kLogdet, a);
  if (is_multiprecision(a.dtype()))
    return 2 * sum(log(real(cotan::diagonal(linalg::cholesky(dense_in_fifty_digits(kLogdet, a))))));
  // A zero may be stored on one side only.
  if (const PatternPtr mirror = transposed(pattern_of(a)); mirror != pattern_of(a))
    return logdet(a + make_matrix(mirror, zeros_for(spec(values))));
  return run(logdet_op, {values}, {.object = make_ref<OfMatrix>(a)});
}

}  // namespace sparse
}  // namespace cotan
