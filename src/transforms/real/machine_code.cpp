#include "transforms/real/machine_code.hpp"

#include "ir/builder.hpp"
#include "transforms/real/formulas.hpp"

namespace cotan::detail::scalar {
namespace {

struct KernelAlgebra {
  using Value = ir::Value;

  Value number(double value) { return builder.number(DType::f64, value); }
  static Value where(Value mask, Value a, Value b) { return select(mask, a, b); }
  static Value held(Value x) { return x; }
  // Exact at the powers of the base, as <cmath> is.
  Value logarithm(Value x, int base) {
    const Value quotient = ir::apply(MapFn::log, x) / std::log(base);
    const Value whole = ir::apply(MapFn::round, quotient);
    return select(ir::apply(MapFn::pow, number(base), whole) == x, whole, quotient);
  }
  static Value map(MapFn fn, Value a, Value b) {
    using enum MapFn;
    constexpr MapFn kBinary[] = {pow, atan2, hypot, polygamma, mod, maximum, minimum};
    return std::ranges::count(kBinary, fn) > 0 ? ir::apply(fn, a, b) : ir::apply(fn, a);
  }

  ir::Builder builder;
};

ir::Kernel kernel_of(const Recorded& recorded) {
  using Role = ir::Buffer::Role;
  KernelAlgebra algebra;
  ir::Builder& builder = algebra.builder;
  const int in = builder.add_buffer({Role::input, DType::f64, length(recorded.inputs)});
  const int out = builder.add_buffer({Role::output, DType::f64, length(recorded.outputs)});
  std::vector<ir::Value> values(recorded.nodes.size());
  // An input is loaded where it is first used, and an output is stored where it is made, so that
  // the steps of a loop over them look alike and are compiled once.
  std::vector<int> position(values.size());
  for (int i = 0; i < length(recorded.inputs); ++i) position[recorded.inputs[i]] = i;
  const auto value = [&](Index node) {
    const Operation& at = recorded.nodes[node];
    if (at.fn() == Fn::input) return builder.load(in, builder.integer(position[node]));
    return at.fn() == Fn::constant ? algebra.number(at.value) : values[node];
  };
  std::vector<std::pair<Index, int>> stores;
  for (int k = 0; k < length(recorded.outputs); ++k) stores.emplace_back(recorded.outputs[k], k);
  std::ranges::sort(stores);
  auto store = stores.begin();
  for (Index node = 0; node < values.size(); ++node) {
    const Operation& at = recorded.nodes[node];
    if (!is_leaf(at.fn())) {
      const ir::Value a = value(at.a()), b = value(at.b());
      values[node] = formula(algebra, at.fn(), a, b);
    }
    if (is_guard(at.fn())) builder.fail_if(at.value != 0 ? ~values[node] : values[node]);
    for (; store != stores.end() && store->first == node; ++store)
      builder.store(out, builder.integer(store->second), value(node));
  }
  return std::move(builder).finish();
}

}  // namespace

MachineCode::MachineCode(const Recorded& recorded)
    : kernel_(module_.add(kernel_of(recorded), {}, Device::cpu())) {
  module_.build();
}

bool MachineCode::run(const Tensor& inputs, const Tensor& outputs) const {
  const Tensor* const buffers[] = {&inputs, &outputs};
  return kernel_->launch(buffers, {});
}

}  // namespace cotan::detail::scalar
