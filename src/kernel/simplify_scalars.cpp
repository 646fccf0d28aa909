// The builder keeps x + 0 and x * 0, since the first turns -0 into 0 and the second may be NaN. In
// the unrolled Jacobian of a small model they are much of the code. This pass finds the values
// whose sign of zero nothing can observe, and drops the zeros among those.

#include <algorithm>
#include <cmath>

#include "kernel/passes.hpp"
#include "kernel/rewriter.hpp"
#include "kernel/scaled_terms.hpp"

namespace cotan::detail::ir {
namespace {

using Kind = Node::Kind;

/// Whether the function can give different numbers for 0 and -0 in that operand.
bool shows_sign(MapFn fn, int operand) {
  using enum MapFn;
  return (fn == divide && operand == 1) || fn == pow || fn == atan2 || fn == make_complex ||
         fn == polygamma || fn == bessel || fn == gammainc || fn == lbeta;
}

/// By node: whether it leads to such an operand.
std::vector<bool> find_signed(const Kernel& kernel) {
  std::vector<std::vector<Id>> stored(kernel.buffers.size());
  std::vector<Id> open;
  kernel.walk(kernel.body, [&](Id id) {
    const Node& node = kernel[id];
    if (node.kind == Kind::store) stored[node.buffer].push_back(id);
    for (int k = 0; k < length(node.operands) && node.kind == Kind::map; ++k) {
      if (shows_sign(node.fn, k)) open.push_back(node.operands[k]);
    }
  });
  std::vector<bool> is_signed(kernel.nodes.size());
  while (!open.empty()) {
    const Id id = open.back();
    open.pop_back();
    const Node& node = kernel[id];
    if (is_signed[id] || !is_inexact(node.dtype)) continue;
    is_signed[id] = true;
    open.insert(open.end(), node.operands.begin(), node.operands.end());
    if (node.kind != Kind::load) continue;
    open.insert(open.end(), stored[node.buffer].begin(), stored[node.buffer].end());
    stored[node.buffer].clear();
  }
  return is_signed;
}

class ScalarSimplifier final : public Rewriter {
 public:
  ScalarSimplifier(const Kernel& kernel, bool may_fail)
      : Rewriter(kernel),
        may_fail_(may_fail),
        is_signed_(find_signed(kernel)),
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
    if (node.combines) {
      combine(node, is_loose);
    } else if (is_loose && node.kind == Kind::fma) {
      const Values x = operands_of(node);
      const bool has_zero = is_zero(x[0]) || is_zero(x[1]) || is_zero(x[2]);
      if (may_fail_ && !is_zero(x[0]) && !is_zero(x[1])) {
        const int shared = uses_[node.operands[0]] > uses_[node.operands[1]] ? 0 : 1;
        const Value term = terms_.product(x[shared], x[1 - shared]);
        define(id, is_zero(x[2]) ? term : terms_.sum(x[2], term));
        is_in_chain_[id] = true;
      } else {
        define(id, has_zero ? sum(product(x[0], x[1]), x[2]) : copy(node, x));
      }
    } else if (is_loose && continues_chain(node)) {
      const Values x = operands_of(node);
      const Value last = node.fn == MapFn::add ? x.back() : terms_.negated(x.back());
      define(id, x.size() == 1 || is_zero(x[0]) ? last
                 : is_zero(last)                ? x[0]
                                                : terms_.sum(x[0], last));
      is_in_chain_[id] = true;
    } else if (is_loose && node.kind == Kind::map) {
      define(id, map(node.fn, operands_of(node)));
    } else {
      copy(id);
    }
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
    if (!may_fail_ || !is_zero(b) || a.real()) return a * b;
    builder_.fail_if(~apply(MapFn::isfinite, a));
    return b;
  }

  Value map(MapFn fn, const Values& x) {
    if (fn == MapFn::add) return sum(x[0], x[1]);
    // A NaN that marks a rare case need not travel to the end.
    if (fn == MapFn::where && may_fail_ && std::isnan(x[1].real().value_or(0))) {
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

  bool may_fail_;
  std::vector<bool> is_signed_, is_in_chain_;  // by node
  std::vector<int> uses_;                      // by node
  ScaledTerms terms_;
};

}  // namespace

Kernel simplify_scalars(const Kernel& kernel, bool may_fail) {
  return simplify(ScalarSimplifier(kernel, may_fail).run());
}

}  // namespace cotan::detail::ir
