// Two ways to decode a hidden Markov model, from one einsum and its gradient.
#pragma once

#include <vector>

#include "cotan/tensor.hpp"

namespace hmm {

namespace ct = cotan;

/// Probabilities: start[state], transition[from, to] and emission[state, symbol].
struct Model {
  ct::Tensor start, transition, emission;
};

struct BestPath {
  std::vector<int> states;
  double log_probability;  ///< of the states and the symbols together
};
/// The likeliest sequence of states, which Viterbi's algorithm finds.
BestPath best_path(const Model& model, const std::vector<int>& symbols);

struct Posterior {
  ct::Tensor marginals;   ///< [time, state]
  double log_likelihood;  ///< of the symbols
};
/// The probability of each state at each time, which the forward-backward algorithm finds.
Posterior posterior(const Model& model, const std::vector<int>& symbols);

// Both throw a ct::Error if there are no symbols, or if the model cannot emit them.

}  // namespace hmm
