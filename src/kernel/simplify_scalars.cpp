// The builder keeps x + 0 and x * 0, since the first turns -0 into 0 and the second may be NaN. In
// the unrolled Jacobian of a small model they are much of the code. This pass finds the values
// whose sign of zero nothing can observe, and drops the zeros among those.
//
// A guess, such as that x is finite, is checked by a fail_if. No guess is made on the way to a
// comparison or an index, so that check may wait until the end (watch_outputs.cpp).

#include <algorithm>
#include <cmath>

#include "kernel/passes.hpp"
#include "kernel/rewriter.hpp"
#include "kernel/scaled_terms.hpp"

namespace cotan::detail::ir {
namespace {

using Kind = Node::Kind;

/// Whether the node can give different numbers for 0 and -0 in that operand.
bool shows_sign(const Node& node, int operand) {
  using enum MapFn;
  constexpr MapFn kByAnyOperand[] = {pow, atan2, make_complex, polygamma, bessel, gammainc, lbeta};
  return node.kind == Kind::map &&
         (node.fn == divide ? operand == 1 : std::ranges::count(kByAnyOperand, node.fn) > 0);
}

/// Whether it may steer a branch, a loop or an offset.
bool decides(const Node& node, int /*operand*/) {
  return node.is_value() && !is_inexact(node.dtype);
}

/// By node: whether it is an inexact number that leads to an operand of that kind.
std::vector<bool> leading_to(const Kernel& kernel, bool (*is_wanted)(const Node&, int operand)) {
  std::vector<std::vector<Id>> stored(kernel.buffers.size());
  std::vector<Id> open;
  kernel.walk(kernel.body, [&](Id id) {
    const Node& node = kernel[id];
    if (node.kind == Kind::store) stored[node.buffer].push_back(id);
    for (int k = 0; k < length(node.operands); ++k) {
      if (is_wanted(node, k)) open.push_back(node.operands[k]);
    }
  });
  std::vector<bool> leads(kernel.nodes.size());
  while (!open.empty()) {
    const Id id = open.back();
    open.pop_back();
    const Node& node = kernel[id];
    if (leads[id] || !is_inexact(node.dtype)) continue;
    leads[id] = true;
    open.insert(open.end(), node.operands.begin(), node.operands.end());
    if (node.kind != Kind::load) continue;
    open.insert(open.end(), stored[node.buffer].begin(), stored[node.buffer].end());
    stored[node.buffer].clear();
  }
  return leads;
}

class ScalarSimplifier final : public Rewriter {
 public:
  ScalarSimplifier(const Kernel& kernel, bool may_fail)
      : Rewriter(kernel),
        is_signed_(leading_to(kernel, shows_sign)),
        is_exact_(may_fail ? leading_to(kernel, decides) : std::vector(kernel.nodes.size(), true)),
        is_in_chain_(kernel.nodes.size()),
        uses_(kernel.nodes.size()) {
    kernel.walk(kernel.body, [&](Id id) {
      for (const Id operand : kernel[id].operands) ++uses_[operand];
    });
  }

 private:
  void rewrite(Id id) override {
    const Node& node = from_[id];
    const bool is_loose = is_inexact(node.dtype) && !is_complex(node.dtype) && !is_signed_[id];
    if (node.combines) return combine(node, is_loose);
    if (!is_loose || (node.kind != Kind::fma && node.kind != Kind::map)) return copy(id);

    const Values x = operands_of(node);
    may_guess_ = !is_exact_[id];
    is_in_chain_[id] = may_guess_ && (node.kind == Kind::fma ? !is_zero(x[0]) && !is_zero(x[1])
                                                             : continues_chain(node));
    define(id, is_in_chain_[id]                  ? link(node, x)
               : node.kind == Kind::map          ? map(node.fn, x)
               : std::ranges::any_of(x, is_zero) ? sum(product(x[0], x[1]), x[2])
                                                 : copy(node, x));
  }

  /// A step of the chain rule.
  Value link(const Node& node, const Values& x) {
    if (node.is_map(MapFn::negate)) return terms_.negated(x[0]);
    Value a = x[0], b = node.is_map(MapFn::subtract) ? terms_.negated(x[1]) : x[1];
    if (node.kind == Kind::fma) {
      b = uses_[node.operands[0]] > uses_[node.operands[1]] ? terms_.product(a, b)
                                                            : terms_.product(b, a);
      a = x[2];
    }
    return is_zero(a) || is_zero(b) ? sum(a, b) : terms_.sum(a, b);
  }

  // The products of the chain rule are fmas. The model's own arithmetic keeps its rounding.
  bool continues_chain(const Node& node) const {
    return (node.is_map(MapFn::add) || node.is_map(MapFn::subtract) ||
            node.is_map(MapFn::negate)) &&
           std::ranges::any_of(node.operands, [&](Id operand) { return is_in_chain_[operand]; });
  }

  void combine(const Node& node, bool is_loose) {
    const Value offset = mapped(node.operands[0]), term = mapped(node.operands[1]),
                mask = mapped(node.mask());
    if (is_loose && node.fn == MapFn::add && is_zero(term)) return;
    const Value total = builder_.load(renamed(node.buffer), offset, mask);
    builder_.store(renamed(node.buffer), offset, builder_.combined(node.fn, total, term), mask);
  }

  static bool is_zero(Value x) { return x.real() == 0; }
  static Value sum(Value a, Value b) { return is_zero(a) ? b : is_zero(b) ? a : a + b; }

  Value product(Value a, Value b) {
    if (is_zero(a)) std::swap(a, b);
    if (!may_guess_ || !is_zero(b) || a.real()) return a * b;
    builder_.fail_if(~apply(MapFn::isfinite, a));
    return b;
  }

  Value map(MapFn fn, const Values& x) {
    if (fn == MapFn::add) return sum(x[0], x[1]);
    // A NaN that marks a rare case need not travel to the end.
    if (fn == MapFn::where && may_guess_ && std::isnan(x[1].real().value_or(0))) {
      builder_.fail_if(~apply(MapFn::isfinite, select(x[0], x[1], x[1].like(0))));
      return x[2];
    }
    if (fn == MapFn::multiply) return product(x[0], x[1]);
    if (fn == MapFn::subtract && (is_zero(x[0]) || is_zero(x[1]))) return sum(x[0], -x[1]);
    const Value y = builder_.map(fn, x);
    // The builder spells a strong product with a constant as a product plus zero.
    if (y.node().kind != Kind::fma) return y;
    const auto part = [&](int k) { return Value{&builder_, y.node().operands[k]}; };
    return is_zero(part(2)) ? part(0) * part(1) : y;
  }

  std::vector<bool> is_signed_, is_exact_, is_in_chain_;  // by node
  std::vector<int> uses_;                                 // by node
  ScaledTerms terms_;
  bool may_guess_ = false;  // at the present node
};

}  // namespace

Kernel simplify_scalars(const Kernel& kernel, bool may_fail) {
  return simplify(ScalarSimplifier(kernel, may_fail).run());
}

}  // namespace cotan::detail::ir
