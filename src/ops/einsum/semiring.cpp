// Matrix products over max-plus, min-plus, max-times and log-sum-exp, and their derivatives.
//
// Think of the terms as a box over (m, k, n), whose three faces hold a[m, k], b[k, n] and the
// result y[m, n]. Each term has a weight: exp(a + b - y) in log-sum-exp, and in the others 1 if it
// attains y and 0 if not. Every derivative is a weighted sum: multiply the box by tensors on two
// faces, and sum it onto the third. The derivatives of such a sum are again such sums, so one op
// serves every order, and the box is never stored.

#include <limits>

#include "ir/standalone.hpp"
#include "ops/einsum/algebra.hpp"
#include "ops/products.hpp"
#include "ops/registry.hpp"

namespace cotan::detail {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr int kResultFace = 2;
/// One tensor for each face, in its shape.
using Faces = std::array<Tensor, 3>;

Semiring semiring_of(const Attrs& attrs) { return static_cast<Semiring>(attrs.mode); }
bool is_smooth(const Attrs& attrs) { return semiring_of(attrs) == Semiring::log_sum_exp; }
std::array<int, 2> other_faces(int face) { return {face == 0 ? 1 : 0, face == 2 ? 1 : 2}; }
Tensor ones_for(In like) { return broadcast_to(scalar_like(1, spec(like)), dims(like)); }

/// The box, as a reduction onto one face. `faces` gives that of each operand.
OpGrid box_grid(const OpSignature& op, std::initializer_list<int> faces, int onto, ReduceFn fn) {
  // From this extent on, the library takes one exp for each entry rather than for each term.
  constexpr int64_t kLeastFactored = 12;
  const int rank = length(op.shape(0)), rows = rank - 2, columns = rank - 1;
  const int64_t m = op.shape(0)[rows], k = op.shape(0)[columns], n = op.shape(1)[columns];
  const auto axis = [&](int64_t extent, const std::array<int, 3>& by_face) {
    GridAxis along{extent, {}, {by_face[onto]}};
    for (const int face : faces) along.operands.push_back(by_face[face]);
    return along;
  };
  std::vector<GridAxis> axes;
  for (int batch = 0; batch < rows; ++batch)
    axes.push_back(axis(op.shape(0)[batch], {batch, batch, batch}));
  constexpr int kAbsent = GridAxis::kAbsent;
  axes.push_back(axis(m, {rows, kAbsent, rows}));
  axes.push_back(axis(k, {columns, rows, kAbsent}));
  axes.push_back(axis(n, {kAbsent, columns, columns}));
  // The result's axes come first, in their order.
  const auto summed =
      std::ranges::find_if(axes, [](const GridAxis& own) { return own.results[0] < 0; });
  std::rotate(summed, summed + 1, axes.end());
  if (is_large_product(m, n, k) ||
      (is_smooth(op.attrs) && !is_standalone() && std::min({m, n, k}) >= kLeastFactored))
    return OpGrid::library("it is a large product");
  return {.form = OpGrid::Form::reduction,
          .axes = std::move(axes),
          .work = is_smooth(op.attrs) ? 30 : static_cast<double>(faces.size()),
          .combine = fn};
}

ir::Value term_of(Emitter& e) {
  const ir::Value a = e.read(0), b = e.read(1);
  return semiring_of(e.attrs) == Semiring::max_times ? a * b : a + b;
}

/// The sum onto `face`, where `point` gives the weights. That face's own factor is ignored.
Tensor weighted_sum(int64_t semiring, const Faces& point, const Faces& factors, int face);

// Operands: a, b, y, and the factors on the other two faces. mode: the semiring. axes: the face.
class WeightedSum final : public KernelOp {
 public:
  using KernelOp::KernelOp;
  Specs infer(Inputs x, const Attrs& attrs) const override { return {spec(x[face_of(attrs)])}; }
  void lower(const Backend& device, Inputs x, Inputs y, const Attrs& attrs) const override {
    device.semiring_weighted_sum(semiring_of(attrs), face_of(attrs), x, y[0]);
  }
  TensorList jvp(const Site& site, Inputs dx) const override {
    const int face = face_of(site.attrs);
    Tensor tangent = through_weights(site, face, dx[face], site.y[0]);
    for (int slot = 0; slot < 2; ++slot) {
      const int moved = other_faces(face)[slot];
      Faces factors = factors_of(site);
      factors[moved] = plus(dx[3 + slot], through_weights(site, moved, dx[moved], factors[moved]));
      if (!factors[moved].defined()) continue;
      accumulate(tangent, weighted_sum(site.attrs.mode, point_of(site), factors, face));
    }
    return just(std::move(tangent));
  }
  TensorList vjp(const Site& site, Inputs dy) const override {
    const int face = face_of(site.attrs);
    Faces factors = factors_of(site);
    factors[face] = dy[0];
    TensorList dx(5, Tensor());
    if (site.needs(face)) dx[face] = through_weights(site, face, dy[0], site.y[0]);
    for (int slot = 0; slot < 2; ++slot) {
      const int onto = other_faces(face)[slot];
      if (!site.needs(3 + slot) && !site.needs(onto)) continue;
      const Tensor total = weighted_sum(site.attrs.mode, point_of(site), factors, onto);
      if (site.needs(3 + slot)) dx[3 + slot] = total;
      if (site.needs(onto)) dx[onto] = through_weights(site, onto, total, factors[onto]);
    }
    return dx;
  }
  OpGrid grid(const OpSignature& op) const override {
    const auto [first, second] = other_faces(face_of(op.attrs));
    return box_grid(op, {0, 1, kResultFace, first, second}, face_of(op.attrs), ReduceFn::sum);
  }
  void emit(Emitter& e) const override {
    const ir::Value term = term_of(e), y = e.read(2), first = e.read(3), factor = first * e.read(4);
    e.yield(is_smooth(e.attrs) ? apply(MapFn::strong_multiply, apply(MapFn::exp, term - y), factor)
                               : select(term == y, factor, factor.like(0)));
  }

