// Probability distributions, with their densities, tails and random draws.
//
// A distribution is a struct of its parameters. It is also a tree, so it can be an argument of any
// transform. All have the member functions that are described under Normal, except that the
// distributions of vectors and matrices have no log_cdf or log_survival.
//
//   const stats::Normal noise{.mean = 1.0, .scale = 2.0};
//   const Tensor log_p = noise.log_density(tensor({1, 3}));  // [-1.61 -2.11]
//   const Tensor draws = noise.sample(random::key(0), {100});
//
// Parameters are tensors, so one struct can hold many distributions. They broadcast with each other
// and with x, or raise ShapeError. They may be f32, f64 or mp, and integers take the precision of
// the other operands. A parameter must be finite unless its comment says otherwise. One that is NaN
// or outside its range raises a NumericError that names it, in compiled code too.
//
// docs/statistics.md covers accuracy and the edges of each distribution.
#pragma once

#include "cotan/stats_maps.hpp"
#include "cotan/tree.hpp"

#pragma GCC visibility push(default)

namespace cotan::stats {

// ---- On the real line

/// The normal distribution. The comments on its functions apply to every distribution.
struct Normal {
  Tensor mean;
  Tensor scale;  ///< the standard deviation; positive

  /// Returns the logarithm of the density at x, or for a discrete distribution that of the
  /// probability. There is one result for each number, vector or matrix in x, and nothing is
  /// summed. Where the distribution has no mass, the result is -inf and its derivatives are 0.
  Tensor log_density(const Tensor& x) const;
  /// Returns the logarithm of the probability that a draw is at most x. It stays accurate far out
  /// in both tails.
  Tensor log_cdf(const Tensor& x) const;
  /// Returns the logarithm of the probability that a draw is above x. It stays accurate far out in
  /// both tails.
  Tensor log_survival(const Tensor& x) const;

  /// Returns independent random draws, which depend only on the key (see random.hpp).
  ///
  /// The result has `shape` broadcast with the shapes of the parameters, so the default gives one
  /// draw for each set of parameters. A draw that is a vector or a matrix adds its own axes after
  /// those. Continuous draws can be differentiated by the parameters. Discrete draws are i64.
  Tensor sample(const Tensor& key, const Shape& shape = {}) const;
};
COTAN_TREE(Normal, mean, scale)

/// Student's t distribution, stretched by `scale` and moved to `location`.
struct StudentT {
  Tensor degrees_of_freedom;  ///< positive
  Tensor location;
  Tensor scale;  ///< positive

  Tensor log_density(const Tensor& x) const;                        ///< See Normal::log_density.
  Tensor log_cdf(const Tensor& x) const;                            ///< See Normal::log_cdf.
  Tensor log_survival(const Tensor& x) const;                       ///< See Normal::log_survival.
  Tensor sample(const Tensor& key, const Shape& shape = {}) const;  ///< See Normal::sample.
};
COTAN_TREE(StudentT, degrees_of_freedom, location, scale)

/// The Cauchy distribution. Its density is proportional to 1 / (1 + z²), where
/// z = (x - location) / scale.
struct Cauchy {
  Tensor location;
  Tensor scale;  ///< positive

  Tensor log_density(const Tensor& x) const;                        ///< See Normal::log_density.
  Tensor log_cdf(const Tensor& x) const;                            ///< See Normal::log_cdf.
  Tensor log_survival(const Tensor& x) const;                       ///< See Normal::log_survival.
  Tensor sample(const Tensor& key, const Shape& shape = {}) const;  ///< See Normal::sample.
};
COTAN_TREE(Cauchy, location, scale)

/// The Laplace distribution. Its density is proportional to exp(-|x - location| / scale).
struct Laplace {
  Tensor location;
  Tensor scale;  ///< positive

