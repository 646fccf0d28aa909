// Einstein summation, for anything from two small matrices to networks of hundreds of tensors.
//
// The subscripts give a label to each axis of each operand. The operands are multiplied with their
// labels matched up, and the labels that the result lacks are summed over. So "ij,jk->ik" is a
// matrix product. cotan contracts the operands two at a time, and searches for a cheap order in
// which to do so. docs/einsum.md has the details.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <limits>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "cotan/tensor.hpp"

namespace cotan::detail {
struct Contraction;
}  // namespace cotan::detail

#pragma GCC visibility push(default)

namespace cotan {

/// The pair of operations that einsum uses as its sum and its product. All but `standard` take only
/// real numbers.
///
/// - `standard` is the ordinary sum and product.
/// - `max_plus` and `min_plus` use max or min as the sum, and + as the product. They find best
///   paths.
/// - `max_times` uses max as the sum, and is for numbers that are not negative.
/// - `log_sum_exp` uses logaddexp as the sum and + as the product, for logarithms of probabilities.
enum class Semiring : std::uint8_t { standard, max_plus, min_plus, max_times, log_sum_exp };

/// The options of einsum.
struct EinsumOptions {
  Semiring semiring = Semiring::standard;
};

/// A sum and a product of your own, for einsum.
///
/// Both functions must act element by element and broadcast. Both must be associative and
/// commutative, and `multiply` must distribute over `add`. They are differentiated like any other
/// tensor code.
struct CustomSemiring {
  using Function = std::function<Tensor(const Tensor&, const Tensor&)>;
  /// Makes a semiring from its sum, its product, and the value of a sum with no terms.
  CustomSemiring(Function sum, Function product, Tensor empty_sum)
      : add(std::move(sum)), multiply(std::move(product)), zero(std::move(empty_sum)) {}

  Function add, multiply;
  /// The value of an empty sum, as a scalar. It also fills the entries off a diagonal that the
  /// result embeds, as in "i->ii".
  Tensor zero;
};

/// Subscripts with integers as labels, for networks that a program builds. For example,
/// `{.inputs = {{0, 1}, {1, 2}}, .output = {0, 2}}` means "ij,jk->ik".
struct EinsumLabels {
  /// The label that stands for "...".
  static constexpr int ellipsis = std::numeric_limits<int>::min();
  /// Returns labels whose output is chosen as it is for text without "->".
  static EinsumLabels implicit(std::vector<std::vector<int>> inputs);

  std::vector<std::vector<int>> inputs;
  std::vector<int> output;
};

/// An order of contraction, in the format of opt_einsum's paths. The operands form a list. Each
/// step removes those at the given positions, and appends their contraction to the list.
using ContractionOrder = std::vector<std::vector<int>>;

/// An order of contraction for operands of fixed shapes, with its costs. One plan serves any dtype
/// and any semiring. It never changes, and is cheap to copy.
class EinsumPlan {
 public:
  /// Returns the order. Each of its steps contracts two tensors.
  ContractionOrder order() const;
  /// Returns the number of multiplications and additions, as opt_einsum counts them.
  double flops() const;
  /// Returns the most memory that the intermediate tensors and the result take at one time.
  double peak_bytes(DType dtype = DType::f64) const;
  /// Returns the number of elements in the largest intermediate tensor or in the result, whichever
  /// is larger.
  double largest_size() const;
  /// Returns the shape of the result.
  Shape result_shape() const;

  /// Prints the total costs and a table of the steps.
  friend std::ostream& operator<<(std::ostream& out, const EinsumPlan& plan);

 private:
  friend struct detail::Contraction;
  explicit EinsumPlan(std::shared_ptr<const detail::Contraction> contraction)
      : contraction_(std::move(contraction)) {}
  std::shared_ptr<const detail::Contraction> contraction_;
};

/// The options of einsum_plan.
struct EinsumPlanOptions {
  /// If set, this order is used, and there is no search.
  std::optional<ContractionOrder> order = {};
  /// Scales the length of the search. The same effort and seed always give the same order.
  double effort = 1;
  std::uint64_t seed = 0;

  bool operator==(const EinsumPlanOptions&) const = default;
};

/// Searches for a cheap order of contraction for operands of the given shapes, without contracting
/// anything. With the default options, it returns the plan that einsum would use.
///
///     const EinsumPlan plan = einsum_plan("ij,jk,k->i", {{10, 20}, {20, 30}, {30}});
///     const double cost = plan.flops();  // 1600
///
/// Raises ShapeError if the subscripts or a given order do not fit the shapes, and NumericError if
/// the effort is negative or not finite.
EinsumPlan einsum_plan(std::string_view subscripts, const std::vector<Shape>& shapes,
                       const EinsumPlanOptions& options = {});
/// Does the same with integer labels.
EinsumPlan einsum_plan(const EinsumLabels& labels, const std::vector<Shape>& shapes,
                       const EinsumPlanOptions& options = {});

/// Contracts the operands as the subscripts say.
///
///     const Tensor a = tensor({{1, 2}, {3, 4}});
///     const Tensor product = einsum("ij,jk->ik", {a, a});  // [[7 10] [15 22]]
///     const Tensor total = einsum("ii->", {a});            // 5
///
/// - A label is any Unicode character other than white space and the four in ",.->".
/// - "..." stands for the axes that have no label, and those broadcast.
/// - Without "->", the result has the axes of "...", and then the labels that occur only once, in
///   ascending order.
/// - A label that is repeated in an operand takes a diagonal. One that is repeated in the result
///   puts the values on a diagonal.
/// - An axis of length 1 broadcasts against the same label in other operands.
///
/// Raises ShapeError if the subscripts are malformed or do not fit the operands, and DTypeError for
/// complex operands in a semiring that is not `standard`. Raises MemoryError, before it contracts
/// anything, if the intermediate tensors cannot fit in memory.
Tensor einsum(std::string_view subscripts, const Tensors& operands, const EinsumOptions& = {});
/// Contracts the operands as the integer labels say.
Tensor einsum(const EinsumLabels& labels, const Tensors& operands, const EinsumOptions& = {});
/// Contracts the operands along a plan. Raises ShapeError unless they have the shapes for which it
/// was made.
Tensor einsum(const EinsumPlan& plan, const Tensors& operands, const EinsumOptions& = {});
/// Contracts the operands with a sum and a product of your own.
Tensor einsum(std::string_view subscripts, const Tensors& operands, const CustomSemiring&);
/// Contracts the operands as the integer labels say, with a sum and a product of your own.
Tensor einsum(const EinsumLabels& labels, const Tensors& operands, const CustomSemiring&);
/// Contracts the operands along a plan, with a sum and a product of your own.
Tensor einsum(const EinsumPlan& plan, const Tensors& operands, const CustomSemiring&);

/// The state of the cache of plans. All threads share that cache, in which a plan is found by its
/// subscripts and shapes. When the cache is full, it drops the plan that was used longest ago.
struct EinsumCacheStats {
  std::uint64_t hits = 0, misses = 0;
  std::size_t size = 0, capacity = 0;
};
/// Returns the present state of the cache of plans.
EinsumCacheStats einsum_cache_stats();
/// Sets how many plans the cache may hold. At first that is 1,024.
void set_einsum_cache_capacity(detail::Whole<std::size_t> plans);
/// Drops all the cached plans. The counts of hits and misses are not reset.
void clear_einsum_cache();

}  // namespace cotan

#pragma GCC visibility pop
