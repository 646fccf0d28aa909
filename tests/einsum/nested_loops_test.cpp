// Random expressions against plain nested loops: values and gradients, in every semiring.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "einsum/support.hpp"

namespace cotan::testing {
namespace {

struct Expression {
  EinsumLabels labels;
  std::vector<std::int64_t> extents;
  Tensors operands;
};

struct Limits {
  int labels, operands, rank;
  std::vector<int> extents;  ///< to draw from
  bool irregular;            ///< with diagonals and broadcasts
  double most_terms;
};

class Generator {
 public:
  explicit Generator(int seed) : random_(seed) {}

  Expression expression(const Limits& limits) {
    Expression e;
    double terms = 1;
    for (int count = 1 + below(limits.labels); count > 0; --count) {
      const int extent = limits.extents[below(limits.extents.size())];
      if (terms * extent > limits.most_terms) continue;
      terms *= std::max(extent, 1);
      e.extents.push_back(extent);
    }
    std::vector<std::int64_t> bound(e.extents.size(), -1);
    for (int count = 1 + below(limits.operands); count > 0; --count) {
      std::vector<int> term = shuffled(e.extents.size());
      term.resize(std::min<std::size_t>(term.size(), below(limits.rank + 1)));
      if (limits.irregular) repeat_some(term);
      const int broadcast = limits.irregular && below(4) == 0 ? below(e.extents.size()) : -1;
      Shape shape;
      for (const int label : term) {
        shape.push_back(label == broadcast ? 1 : e.extents[label]);
        if (bound[label] < 0 || shape.back() != 1) bound[label] = shape.back();
      }
      e.labels.inputs.push_back(term);
      e.operands.push_back(strided(shape));
    }
    for (const int label : shuffled(e.extents.size())) {
      if (bound[label] >= 0 && below(2) == 0) e.labels.output.push_back(label);
      e.extents[label] = bound[label] < 0 ? 1 : bound[label];
    }
    if (limits.irregular) repeat_some(e.labels.output);
    return e;
  }

  ContractionOrder order(std::size_t operands) {
    ContractionOrder steps;
    for (; operands > 1; --operands) {
      const std::vector<int> positions = shuffled(operands);
      steps.push_back({positions[0], positions[1]});
    }
    return steps;
  }

 private:
  int below(std::size_t count) { return static_cast<int>(random_() % count); }
  std::vector<int> shuffled(std::size_t count) {
    std::vector<int> list(count);
    std::iota(list.begin(), list.end(), 0);
    std::shuffle(list.begin(), list.end(), random_);
    return list;
  }
  void repeat_some(std::vector<int>& term) {
    for (int i = 0; i < 2 && !term.empty() && below(4) == 0; ++i) {
      const int label = term[below(term.size())];
      term.insert(term.begin() + below(term.size() + 1), label);
    }
  }
  /// Dense, or else a permuted view that may also be flipped or have gaps.
  Tensor strided(const Shape& shape) {
    Tensor x = noise(random_(), shape);
    if (shape.empty() || below(2) == 0) return x;
    const std::vector<int> order = shuffled(shape.size());
    std::vector<int> back(order.size());
    for (std::size_t i = 0; i < order.size(); ++i) back[order[i]] = static_cast<int>(i);
    x = contiguous(transpose(x, order));
    if (below(4) == 0) x = flip(x, below(shape.size()));
    if (below(4) == 0) x = stack({x, x}, -1)(ellipsis, 0);
    return transpose(x, back);
  }

  std::mt19937 random_;
};

/// The result, and the gradient of its finite entries' sum under the weights.
class NestedLoops {
 public:
  NestedLoops(const Expression& e, Semiring semiring) : e_(e), semiring_(semiring) {
    for (const Tensor& x : e.operands) {
      values_.push_back(x.to_vector());
      shapes_.push_back(x.shape());
    }
    for (const int label : e.labels.output) shape.push_back(e.extents[label]);
    const double zero = multiplies() ? 0 : semiring == Semiring::min_plus ? kInfinity : -kInfinity;
    result_.assign(ones(shape).size(), zero);
    for_each_term([&](double term, std::size_t at, const auto&) {
      double& sum = result_[at];
      switch (semiring) {
        case Semiring::standard: sum += term; break;
        case Semiring::min_plus: sum = std::min(sum, term); break;
        case Semiring::log_sum_exp: sum = std::log(std::exp(sum) + std::exp(term)); break;
        default: sum = std::max(sum, term);
      }
    });
  }

  Tensor result() const { return from_vector(result_, shape); }

  Tensors gradient(const std::vector<double>& weights) const {
    std::vector<std::vector<double>> sums;
    for (const auto& values : values_) sums.emplace_back(values.size());
    for_each_term([&](double term, std::size_t at, const std::vector<std::size_t>& entries) {
      const double share = semiring_ == Semiring::standard      ? 1
                           : semiring_ == Semiring::log_sum_exp ? std::exp(term - result_[at])
                                                                : term == result_[at];
      for (std::size_t i = 0; i < entries.size(); ++i) {
        sums[i][entries[i]] +=
            weights[at] * share * (multiplies() ? term / values_[i][entries[i]] : 1);
      }
    });
    Tensors gradients;
    for (std::size_t i = 0; i < sums.size(); ++i)
      gradients.push_back(from_vector(sums[i], shapes_[i]));
    return gradients;
  }