  Tensor log_density(const Tensor& x) const;                        ///< See Normal::log_density.
  Tensor log_cdf(const Tensor& x) const;                            ///< See Normal::log_cdf.
  Tensor log_survival(const Tensor& x) const;                       ///< See Normal::log_survival.
  Tensor sample(const Tensor& key, const Shape& shape = {}) const;  ///< See Normal::sample.
};
COTAN_TREE(Laplace, location, scale)

/// The logistic distribution. Its cumulative distribution function is
/// sigmoid((x - location) / scale).
struct Logistic {
  Tensor location;
  Tensor scale;  ///< positive

  Tensor log_density(const Tensor& x) const;                        ///< See Normal::log_density.
  Tensor log_cdf(const Tensor& x) const;                            ///< See Normal::log_cdf.
  Tensor log_survival(const Tensor& x) const;                       ///< See Normal::log_survival.
  Tensor sample(const Tensor& key, const Shape& shape = {}) const;  ///< See Normal::sample.
};
COTAN_TREE(Logistic, location, scale)

// ---- On the positive numbers

/// The log-normal distribution, of a positive x whose logarithm is normal.
struct LogNormal {
  Tensor location;  ///< the mean of log x
  Tensor scale;     ///< the standard deviation of log x; positive

  Tensor log_density(const Tensor& x) const;                        ///< See Normal::log_density.
  Tensor log_cdf(const Tensor& x) const;                            ///< See Normal::log_cdf.
  Tensor log_survival(const Tensor& x) const;                       ///< See Normal::log_survival.
  Tensor sample(const Tensor& key, const Shape& shape = {}) const;  ///< See Normal::sample.
};
COTAN_TREE(LogNormal, location, scale)

/// The exponential distribution. Its density is rate exp(-rate x), for x >= 0.
struct Exponential {
  Tensor rate;  ///< positive

  Tensor log_density(const Tensor& x) const;                        ///< See Normal::log_density.
  Tensor log_cdf(const Tensor& x) const;                            ///< See Normal::log_cdf.
  Tensor log_survival(const Tensor& x) const;                       ///< See Normal::log_survival.
  Tensor sample(const Tensor& key, const Shape& shape = {}) const;  ///< See Normal::sample.
};
COTAN_TREE(Exponential, rate)

/// The gamma distribution. Its density is proportional to x^(concentration - 1) exp(-rate x), for
/// x >= 0.
struct Gamma {
  Tensor concentration;  ///< also called the shape; positive
  Tensor rate;           ///< positive

  Tensor log_density(const Tensor& x) const;                        ///< See Normal::log_density.
  Tensor log_cdf(const Tensor& x) const;                            ///< See Normal::log_cdf.
  Tensor log_survival(const Tensor& x) const;                       ///< See Normal::log_survival.
  Tensor sample(const Tensor& key, const Shape& shape = {}) const;  ///< See Normal::sample.
};
COTAN_TREE(Gamma, concentration, rate)

/// The inverse gamma distribution, of a positive x for which 1 / x follows
/// `Gamma{concentration, scale}`.
struct InverseGamma {
  Tensor concentration;  ///< positive
  Tensor scale;          ///< positive

  Tensor log_density(const Tensor& x) const;                        ///< See Normal::log_density.
  Tensor log_cdf(const Tensor& x) const;                            ///< See Normal::log_cdf.
  Tensor log_survival(const Tensor& x) const;                       ///< See Normal::log_survival.
  Tensor sample(const Tensor& key, const Shape& shape = {}) const;  ///< See Normal::sample.
};
COTAN_TREE(InverseGamma, concentration, scale)

/// The Weibull distribution. The probability of exceeding x is exp(-(x / scale)^concentration), for
/// x >= 0.
struct Weibull {
  Tensor concentration;  ///< also called the shape; positive
  Tensor scale;          ///< positive

