// Forward mode: each tensor of the level carries its tangent.

#include "ad/forward.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ad/call.hpp"
#include "ad/finite_check.hpp"
#include "ad/level.hpp"
#include "ad/operands.hpp"
#include "ad/singular.hpp"
#include "ad/traced_value.hpp"
#include "cotan/elementwise.hpp"
#include "cotan/structure.hpp"

namespace cotan::detail {
namespace {

// What the level knows of a tangent, kept in its node's slot.
struct History {
  Lineage lineage;
  /// Its infinities are true slopes, such as that of sqrt at 0. They stand if they reach the
  /// result through constant slopes, and become NaN before any slope that could be zero.
  bool steep = false;
  std::uint8_t unused[2] = {};
};

History history_of(const Tensor& x) { return std::bit_cast<History>(node(x).slot); }

int64_t code_of(History history) { return code_of(history.lineage) | (history.steep ? 8 : 0); }
History history_from(int64_t code) { return {lineage_from(code), (code & 8) != 0}; }

class ForwardLevel final : public Level {
 public:
  explicit ForwardLevel(bool in_rule) : Level(Kind::derivative, "jvp"), in_rule_(in_rule) {}

  Tensor wrap(Tensor value, Tensor tangent, History history) {
    Tensor wrapper = make_wrapper(spec(value), this);
    Access::node(wrapper).inner = std::move(value);
    Access::node(wrapper).tangent = std::move(tangent);
    Access::node(wrapper).slot = std::bit_cast<int>(history);
    return wrapper;
  }

  TensorList process(const Op& op, Inputs x, const Attrs& attrs) override {
    if (const Callee* callee = callee_of(attrs)) [[unlikely]]
      return process_call(op, *callee, x, attrs);
    const Unwrapped values(*this, x);
    TensorList y = dispatch(op, values, attrs);
    if (!op.differentiable) return y;

    TensorList dx;
    SmallVector<const Spec*, 4> active;
    History history;
    for (const Tensor& operand : x) {
      dx.push_back(owns(operand) ? node(operand).tangent : Tensor());
      active.push_back(owns(operand) ? &spec(operand) : nullptr);
      if (!owns(operand)) continue;
      history.lineage |= history_of(operand).lineage;
      history.steep |= history_of(operand).steep;
    }
    Site site{attrs, values, y, active};
    const Singularities at =
        op.is_singular(active) ? op.singularities(values, y, attrs) : Singularities();
    const auto rule = [&] {
      if (!history.lineage.exposed && !at.any()) return op.jvp(site, dx);
      return exposed_rule(op, x, site, dx, at, history.steep);
    };
    TensorList dy =
        checking_finite ? checked_step(op, attrs, "forward rule", {values, y, dx}, rule) : rule();
    history.lineage =
        lineage_after(op, attrs, active, history.lineage, at.any() || holds_code(op, attrs));
    for (int i = 0; i < length(dy); ++i) {
      if (!dy[i].defined() || !is_inexact(spec(y[i]).dtype)) continue;
      if (dims(dy[i]) != dims(y[i])) dy[i] = broadcast_to(dy[i], dims(y[i]));
      y[i] = wrap(std::move(y[i]), std::move(dy[i]), history);
    }
    return y;
  }

 private:
  // One program gives the values and the tangents. See ad/call.hpp.
  [[gnu::noinline]] TensorList process_call(const Op& op, const Callee& callee, Inputs x,
                                            const Attrs& attrs) {
    Dims key{Callee::kForwardMode};
    TensorList parts = taken_apart(x, key);
    key.push_back(in_rule_ ? 1 : 0);
    const auto rule = [&](const TensorList& given, Dims& histories) {
      const LevelScope<ForwardLevel> inner(in_rule_);
      return inner->taken_apart(callee.inlined(inner->put_together(given, key.begin() + 1)),
                                histories);
    };
    Dims histories;
    TensorList y = callee.derived(key, std::move(parts), rule, histories);

    // linearize traces only the tangents. A loop that computes both must not take the values along.
    const Unwrapped values(*this, x);
    const auto is_taken_along = [&](std::size_t k) {
      const Level* level = level_of(y[k]);
      return level != nullptr && level->kind == Kind::trace &&
             std::ranges::none_of(Inputs(values),
                                  [&](const Tensor& value) { return level->owns(value); });
    };
    TensorList apart;
    for (std::size_t k = 0; k < y.size(); k += 2) {
      if (!is_taken_along(k)) continue;
      if (apart.empty()) apart = dispatch(op, values, attrs);
      y[k] = apart[k / 2];
    }
    return put_together(y, histories.begin());
  }

