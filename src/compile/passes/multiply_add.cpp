#include "compile/passes/multiply_add.hpp"

#include "ir/emitter.hpp"
#include "ir/standalone.hpp"
#include "ops/elementwise/family.hpp"

namespace cotan::detail {
namespace {

class MultiplyAdd final : public ElementwiseOp {
 public:
  using ElementwiseOp::ElementwiseOp;
  OpTraits traits(const Attrs& /*attrs*/) const override { return {}; }
  TensorList evaluate(Inputs x, const Attrs& /*attrs*/) const override {
    return just(x[0] * x[1] + x[2]);
  }
  OpGrid grid(const OpSignature& op) const override {
    return OpGrid::elementwise(op, is_complex(op.result().dtype) ? 4 : 1);
  }
  void emit(Emitter& e) const override {
    const ir::Value a = e.read(0), b = e.read(1);
    const bool vanishes =
        is_standalone() && (a.real() == 0 || (e.attrs.mode == 0 && b.real() == 0));
    e.yield(vanishes ? e.read(2) : e.builder.fma(a, b, e.read(2)));
  }
};
constinit const MultiplyAdd op({.name = "multiply_add", .dtypes = kInexact});

}  // namespace

const Op& multiply_add_op() { return op; }

}  // namespace cotan::detail