  Tensor log_density(const Tensor& x) const;                        ///< See Normal::log_density.
  Tensor log_cdf(const Tensor& x) const;                            ///< See Normal::log_cdf.
  Tensor log_survival(const Tensor& x) const;                       ///< See Normal::log_survival.
  Tensor sample(const Tensor& key, const Shape& shape = {}) const;  ///< See Normal::sample.
};
COTAN_TREE(Weibull, concentration, scale)

// ---- On an interval, with its ends

/// The beta distribution. Its density is proportional to x^(alpha - 1) (1 - x)^(beta - 1), for x
/// from 0 to 1.
struct Beta {
  Tensor alpha;  ///< positive
  Tensor beta;   ///< positive

  Tensor log_density(const Tensor& x) const;                        ///< See Normal::log_density.
  Tensor log_cdf(const Tensor& x) const;                            ///< See Normal::log_cdf.
  Tensor log_survival(const Tensor& x) const;                       ///< See Normal::log_survival.
  Tensor sample(const Tensor& key, const Shape& shape = {}) const;  ///< See Normal::sample.
};
COTAN_TREE(Beta, alpha, beta)

/// The uniform distribution from `low` to `high`, including both ends.
struct Uniform {
  Tensor low;
  Tensor high;  ///< above low

  Tensor log_density(const Tensor& x) const;                        ///< See Normal::log_density.
  Tensor log_cdf(const Tensor& x) const;                            ///< See Normal::log_cdf.
  Tensor log_survival(const Tensor& x) const;                       ///< See Normal::log_survival.
  Tensor sample(const Tensor& key, const Shape& shape = {}) const;  ///< See Normal::sample.
};
COTAN_TREE(Uniform, low, high)

// ---- Counts. x may have any real dtype, and an x that is not whole has probability 0.

/// The Bernoulli distribution, which gives 1 with the given probability, and 0 otherwise.
struct Bernoulli {
  Tensor probability;  ///< from 0 to 1

  Tensor log_density(const Tensor& x) const;                        ///< See Normal::log_density.
  Tensor log_cdf(const Tensor& x) const;                            ///< See Normal::log_cdf.
  Tensor log_survival(const Tensor& x) const;                       ///< See Normal::log_survival.
  Tensor sample(const Tensor& key, const Shape& shape = {}) const;  ///< See Normal::sample.
};
COTAN_TREE(Bernoulli, probability)

/// The Bernoulli distribution with the probability sigmoid(logit). Use it for logistic regression,
/// since it stays accurate where that probability would round to 0 or 1.
struct BernoulliLogit {
  Tensor logit;  ///< log(p / (1 - p)); may be infinite

  Tensor log_density(const Tensor& x) const;                        ///< See Normal::log_density.
  Tensor log_cdf(const Tensor& x) const;                            ///< See Normal::log_cdf.
  Tensor log_survival(const Tensor& x) const;                       ///< See Normal::log_survival.
  Tensor sample(const Tensor& key, const Shape& shape = {}) const;  ///< See Normal::sample.
};
COTAN_TREE(BernoulliLogit, logit)

/// The binomial distribution, of the number of successes in independent trials.
struct Binomial {
  Tensor trials;       ///< whole, and not negative
  Tensor probability;  ///< from 0 to 1

  Tensor log_density(const Tensor& x) const;                        ///< See Normal::log_density.
  Tensor log_cdf(const Tensor& x) const;                            ///< See Normal::log_cdf.
  Tensor log_survival(const Tensor& x) const;                       ///< See Normal::log_survival.
  Tensor sample(const Tensor& key, const Shape& shape = {}) const;  ///< See Normal::sample.
};
COTAN_TREE(Binomial, trials, probability)

/// The binomial distribution with the probability sigmoid(logit). It stays accurate where that
/// probability would round to 0 or 1.
struct BinomialLogit {
  Tensor trials;  ///< whole, and not negative
  Tensor logit;   ///< log(p / (1 - p)); may be infinite

