#include "transforms/real/sweeps.hpp"

#include <memory>
#include <numbers>

namespace cotan::detail::scalar {
namespace {

// 1 if a is the larger, 0 if b is, and a half at a tie.
template <class T>
T share_of_larger(T a, T b) {
  return apply(Fn::held, 0.5 + 0.5 * apply(Fn::sign, a - b));
}

// By operand a of a function of one operand, with the result y. The forms neither overflow nor
// cancel where the derivative does not.
template <class T>
T slope(Fn fn, T a, T y) {
  using std::cos, std::cosh, std::exp, std::hypot, std::sin, std::sinh, std::sqrt;
  constexpr double kErf = 2 * std::numbers::inv_sqrtpi;
  switch (fn) {
    case Fn::abs: return apply(Fn::sign, a);
    case Fn::sign: return 0 / a;
    case Fn::sqrt: return 0.5 / y;
    case Fn::cbrt: return 1 / (3 * y * y);
    case Fn::exp: return y;
    case Fn::expm1: return exp(a);
    case Fn::log: return 1 / a;
    case Fn::log1p: return 1 / (1 + a);
    case Fn::log2: return std::numbers::log2e / a;
    case Fn::log10: return std::numbers::log10e / a;
    case Fn::sin: return cos(a);
    case Fn::cos: return -sin(a);
    case Fn::tan: return 1 + y * y;
    case Fn::asin: return 1 / sqrt((1 - a) * (1 + a));
    case Fn::acos: return -1 / sqrt((1 - a) * (1 + a));
    case Fn::atan: return 1 / (1 + a * a);
    case Fn::sinh: return cosh(a);
    case Fn::cosh: return sinh(a);
    case Fn::tanh: {
      const T sech = 1 / cosh(a);
      return sech * sech;
    }
    case Fn::asinh: return 1 / hypot(a, T(1));
    case Fn::acosh: return 1 / (sqrt(a - 1) * sqrt(a + 1));
    case Fn::atanh: return 1 / ((1 - a) * (1 + a));
    case Fn::erf: return kErf * exp(-a * a);
    case Fn::erfc: return -kErf * exp(-a * a);
    case Fn::lgamma: return apply(Fn::polygamma, T(0), a);
    case Fn::tgamma: return y * apply(Fn::polygamma, T(0), a);
    default: return 0;
  }
}

// By a, or else by b, of a function of two operands.
template <class T>
T slope(Fn fn, bool by_a, T a, T b, T y) {
  using std::hypot, std::log, std::pow, std::rint;
  switch (fn) {
    case Fn::pow: return by_a ? b * pow(a, b - 1) : y * log(a);
    case Fn::atan2: {
      const T radius = hypot(a, b);
      return (by_a ? b : -a) / radius / radius;
    }
    case Fn::hypot: return (by_a ? a : b) / y;
    case Fn::fmod: return by_a ? T(1) : rint((y - a) / b);
    case Fn::max:
    case Fn::fmax: return by_a ? share_of_larger(a, b) : share_of_larger(b, a);
    case Fn::min:
    case Fn::fmin: return by_a ? share_of_larger(b, a) : share_of_larger(a, b);
    case Fn::polygamma: return apply(Fn::polygamma, a + 1, b);
    case Fn::limited: return by_a ? 1 : 0;
    default: return 0;
  }
}

// The derivatives of all nodes. Those that nothing has reached are symbolic zeros, so that a NaN
// in code that does not matter, such as the search for a pivot, stays there.
template <class T>
class Derivatives {
 public:
  explicit Derivatives(std::size_t count) : values_(count), reached_(new bool[count]()) {}

  bool has(Index node) const { return reached_[node]; }
  T operator[](Index node) const { return values_[node]; }
  void add(Index node, T term) {
    if constexpr (std::is_same_v<T, double>) {
      values_[node] += term;
    } else {
      values_[node] = has(node) ? values_[node] + term : term;
    }
    reached_[node] = true;
  }

