#include "sparse/derivatives/directions.hpp"

#include "cotan/compile.hpp"
#include "ir/emitter.hpp"
#include "ir/standalone.hpp"
#include "ops/support.hpp"

namespace cotan::detail {
namespace {

// Its first operand, but in the trace of the second. Work on constants alone would be done while
// tracing, and the program would keep a large tensor for each of its results.
class Deferred final : public Op {
 public:
  using Op::Op;
  OpTraits traits(const Attrs& /*attrs*/) const override { return {OpTraits::Kind::composite}; }
  Specs infer(Inputs x, const Attrs& /*attrs*/) const override { return {spec(x[0])}; }
  TensorList evaluate(Inputs x, const Attrs& /*attrs*/) const override { return just(x[0]); }
  TensorList batch(const Batch& batch) const override { return just(batch.x[0]); }
};
constinit const Deferred deferred_op(
    {.name = "deferred", .family = Primitive::copy, .dtypes = kAnyDType, .differentiable = false});

// Its operand, which the compiler must store. Fused into the gather, the products would be computed
// one entry at a time, with divisions to find each one's place.
class Stored final : public Op {
 public:
  using Op::Op;
  Specs infer(Inputs x, const Attrs& /*attrs*/) const override { return {spec(x[0])}; }
  TensorList evaluate(Inputs x, const Attrs& /*attrs*/) const override { return just(x[0]); }
  TensorList jvp(const Site& /*site*/, Inputs dx) const override { return just(dx[0]); }
  TensorList vjp(const Site& /*site*/, Inputs dy) const override { return just(dy[0]); }
  Saves saves(std::span<const Spec* const> /*active*/) const override { return {}; }
  OpTraits traits(const Attrs& /*attrs*/) const override {
    return {is_standalone() ? OpTraits::Kind::composite : OpTraits::Kind::opaque};
  }
  OpGrid grid(const OpSignature& /*op*/) const override {
    return OpGrid::library("it passes a large tensor on without a copy");
  }
};
constinit const Stored stored_op({.name = "stored",
                                  .family = Primitive::copy,
                                  .dtypes = kInexact,
                                  .coupling = Coupling::selection});

}  // namespace

Tensor colour_masks(In colours, int64_t count, Device device, In anchor) {
  const Unwatched own_handles;
  return run(deferred_op, {colours.to(device), anchor}) ==
         positions_along(0, rank(colours) + 1, count, device).astype(DType::i32);
}

Tensor stored_products(const Tensors& products, DType dtype, Device device) {
  // A small one stays fused, so that a loop around it can be one kernel.
  constexpr int64_t kLarge = 4096;
  const auto stored = [](In x) { return x.size() > kLarge ? run(stored_op, Borrowed(x)) : x; };
  Tensors parts;
  for (In part : products)
    parts.push_back(reshape(stored(part.astype(dtype).to(device)), {part.size()}));
  return parts.size() == 1 ? parts[0] : stored(concatenate(parts));
}

}  // namespace cotan::detail