  Tensor log_density(const Tensor& x) const;                        ///< See Normal::log_density.
  Tensor log_cdf(const Tensor& x) const;                            ///< See Normal::log_cdf.
  Tensor log_survival(const Tensor& x) const;                       ///< See Normal::log_survival.
  Tensor sample(const Tensor& key, const Shape& shape = {}) const;  ///< See Normal::sample.
};
COTAN_TREE(BinomialLogit, trials, logit)

/// The Poisson distribution, of a number of independent events whose mean is `rate`.
struct Poisson {
  Tensor rate;  ///< not negative

  Tensor log_density(const Tensor& x) const;                        ///< See Normal::log_density.
  Tensor log_cdf(const Tensor& x) const;                            ///< See Normal::log_cdf.
  Tensor log_survival(const Tensor& x) const;                       ///< See Normal::log_survival.
  Tensor sample(const Tensor& key, const Shape& shape = {}) const;  ///< See Normal::sample.
};
COTAN_TREE(Poisson, rate)

/// The Poisson distribution with the rate exp(log_rate). Use it for Poisson regression, since it
/// stays accurate where that rate would underflow.
struct PoissonLog {
  Tensor log_rate;  ///< may be -inf

  Tensor log_density(const Tensor& x) const;                        ///< See Normal::log_density.
  Tensor log_cdf(const Tensor& x) const;                            ///< See Normal::log_cdf.
  Tensor log_survival(const Tensor& x) const;                       ///< See Normal::log_survival.
  Tensor sample(const Tensor& key, const Shape& shape = {}) const;  ///< See Normal::sample.
};
COTAN_TREE(PoissonLog, log_rate)

/// The negative binomial distribution, of the number of failures that occur before the given number
/// of successes.
struct NegativeBinomial {
  Tensor successes;    ///< positive, and need not be whole
  Tensor probability;  ///< of a success; above 0, and at most 1

  Tensor log_density(const Tensor& x) const;                        ///< See Normal::log_density.
  Tensor log_cdf(const Tensor& x) const;                            ///< See Normal::log_cdf.
  Tensor log_survival(const Tensor& x) const;                       ///< See Normal::log_survival.
  Tensor sample(const Tensor& key, const Shape& shape = {}) const;  ///< See Normal::sample.
};
COTAN_TREE(NegativeBinomial, successes, probability)

/// The negative binomial distribution, given by its mean. Its variance is
/// mean + mean² / concentration, so it suits counts that scatter more than Poisson counts do.
struct NegativeBinomialMean {
  Tensor mean;           ///< not negative
  Tensor concentration;  ///< positive

  Tensor log_density(const Tensor& x) const;                        ///< See Normal::log_density.
  Tensor log_cdf(const Tensor& x) const;                            ///< See Normal::log_cdf.
  Tensor log_survival(const Tensor& x) const;                       ///< See Normal::log_survival.
  Tensor sample(const Tensor& key, const Shape& shape = {}) const;  ///< See Normal::sample.
};
COTAN_TREE(NegativeBinomialMean, mean, concentration)

/// The categorical distribution, which picks one of k classes, numbered from 0.
struct Categorical {
  Tensor probabilities;  ///< [..., k]; not negative, with a sum of 1

  Tensor log_density(const Tensor& x) const;                        ///< See Normal::log_density.
  Tensor log_cdf(const Tensor& x) const;                            ///< See Normal::log_cdf.
  Tensor log_survival(const Tensor& x) const;                       ///< See Normal::log_survival.
  Tensor sample(const Tensor& key, const Shape& shape = {}) const;  ///< See Normal::sample.
};
COTAN_TREE(Categorical, probabilities)

/// The categorical distribution with the probabilities `softmax(logits, -1)`. It stays accurate
/// where one of those would underflow.
struct CategoricalLogit {
  Tensor logits;  ///< [..., k]; some may be -inf, but not all

