#include "hidden_markov/decode.hpp"

#include <cmath>

#include "cotan/cotan.hpp"

namespace hmm {
namespace {

/// For each time, the log probability of its symbol in each state.
ct::Tensors evidence_of(const Model& model, const std::vector<int>& symbols) {
  if (symbols.empty()) throw ct::ShapeError("there are no symbols to decode");
  const ct::Tensor log_emission = log(model.emission);
  ct::Tensors evidence;
  for (const int symbol : symbols) evidence.push_back(log_emission(ct::Slice(), symbol));
  return evidence;
}

/// The semiring's sum over all paths of their log probabilities, and its gradient by the evidence.
/// Label t is the state at time t.
ct::ValueAndGrad<ct::Tensor, ct::Tensors> over_all_paths(const Model& model,
                                                         const ct::Tensors& evidence,
                                                         ct::Semiring semiring) {
  ct::EinsumLabels labels{.inputs = {{0}}, .output = {}};
  ct::Tensors chain{log(model.start)};
  const ct::Tensor log_transition = log(model.transition);
  const int count = static_cast<int>(evidence.size());
  for (int t = 1; t < count; ++t) {
    labels.inputs.push_back({t - 1, t});
    chain.push_back(log_transition);
  }
  for (int t = 0; t < count; ++t) labels.inputs.push_back({t});

  auto result = ct::value_and_grad([&](const ct::Tensors& at) {
    ct::Tensors operands = chain;
    operands.insert(operands.end(), at.begin(), at.end());
    return ct::einsum(labels, operands, {.semiring = semiring});
  })(evidence);
  if (!std::isfinite(result.value.item()))
    throw ct::NumericError("the model cannot emit these symbols");
  return result;
}

}  // namespace

BestPath best_path(const Model& model, const std::vector<int>& symbols) {
  ct::Tensors evidence = evidence_of(model, symbols);
  // The gradient is 1 along the best path and 0 elsewhere.
  auto best = over_all_paths(model, evidence, ct::Semiring::max_plus);
  BestPath path{{}, best.value.item()};
  for (std::size_t t = 0; t < symbols.size(); ++t) {
    const int state = argmax(best.grad[t], 0).item<int>();
    path.states.push_back(state);
    // Tied paths share the gradient. Settle on this state, lest the rest come from another path.
    if (sum(best.grad[t] > 0).item<int>() > 1) {
      evidence[t] = where(ct::arange(evidence[t].size()) == state, evidence[t], -INFINITY);
      best = over_all_paths(model, evidence, ct::Semiring::max_plus);
    }
  }
  return path;
}

Posterior posterior(const Model& model, const std::vector<int>& symbols) {
  const auto total = over_all_paths(model, evidence_of(model, symbols), ct::Semiring::log_sum_exp);
  return {ct::stack(total.grad), total.value.item()};
}

}  // namespace hmm