 private:
  static int face_of(const Attrs& attrs) { return static_cast<int>(attrs.axes[0]); }
  static Faces point_of(const Site& site) { return {site.x[0], site.x[1], site.x[2]}; }
  static Faces factors_of(const Site& site) {
    Faces factors;
    for (int slot = 0; slot < 2; ++slot) {
      factors[other_faces(face_of(site.attrs))[slot]] = site.x[3 + slot];
    }
    return factors;
  }
  /// A weight's derivative by a or b is the weight, and by y its negative. Ties' weights have none.
  static Tensor through_weights(const Site& site, int face, In change, In factor) {
    if (!change.defined() || !is_smooth(site.attrs)) return {};
    return face == kResultFace ? -strong_multiply(change, factor) : strong_multiply(change, factor);
  }
};
constinit const WeightedSum weighted_sum_op({.name = "semiring_weighted_sum",
                                             .family = Primitive::semiring,
                                             .dtypes = kReals});

Tensor weighted_sum(int64_t semiring, const Faces& point, const Faces& factors, int face) {
  const auto [first, second] = other_faces(face);
  return run(weighted_sum_op,
             Borrowed(point[0], point[1], point[2], factors[first], factors[second]),
             {.mode = semiring, .axes = {face}});
}

// Its operands have the same batch shape, and k > 0. mode: the semiring.
class SemiringMatmul final : public Op {
 public:
  using Op::Op;
  std::string label(const Attrs& attrs) const override {
    return text(name_of(semiring_of(attrs)), " product");
  }
  Specs infer(Inputs x, const Attrs& /*attrs*/) const override {
    Spec result = spec(x[0]);
    result.shape.back() = dims(x[1]).back();
    return {result};
  }
  TensorList evaluate(Inputs x, const Attrs& attrs) const override {
    if (!is_smooth(attrs)) {
      Tensor y = allocate(infer(x, attrs)[0]);
      backend_of(*this, spec(y)).semiring_gemm(semiring_of(attrs), x[0], x[1], y);
      return just(std::move(y));
    }
    // Each entry is shifted by its own largest term, so that none underflows.
    const Tensor best = run(*this, x, {.mode = static_cast<int64_t>(Semiring::max_plus)});
    const Tensor shift = where(isfinite(best), best, 0);
    const Faces ones{ones_for(x[0]), ones_for(x[1])};
    return just(shift + log(weighted_sum(attrs.mode, {x[0], x[1], shift}, ones, kResultFace)));
  }
  OpTraits traits(const Attrs& attrs) const override {
    return {is_smooth(attrs) ? OpTraits::Kind::composite : OpTraits::Kind::opaque};
  }
  OpGrid grid(const OpSignature& op) const override {
    if (is_smooth(op.attrs)) return {};
    return box_grid(op, {0, 1}, kResultFace,
                    semiring_of(op.attrs) == Semiring::min_plus ? ReduceFn::min : ReduceFn::max);
  }
  void emit(Emitter& e) const override { e.yield(term_of(e)); }
  TensorList jvp(const Site& site, Inputs dx) const override {
    const Faces point = point_of(site);
    Tensor tangent;
    for (int i = 0; i < 2; ++i) {
      if (!dx[i].defined()) continue;
      Faces factors = partials(site);
      factors[i] = dx[i];
      accumulate(tangent, weighted_sum(site.attrs.mode, point, factors, kResultFace));
    }
    return just(shared_among_ties(site, point, tangent));
  }
  TensorList vjp(const Site& site, Inputs dy) const override {
    const Faces point = point_of(site);
    Faces factors = partials(site);
    factors[kResultFace] = shared_among_ties(site, point, dy[0]);
    const auto cotangent = [&](int i) {
      return site.needs(i) ? weighted_sum(site.attrs.mode, point, factors, i) : Tensor();
    };
    return {cotangent(0), cotangent(1)};
  }

