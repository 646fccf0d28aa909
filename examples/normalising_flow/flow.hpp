// A density, as the pull-back of a standard normal one through invertible layers.
#pragma once

#include <vector>

#include "cotan/tree.hpp"

namespace flow {

namespace ct = cotan;

inline constexpr int kDimension = 4;

/// Multiplies by l u, whose determinant is that of u's diagonal (Kingma and Dhariwal, "Glow").
/// Then it scales and shifts the last half of the coordinates, by a small network of the first.
struct Layer {
  ct::Tensor lu;  ///< u, and l below the diagonal
  ct::Tensor hidden_weight, hidden_bias, output_weight, output_bias;
};
COTAN_TREE(Layer, lu, hidden_weight, hidden_bias, output_weight, output_bias)
using Flow = std::vector<Layer>;

Flow random_flow(const ct::Tensor& key);

struct Image {
  ct::Tensor z;           ///< [point, coordinate]
  ct::Tensor log_volume;  ///< log |det dz/dx| at each point
};
Image push(const Flow& flow, const ct::Tensor& x);
/// At each row of x.
ct::Tensor log_density(const Flow& flow, const ct::Tensor& x);

/// Points from the density to be learnt: a normal one, bent and then sheared.
ct::Tensor draw(const ct::Tensor& key, int count);
/// Of that density. No model has a lower mean of -log_density.
double entropy();

}  // namespace flow