  Shape shape;

 private:
  bool multiplies() const {
    return semiring_ == Semiring::standard || semiring_ == Semiring::max_times;
  }

  template <class Visit>
  void for_each_term(const Visit& visit) const {
    if (std::ranges::count(e_.extents, 0) > 0) return;
    std::vector<std::int64_t> index(e_.extents.size());
    std::vector<std::size_t> entries(values_.size());
    const auto offset = [&](const std::vector<int>& labels, const Shape& extents) {
      std::size_t at = 0;
      for (std::size_t i = 0; i < labels.size(); ++i)
        at = at * extents[i] + index[labels[i]] % extents[i];
      return at;
    };
    for (std::size_t carry = 0; carry < index.size();) {
      double term = multiplies() ? 1 : 0;
      for (std::size_t i = 0; i < values_.size(); ++i) {
        const double value = values_[i][entries[i] = offset(e_.labels.inputs[i], shapes_[i])];
        term = multiplies() ? term * value : term + value;
      }
      visit(term, offset(e_.labels.output, shape), entries);
      for (carry = 0; carry < index.size() && ++index[carry] == e_.extents[carry]; ++carry) {
        index[carry] = 0;
      }
    }
  }

  const Expression& e_;
  Semiring semiring_;
  std::vector<std::vector<double>> values_;
  std::vector<Shape> shapes_;
  std::vector<double> result_;
};

std::string text_of(const EinsumLabels& labels) {
  std::string text;
  for (const std::vector<int>& term : labels.inputs) {
    for (const int label : term) text += static_cast<char>('a' + label);
    text += &term == &labels.inputs.back() ? "->" : ",";
  }
  for (const int label : labels.output) text += static_cast<char>('a' + label);
  return text;
}

CustomSemiring custom(Semiring semiring) {
  switch (semiring) {
    case Semiring::standard: return {std::plus(), std::multiplies(), 0};
    case Semiring::max_plus: return {maximum, std::plus(), -kInfinity};
    case Semiring::min_plus: return {minimum, std::plus(), kInfinity};
    case Semiring::max_times: return {maximum, std::multiplies(), 0};
    default: return {logaddexp, std::plus(), -kInfinity};
  }
}

void check(int seed, const Limits& limits, Semiring semiring) {
  Generator generator(seed);
  const Expression e = generator.expression(limits);
  std::vector<Shape> shapes;
  for (const Tensor& x : e.operands) shapes.push_back(x.shape());
  const EinsumPlan plan = einsum_plan(e.labels, shapes, {.order = generator.order(shapes.size())});
  SCOPED_TRACE(::testing::Message()
               << "seed " << seed << ", semiring " << static_cast<int>(semiring) << ", " << plan);

  const NestedLoops loops(e, semiring);
  const Tensor want = loops.result(), weights = noise(seed, loops.shape);
  const Tensors want_gradient = loops.gradient(weights.to_vector());
  const std::function<Tensor(const Tensors&)> ways[] = {
      [&](const Tensors& x) { return einsum(text_of(e.labels), x, {.semiring = semiring}); },
      [&](const Tensors& x) { return einsum(plan, x, {.semiring = semiring}); },
      [&](const Tensors& x) { return einsum(e.labels, x, custom(semiring)); }};
  for (const auto& way : ways) {
    const auto [value, pullback] = vjp(way, e.operands);
    ASSERT_TRUE(close(value, want, 1e-11));
    const Tensors gradient = pullback(weights);
    for (std::size_t i = 0; i < gradient.size(); ++i) {
      ASSERT_TRUE(close(gradient[i], want_gradient[i], 1e-10)) << "operand " << i;
    }
  }
}

void check_many(int count, const Limits& limits, std::span<const Semiring> semirings = kSemirings) {
  for (int seed = 0; seed < count && !::testing::Test::HasFailure(); ++seed) {
    for (const Semiring semiring : semirings) check(seed, limits, semiring);
  }
}

TEST(NestedLoops, DiagonalsBroadcastsAndEmptyExtents) {
  check_many(400, {6, 5, 4, {0, 1, 2, 2, 2, 3, 3, 3, 4, 5}, true, 500});
}
TEST(NestedLoops, ManyOperands) { check_many(25, {10, 24, 3, {2, 3}, true, 600}); }
TEST(NestedLoops, LongAxes) { check_many(40, {4, 3, 3, {2, 9, 17, 35, 70, 300}, false, 12000}); }
// Large enough that layouts are chosen by cost.
TEST(NestedLoops, ManyAxes) {
  check_many(120, {24, 4, 14, {2, 2, 3, 4, 8}, false, 20000}, {kSemirings, 1});
}

}  // namespace
}  // namespace cotan::testing