 private:
  static Faces point_of(const Site& site) {
    In a = site.x[0], &b = site.x[1], &y = site.y[0];
    // Where every term is -inf, any finite y gives them all the weight 0.
    if (is_smooth(site.attrs)) return {a, b, where(y == -kInfinity, 0, y)};
    return {stop_gradient(a), stop_gradient(b), stop_gradient(y)};
  }
  /// A term's derivative by one operand is the entry on the other's face.
  static Faces partials(const Site& site) {
    if (semiring_of(site.attrs) == Semiring::max_times) return {site.x[0], site.x[1]};
    return {ones_for(site.x[0]), ones_for(site.x[1])};
  }
  static Tensor shared_among_ties(const Site& site, const Faces& point, In change) {
    if (is_smooth(site.attrs)) return change;
    const Faces ones{ones_for(point[0]), ones_for(point[1])};
    return change / weighted_sum(site.attrs.mode, point, ones, kResultFace);
  }
};
constinit const SemiringMatmul semiring_matmul_op({.name = "semiring_matmul",
                                                   .family = Primitive::semiring,
                                                   .dtypes = kReals});

}  // namespace

constinit const OpList kSemiringOps = {&semiring_matmul_op, &weighted_sum_op};

std::string_view name_of(Semiring semiring) {
  constexpr std::string_view kNames[] = {"standard", "max_plus", "min_plus", "max_times",
                                         "log_sum_exp"};
  return kNames[static_cast<int>(semiring)];
}

Tensor KernelAlgebra::sum(In x, const Dims& axes) const {
  if (semiring_ == Semiring::log_sum_exp) return logsumexp(x, as_axes(axes));
  return semiring_ == Semiring::min_plus ? min(x, as_axes(axes)) : max(x, as_axes(axes));
}

Tensor KernelAlgebra::zero(const Spec& like) const {
  if (semiring_ == Semiring::max_times) return scalar_like(0, like);
  return scalar_like(semiring_ == Semiring::min_plus ? kInfinity : -kInfinity, like);
}

Tensor KernelAlgebra::multiply(In a, In b) const {
  return semiring_ == Semiring::max_times ? a * b : a + b;
}

Tensor KernelAlgebra::matrix_product(In a, In b) const {
  return run(semiring_matmul_op, Borrowed(a, b), {.mode = static_cast<int64_t>(semiring_)});
}

}  // namespace cotan::detail
