// The first step: trace forward mode, and read the pattern off its program.

#include <algorithm>

#include "ad/traced_value.hpp"
#include "core/quota.hpp"
#include "ops/support.hpp"
#include "sparse/derivatives/dependence.hpp"
#include "sparse/derivatives/index_sets.hpp"
#include "sparse/derivatives/tangent_program.hpp"
#include "sparse/pattern.hpp"
#include "transforms/compile/compiled_program.hpp"

namespace cotan::detail {
namespace {

Trace traced_tangent(Derivative kind, const VectorFunction& f, In x, const TensorList& rest) {
  constexpr int kDirection = TangentProgram::kDirection;
  TensorList arguments{x, x};
  arguments.append(rest.begin(), rest.end());
  // Branches need only values, and their work would stay on a tape.
  for (Tensor& argument : arguments) {
    if (Tensor value = value_under_derivatives(argument); value.defined()) argument = value;
  }
  const auto tangent = [&](const TensorList& all) {
    const TensorList others = as_list(Inputs(all).subspan(kDirection + 1));
    const auto g = [&](const TensorList& at) { return differentiand(kind, f, at[0], others); };
    Jvp<TensorList> both = push_forward(g, {all[0]}, {all[kDirection]});
    both.value.insert(both.value.begin(), both.tangent[0]);
    return std::move(both.value);
  };
  const Lifting none(nullptr);
  const OrdinaryOps ordinary;
  return trace_with_guards(name_of(kind), tangent, arguments);
}

FoundPattern search(const TangentProgram& traced, int64_t most_entries) {
  const Spec& x = traced.direction();
  Adjacency found = dependence_of(traced.program, {TangentProgram::kDirection}, 1, most_entries);
  if (traced.kind == Derivative::hessian) found = symmetrised(found);
  if (found.entries() > most_entries) throw TooDense();
  const Tensor zeros = zeros_for({{found.entries()}, x.dtype, x.device});
  return {make_matrix(make_pattern(found.columns, std::move(found.starts),
                                   Indices(found.indices.begin(), found.indices.end())),
                      zeros),
          std::ranges::count(traced.program.instructions, &guard_op(), &Instruction::op) > 0};
}

}  // namespace

// An entry has a value, indices and a colour, and the products that it is read from.
int64_t entries_that_fit() {
  constexpr double kBytesPerEntry = 128;
  return static_cast<int64_t>(usable_memory() / kBytesPerEntry);
}

TangentProgram::TangentProgram(Derivative derivative, const VectorFunction& f, In x,
                               const TensorList& rest)
    : Trace(traced_tangent(derivative, f, x, rest)), kind(derivative) {}

TensorList differentiand(Derivative kind, const VectorFunction& f, In x, const TensorList& rest) {
  const auto real_result = [&](In at) {
    const Tensor y = f(at, rest);
    if (is_complex(x.dtype()) || is_complex(y.dtype())) {
      fail<DTypeError>(name_of(kind), ": the ", is_complex(x.dtype()) ? "argument" : "result",
                       " is complex; split it into its real and imag parts");
    }
    if (kind == Derivative::hessian && y.size() != 1)
      fail<ShapeError>(name_of(kind), ": the function must give one number, not ", y.size());
    return is_inexact(y.dtype()) ? y : y.astype(x.dtype());
  };
  if (kind == Derivative::jacobian) return just(real_result(x));
  const auto both = value_and_grad([&](In at) { return reshape(real_result(at), {}); })(x);
  return {both.grad, both.value};
}

std::optional<FoundPattern> find_pattern(Derivative kind, const VectorFunction& f, In x,
                                         const TensorList& rest, int64_t most_entries) {
  try {
    return search({kind, f, x, rest}, std::min(most_entries, entries_that_fit()));
  } catch (const TooDense&) {
    return std::nullopt;
  } catch (const TraceError&) {
    return std::nullopt;
  } catch (const UnsupportedError&) {
    return std::nullopt;
  }
}

FoundPattern require_pattern(Derivative kind, const VectorFunction& f, In x,
                             const TensorList& rest) {
  return TangentProgram(kind, f, x, rest).pattern();
}

FoundPattern TangentProgram::pattern() const {
  try {
    return search(*this, entries_that_fit());
  } catch (const TooDense&) {
    fail<MemoryError>(name_of(kind), ": the pattern, with its ", direction().shape[0],
                      " columns, is too dense for this machine's memory, which has room for ",
                      entries_that_fit(),
                      " entries. A sum or FFT that feeds many results, a sort, an index that "
                      "depends on the argument or a long loop can make it so; jvp, vjp and hvp "
                      "give products without the matrix");
  }
}

}  // namespace cotan::detail
