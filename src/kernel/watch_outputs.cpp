// One running sum stands for many tests: it is finite only if all of its terms are. It has no
// branches, past which a C compiler would move the arithmetic. And it is stored every few terms,
// or the compiler would add them all at the end, and keep them in memory until then.

#include <algorithm>
#include <cmath>

#include "kernel/passes.hpp"
#include "kernel/rewriter.hpp"

namespace cotan::detail::ir {
namespace {

using Kind = Node::Kind;

class OutputWatcher final : public Rewriter {
 public:
  explicit OutputWatcher(const Kernel& kernel)
      : Rewriter(kernel), may_wait_(!kernel.contains(Kind::repeat)) {
    keeps_stores_ = false;
    // Some processors have only floats in hardware.
    const bool has_doubles = std::ranges::count(kernel.buffers, DType::f64, &Buffer::dtype) > 0;
    const DType dtype = has_doubles ? DType::f64 : DType::f32;
    output_ = builder_.add_buffer({Buffer::Role::output, dtype, 1, ReduceFn::sum});
    total_ = builder_.local(dtype, 1);
    builder_.store(total_, first(), builder_.number(dtype, -0.0));
  }

 private:
  void rewrite(Id id) override {
    const Node& node = from_[id];
    const Id tested = node.kind == Kind::fail_if && may_wait_ ? required_finite(node) : -1;
    tested >= 0 ? watch(mapped(tested)) : copy(id);
    if (node.kind == Kind::store && is_inexact(node.dtype) &&
        from_.buffers[node.buffer].role == Buffer::Role::output) {
      const Value x = mapped(node.operands[1]);
      watch(node.mask() < 0 ? x : select(mapped(node.mask()), x, x.like(0)));
    }
    if (id == from_.body.back()) builder_.store(output_, first(), total());
  }

  /// The x of fail_if(~isfinite(x)), or -1.
  Id required_finite(const Node& check) const {
    const Node& is_bad = from_[check.operands[0]];
    if (!is_bad.is_map(MapFn::bit_not)) return -1;
    const Node& test = from_[is_bad.operands[0]];
    return test.is_map(MapFn::isfinite) ? test.operands[0] : -1;
  }

  void watch(Value x) {
    constexpr int kTermsPerStore = 4;
    if (std::isfinite(x.real().value_or(NAN))) return;
    const Value before = total();
    builder_.store(total_, first(), before + builder_.convert(x, before.dtype()));
    if (++terms_ % kTermsPerStore == 0) builder_.store(output_, first(), total());
  }

  Value first() { return builder_.integer(0); }
  Value total() { return builder_.load(total_, first()); }

  bool may_wait_;  // a loop that ends by itself might never do so on what failed a check
  int output_ = -1, total_ = -1, terms_ = 0;
};

}  // namespace

Kernel watch_outputs(const Kernel& kernel) { return simplify(OutputWatcher(kernel).run()); }

}  // namespace cotan::detail::ir
