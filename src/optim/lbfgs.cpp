// L-BFGS: Nocedal and Wright, Numerical Optimization, algorithms 7.4 and 7.5.
#include <deque>

#include "core/fail.hpp"
#include "cotan/linalg.hpp"
#include "optim/line_search.hpp"
#include "optim/monitor.hpp"

namespace cotan::detail {
namespace {

using optim::Status;
using Outcome = LineSearchResult::Outcome;

/// The inverse Hessian, as far as the last few steps have shown it.
class Curvature {
 public:
  explicit Curvature(int memory) : memory_(memory) {}

  bool empty() const { return pairs_.empty(); }
  void forget() { pairs_.clear(); }

  void learn(const SearchPoint& from, const SearchPoint& to) {
    // Only the ratio of s to y matters, and a unit y keeps their products from overflowing.
    const Tensor change = to.gradient - from.gradient;
    const Tensor size = linalg::norm(change);
    const Tensor s = (to.x - from.x) / size;
    const Tensor y = change / size;
    const double sy = real_inner(s, y);
    if (!(sy > 0) || std::isinf(sy)) return;  // the model must stay positive definite
    if (pairs_.size() == memory_) pairs_.pop_front();
    pairs_.push_back({s, y, sy});
  }

  /// The step to the model's minimum, or a unit step downhill if there is no model.
  Tensor step(const Tensor& gradient) const {
    if (empty()) return -gradient / linalg::norm(gradient);
    Tensor q = -gradient;
    std::vector<double> alpha(pairs_.size());
    for (std::size_t i = pairs_.size(); i-- > 0;) {
      alpha[i] = real_inner(pairs_[i].s, q) / pairs_[i].sy;
      q -= alpha[i] * pairs_[i].y;
    }
    q *= pairs_.back().sy;
    for (std::size_t i = 0; i < pairs_.size(); ++i) {
      q += (alpha[i] - real_inner(pairs_[i].y, q) / pairs_[i].sy) * pairs_[i].s;
    }
    return q;
  }

 private:
  struct Pair {
    Tensor s, y;  ///< a step, and the change of the gradient over it
    double sy;
  };
  std::size_t memory_;
  std::deque<Pair> pairs_;
};

Status run_lbfgs(Objective& objective, Monitor& monitor, int memory) {
  Curvature curvature(memory);
  while (true) {
    if (const auto verdict = monitor.verdict()) return *verdict;
    const SearchPoint from = monitor.current();
    Tensor step = curvature.step(from.gradient);
    if (!(real_inner(step, from.gradient) < 0)) {
      curvature.forget();
      step = curvature.step(from.gradient);
    }

    const auto [outcome, to] = line_search(objective, from, step);
    const bool fell = from.value - to.value > objective.epsilon() * std::abs(from.value);
    if (outcome == Outcome::wolfe || fell) monitor.advance(to);
    if (outcome == Outcome::unbounded) return Status::unbounded;
    if (outcome == Outcome::wolfe || (outcome == Outcome::lower && fell)) {
      curvature.learn(from, to);
    } else if (curvature.empty()) {
      return outcome == Outcome::rounding_limit ? Status::rounding_limit : Status::no_progress;
    } else {
      curvature.forget();  // the fault may be the model's, so try straight downhill
    }
  }
}

void require_at_least(const char* option, double value, double least) {
  if (!(value >= least)) {
    fail<NumericError>("minimize: ", option, " must be at least ", least, ", but is ", value);
  }
}

}  // namespace

optim::Result<TensorList> minimize_leaves(FunctionRef<Tensor(const TensorList&)> f,
                                          const TensorList& start,
                                          const optim::MinimizeOptions& options) {
  require_at_least("max_iterations", options.max_iterations, 0);
  require_at_least("gradient_tolerance", options.gradient_tolerance, 0);
  require_at_least("value_tolerance", options.value_tolerance, 0);
  require_at_least("memory", options.memory, 1);
  Objective objective(f, start, options.compile);
  Monitor monitor(objective, options, objective.at_start());
  return monitor.finish(run_lbfgs(objective, monitor, options.memory));
}

}  // namespace cotan::detail