  Tensor log_density(const Tensor& x) const;                        ///< See Normal::log_density.
  Tensor log_cdf(const Tensor& x) const;                            ///< See Normal::log_cdf.
  Tensor log_survival(const Tensor& x) const;                       ///< See Normal::log_survival.
  Tensor sample(const Tensor& key, const Shape& shape = {}) const;  ///< See Normal::sample.
};
COTAN_TREE(CategoricalLogit, logits)

// ---- Vectors and matrices, along the last axes

/// The Dirichlet distribution, of vectors of shape [..., k] whose entries are not negative and sum
/// to 1. Its density is taken over the first k - 1 entries, which determine the last.
struct Dirichlet {
  Tensor concentration;  ///< [..., k]; positive

  Tensor log_density(const Tensor& x) const;                        ///< See Normal::log_density.
  Tensor sample(const Tensor& key, const Shape& shape = {}) const;  ///< See Normal::sample.
};
COTAN_TREE(Dirichlet, concentration)

/// The normal distribution of vectors of shape [..., n].
struct MultivariateNormal {
  Tensor mean;        ///< [..., n], or a scalar for all entries
  Tensor covariance;  ///< [..., n, n]; symmetric and positive definite

  Tensor log_density(const Tensor& x) const;                        ///< See Normal::log_density.
  Tensor sample(const Tensor& key, const Shape& shape = {}) const;  ///< See Normal::sample.
};
COTAN_TREE(MultivariateNormal, mean, covariance)

/// The normal distribution of vectors, given by the Cholesky factor of its covariance. The
/// covariance is `factor` times its transpose. This form needs no factorisation.
struct MultivariateNormalCholesky {
  Tensor mean;    ///< [..., n], or a scalar for all entries
  Tensor factor;  ///< [..., n, n]; lower triangular, with a positive diagonal

  Tensor log_density(const Tensor& x) const;                        ///< See Normal::log_density.
  Tensor sample(const Tensor& key, const Shape& shape = {}) const;  ///< See Normal::sample.
};
COTAN_TREE(MultivariateNormalCholesky, mean, factor)

/// The distribution of Lewandowski, Kurowicka and Joe, of correlation matrices of shape
/// [..., dimension, dimension]. Its density is taken over the entries below the diagonal, and is
/// proportional to det(x)^(concentration - 1).
struct Lkj {
  std::int64_t dimension = 0;  ///< at least 1; part of the tree's structure
  Tensor concentration;        ///< positive; 1 is uniform, and more favours the identity

  Tensor log_density(const Tensor& x) const;                        ///< See Normal::log_density.
  Tensor sample(const Tensor& key, const Shape& shape = {}) const;  ///< See Normal::sample.
};

/// The distribution of the Cholesky factor of an Lkj matrix, in the form that
/// to_correlation_factor() gives. Its density is taken over the factor's entries below the
/// diagonal.
struct LkjCholesky {
  std::int64_t dimension = 0;  ///< at least 1; part of the tree's structure
  Tensor concentration;        ///< positive; 1 is uniform, and more favours the identity

  Tensor log_density(const Tensor& x) const;                        ///< See Normal::log_density.
  Tensor sample(const Tensor& key, const Shape& shape = {}) const;  ///< See Normal::sample.
};

template <class Self>
  requires std::same_as<std::remove_const_t<Self>, Lkj> ||
           std::same_as<std::remove_const_t<Self>, LkjCholesky>
auto cotan_tree_fields(Self& lkj) {
  return std::tie(lkj.concentration);
}
inline const char* cotan_tree_names(const Lkj& /*lkj*/) { return "concentration"; }
inline const char* cotan_tree_names(const LkjCholesky& /*lkj*/) { return "concentration"; }

}  // namespace cotan::stats

namespace cotan::detail {
template <>
inline void describe(const stats::Lkj& tree, Structure& structure) {
  structure.push_back(tree.dimension);
}
template <>
inline void describe(const stats::LkjCholesky& tree, Structure& structure) {
  structure.push_back(tree.dimension);
}
}  // namespace cotan::detail

#pragma GCC visibility pop
