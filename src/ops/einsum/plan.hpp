// What an EinsumPlan holds: everything that follows from subscripts and shapes alone.
#pragma once

#include <memory>

#include "ir/attrs.hpp"
#include "ops/einsum/tree.hpp"

namespace cotan::detail {

struct Contraction {
  /// What is done to one operand before the steps, in this order.
  struct Operand {
    Shape shape;
    std::optional<Shape> squeezed;              ///< without its extents of 1
    std::vector<std::array<int, 2>> diagonals;  ///< each takes two axes and appends one
    Dims summed_axes;                           ///< of the labels that nothing else has
  };
  struct Step {
    std::array<int, 2> operands;  ///< numbered as in Merges
    Attrs pairing;
    double flops, size;
  };

  Contraction(const Subscripts& subscripts, std::span<const Shape> shapes,
              const EinsumPlanOptions& options);

  static EinsumPlan wrap(std::shared_ptr<const Contraction> contraction) {
    return EinsumPlan(std::move(contraction));
  }
  static const Contraction& of(const EinsumPlan& plan);

  Network network;
  std::vector<Operand> operands;
  std::vector<Step> steps;
  std::vector<Labels> labels;  ///< of each prepared operand, and then of each step's result

  // From the last tensor to the result.
  Dims permutation;                          ///< empty if there is none
  std::optional<Shape> unsqueezed;           ///< with 1 for extents of 1 and for repeats of a label
  std::vector<std::array<int, 2>> embedded;  ///< the pairs of axes that share a label
  Shape result_shape;

  bool is_one_step = false;  ///< with nothing to do before or after it
  bool is_empty = false;     ///< an extent is 0, so there are no terms
  /// Whether a partial sum is multiplied, which is right only if products distribute over sums.
  bool distributes = false;
  double flops = 0, peak_size = 0, largest_size = 0;
};

/// From the cache, or else made with the default options and kept there.
std::shared_ptr<const Contraction> cached_plan(std::string_view subscripts,
                                               std::span<const Shape* const> shapes);
std::shared_ptr<const Contraction> cached_plan(const EinsumLabels& labels,
                                               std::span<const Shape* const> shapes);

/// 1.5 GiB
std::string bytes_text(double bytes);

}  // namespace cotan::detail