 private:
  std::vector<T> values_;
  std::unique_ptr<bool[]> reached_;
};

// Carries a derivative over each edge between a node and an operand: `from(operand)` gives the
// derivative that crosses, and `to(operand, term)` takes it, times the slope.
template <class T, class Value, class Crosses, class From, class To>
[[gnu::always_inline]] inline void over_edges(Index node, Operation at, const Value& value,
                                              const Crosses& crosses, const From& from,
                                              const To& to) {
  const Index a = at.a(), b = at.b();
  switch (const Fn fn = at.fn()) {
    case Fn::add:
      if (crosses(a)) to(a, from(a));
      if (crosses(b)) to(b, from(b));
      return;
    case Fn::subtract:
      if (crosses(a)) to(a, from(a));
      if (crosses(b)) to(b, -from(b));
      return;
    case Fn::multiply:
      if (crosses(a)) to(a, from(a) * value(b));
      if (crosses(b)) to(b, from(b) * value(a));
      return;
    case Fn::divide: {
      const T inverse = 1 / value(b);
      if (crosses(a)) to(a, from(a) * inverse);
      if (crosses(b)) to(b, -(from(b) * (value(node) * inverse)));
      return;
    }
    case Fn::negate:
      if (crosses(a)) to(a, -from(a));
      return;
    default:
      if (is_flat(fn)) return;
      if (!is_binary(fn)) {
        if (crosses(a)) to(a, from(a) * slope<T>(fn, value(a), value(node)));
        return;
      }
      if (crosses(a)) to(a, from(a) * slope<T>(fn, true, value(a), value(b), value(node)));
      if (crosses(b)) to(b, from(b) * slope<T>(fn, false, value(a), value(b), value(node)));
  }
}

// One step over the nodes of `before`. value(node) is a T, and so is each of `direction`.
template <class T, class Value>
void sweep(const Recorded& before, const Request& request, int which, const Value& value,
           const T* direction, T* result) {
  const Step step = Step::of(request.steps[which]);
  const auto for_each_active = [&](const auto& visit) {
    const Index* input = before.inputs.data();
    for (int i = 0; i < request.operands_before(which); input += request.lengths[i++]) {
      if (step.is_active(i)) std::for_each(input, input + request.lengths[i], visit);
    }
  };
  const Operation* nodes = before.nodes.data();
  const auto count = static_cast<Index>(before.nodes.size());
  Derivatives<T> d(count);
  const auto seed = [&](Index node) { d.add(node, *direction++); };
  const auto harvest = [&](Index node) { *result++ = d[node]; };
  if (step.is_reverse) {
    std::ranges::for_each(before.outputs, seed);
    for (Index node = count; node-- > 0;) {
      if (!d.has(node)) continue;
      if constexpr (std::is_same_v<T, double>) {
        // Most nodes are of these kinds, in an order that a processor's jumps would mispredict.
        if (const Operation at = nodes[node]; at.fn() >= Fn::add && at.fn() <= Fn::multiply) {
          const auto kind = static_cast<int>(at.fn()) - static_cast<int>(Fn::add);
          const double by_a[] = {1, 1, value(at.b())}, by_b[] = {1, -1, value(at.a())},
                       dy = d[node];
          d.add(at.a(), dy * by_a[kind]);
          d.add(at.b(), dy * by_b[kind]);
          continue;
        }
      }
      over_edges<T>(
          node, nodes[node], value, [&](Index x) { return nodes[x].fn() != Fn::constant; },
          [dy = d[node]](Index /*x*/) { return dy; }, [&](Index x, T term) { d.add(x, term); });
    }
    for_each_active(harvest);
  } else {
    for_each_active(seed);
    for (Index node = 0; node < count; ++node) {
      over_edges<T>(
          node, nodes[node], value, [&](Index x) { return d.has(x); },
          [&](Index x) { return d[x]; }, [&](Index /*x*/, T term) { d.add(node, term); });
    }
    std::ranges::for_each(before.outputs, harvest);
  }
}

}  // namespace

Recorded derived(const Recorded& function, const Request& request, int steps,
                 std::span<const double> operands) {
  Recorded last;
  for (int k = 0; k < steps; ++k) {
    const Recorded& before = k == 0 ? function : last;
    const Step step = Step::of(request.steps[k]);
    Recorded next{before.nodes, before.inputs, {}, before.path};
    {
      Recorder recorder(next);
      std::vector<Real> direction;
      const int64_t count = request.lengths[request.operands_before(k)] * step.new_operands();
      for (const double entry : operands.subspan(before.inputs.size(), count))
        direction.push_back(recorder.input(entry));
      const Dims so_far(request.steps.begin(), request.steps.begin() + k + 1);
      std::vector<Real> result(
          Request{so_far, request.lengths}.result_length(length(function.outputs)));
      sweep<Real>(
          before, request, k, [&](Index node) { return recorder.at(node); }, direction.data(),
          result.data());
      for (const Real y : result) recorder.output(y);
    }
    next.prune();
    last = std::move(next);
  }
  if (steps == 0) return function;
  return last;
}

void sweep_last(const Recorded& before, const Request& request, std::span<const double> operands,
                std::span<double> result) {
  sweep<double>(
      before, request, length(request.steps) - 1,
      [nodes = before.nodes.data()](Index node) { return nodes[node].value; },
      operands.data() + before.inputs.size(), result.data());
}

}  // namespace cotan::detail::scalar