  // Each tensor's value and then its tangent. It appends the codes of their histories.
  TensorList taken_apart(Inputs tensors, Dims& histories) const {
    TensorList parts;
    for (const Tensor& x : tensors) {
      parts.push_back(owns(x) ? node(x).inner : x);
      parts.push_back(owns(x) ? node(x).tangent : Tensor());
      histories.push_back(owns(x) ? code_of(history_of(x)) : kInactive);
    }
    return parts;
  }

  TensorList put_together(Inputs parts, const int64_t* history) {
    TensorList tensors;
    for (std::size_t i = 0; i < parts.size(); i += 2, ++history) {
      tensors.push_back(
          *history == kInactive ? parts[i] : wrap(parts[i], parts[i + 1], history_from(*history)));
    }
    return tensors;
  }

  // The rule of an op that is at a singular point, or downstream of one. See ad/singular.hpp.
  TensorList exposed_rule(const Op& op, Inputs x, Site site, TensorList dx, const Singularities& at,
                          bool& steep) const {
    // A rule settles its results anyway, and a buffer that is steep would take a pass in each step.
    const bool settles = steep && (!op.has_constant_slopes(site.attrs, site.active) ||
                                   (in_rule_ && op.family == Primitive::scatter));
    for (int i = 0; i < length(x); ++i) {
      if (!owns(x[i])) continue;
      if (i < 32 && !history_of(x[i]).lineage.rough) site.smooth |= 1U << i;
      if (settles && history_of(x[i]).steep) dx[i] = infinite_as_nan(dx[i]);
    }
    steep = steep && !settles;
    TensorList dy = op.jvp(site, dx);
    // A function on Reals has settled its own marks, so the infinities that it gives are slopes.
    steep = steep || is_scalar_code(op, site.attrs);
    if (!at.edge.defined() && !at.pole.defined()) return dy;

    const Tensor& moved = dx[op.singular_operand];
    if (at.edge.defined()) dy[0] = with_undefined_slope(dy[0], moved, at.edge, true);
    steep = at.edge.defined();
    if (!at.pole.defined()) return dy;
    if (history_of(x[op.singular_operand]).lineage.curved) {
      // A tangent of zero may have underflowed. Its mark is the infinite value itself, so that two
      // marks add up to NaN only where their values do.
      dy[0] = where(at.pole, where(moved == 0.0, stop_gradient(site.y[0]), NAN), dy[0]);
    } else if (x.size() > 1 && may_hold(abs(site.x[0]) == INFINITY)) {
      // Not every infinity is the pole's: -inf / t is the usual way to scale masked logits.
      dy[0] = where(at.pole & (moved != 0.0), NAN, dy[0]);
    } else {
      steep = true;
    }
    return dy;
  }

  bool in_rule_;
};

Jvp<TensorList> run_forward(FlatFunction f, const TensorList& x, const TensorList& tangents,
                            bool in_rule) {
  TensorList inputs = x, directions = tangents;
  for (int i = 0; i < length(x); ++i) {
    if (!tangents[i].defined()) continue;
    inputs[i] = differentiable_input("jvp", x[i]);
    directions[i] = direction_for("jvp", "tangent", tangents[i], spec(inputs[i]));
  }
  const LevelScope<ForwardLevel> level(in_rule);
  for (int i = 0; i < length(x); ++i) {
    if (directions[i].defined())
      inputs[i] =
          level->wrap(inputs[i], directions[i], {.lineage = {.curved = in_rule, .rough = in_rule}});
  }
  Jvp<TensorList> both;
  for (const Tensor& returned : f(inputs)) {
    const Tensor& y = result_for(*level, returned);
    Tensor tangent;
    if (level->owns(y)) {
      // After a rule, the calling level knows nothing of steepness, but it takes care of marks.
      const History history = history_of(y);
      const bool settles = history.lineage.exposed && history.steep == in_rule;
      tangent = settles ? infinite_as_nan(node(y).tangent) : node(y).tangent;
    }
    both.value.push_back(level->owns(y) ? node(y).inner : y);
    both.tangent.push_back(finished_derivative(std::move(tangent), spec(y)));
  }
  return both;
}

}  // namespace

Jvp<TensorList> push_forward(FlatFunction f, const TensorList& x, const TensorList& tangents) {
  return run_forward(f, x, tangents, false);
}

Jvp<TensorList> push_forward_in_rule(FlatFunction f, const TensorList& x,
                                     const TensorList& tangents) {
  return run_forward(f, x, tangents, true);
}

}  // namespace cotan::detail
