#include "devices/gpu/loops.hpp"

#include <algorithm>

#include "devices/gpu/loop_source.hpp"

namespace cotan::detail::gpu {
namespace {

using Kind = Stream::Kind;

// CUDA and HIP both take 4 KB of arguments, and HIP adds some of its own.
constexpr int64_t kMostTableWords = 480;

// The stores that are wanted, and what they need.
LoopKernel part_of(const LoopKernel& kernel, FunctionRef<bool(const Stream&)> is_wanted) {
  std::vector<bool> used(kernel.terms.size());
  for (std::size_t t = used.size(); t-- > 0;) {
    const Term& term = kernel.terms[t];
    if (term.has_effect()) used[t] = is_wanted(kernel.streams[term.place]);
    for (const int operand : term.operands) used[operand] = used[operand] || used[t];
  }
  LoopKernel part{kernel.extents, {}, {}};
  std::vector<int> positions(used.size()), places(kernel.streams.size(), -1);
  for (std::size_t t = 0; t < used.size(); ++t) {
    if (!used[t]) continue;
    positions[t] = length(part.terms);
    Term& term = part.terms.emplace_back(kernel.terms[t]);
    for (int& operand : term.operands) operand = positions[operand];
    if (term.place < 0) continue;
    if (places[term.place] < 0) {
      places[term.place] = length(part.streams);
      part.streams.push_back(kernel.streams[term.place]);
    }
    term.place = places[term.place];
  }
  return part;
}

Coordinates broadcast_index(const Shape& shape, int rank) {
  Coordinates index(shape.size());
  for (int k = 0; k < length(shape); ++k) {
    if (shape[k] != 1) index[k] = {rank - length(shape) + k, 0, 1};
  }
  return index;
}

void add_load(LoopKernel& kernel, const Spec& x) {
  const int place = length(kernel.streams);
  kernel.streams.push_back(
      {Kind::read, x.dtype, place, x.shape, broadcast_index(x.shape, length(kernel.extents))});
  kernel.terms.push_back({.kind = Term::Kind::load, .dtype = x.dtype, .place = place});
}

// Of the latest term.
void add_store(LoopKernel& kernel, Kind kind, const Shape& shape, ReduceFn fn = {}) {
  const DType dtype = kernel.terms.back().dtype;
  kernel.terms.push_back({.kind = Term::Kind::store,
                          .dtype = dtype,
                          .operands = {length(kernel.terms) - 1},
                          .place = length(kernel.streams)});
  kernel.streams.push_back({kind, dtype, 0, shape, broadcast_index(shape, length(shape)), fn});
}

}  // namespace

std::vector<LoopKernel> passes_of(const LoopKernel& kernel) {
  std::vector<Dims> sets;
  for (const Stream& stream : kernel.streams) {
    if (stream.kind == Kind::reduce && std::ranges::count(sets, reduced_axes(kernel, stream)) == 0)
      sets.push_back(reduced_axes(kernel, stream));
  }
  if (sets.empty()) sets.emplace_back();
  std::vector<LoopKernel> passes;
  for (const Dims& set : sets) {
    passes.push_back(part_of(kernel, [&](const Stream& stream) {
      return stream.kind == Kind::write ? set == sets.back() : set == reduced_axes(kernel, stream);
    }));
    if (LoopLayout::most_table_words(passes.back()) > kMostTableWords) return {};
  }
  return passes;
}

void launch_pass(const GpuBackend& backend, const LoopKernel& pass, Inputs inputs, Inputs outputs) {
  Gpu& gpu = backend.gpu();
  LoopLayout layout(pass, inputs, outputs);
  if (layout.grid().blocks == 0) return;
  struct Partials {
    ReduceFn fn;
    Tensor values;
  };
  std::map<int, Partials> partials;  // by output
  for (int s = 0; s < length(pass.streams); ++s) {
    const Stream& stream = pass.streams[s];
    if (stream.kind == Kind::read) gpu.require_own(inputs[stream.tensor]);
    if (stream.kind != Kind::reduce || layout.parts() == 1) continue;
    Partials& own = partials[stream.tensor];
    if (!own.values.defined())
      own = {stream.fn, gpu.allocate({layout.parts(), element_count(stream.shape)}, stream.dtype)};
    layout.redirect(s, own.values);
  }
  void* kernel =
      gpu.kernel(loop_key(pass, layout.form), [&] { return loop_source(pass, layout.form); });
  const std::vector<int64_t> table = layout.table();
  gpu.run(kernel, layout.grid(), {Argument(table.data(), table.size() * sizeof table[0])});
  for (const auto& [output, own] : partials)
    backend.reduce(own.fn, own.values, {0}, outputs[output]);
}

Source pass_source(const LoopKernel& pass) {
  return loop_source(pass, LoopLayout(pass, {}, {}).form);
}

LoopKernel elementwise_kernel(Term work, std::span<const Spec> inputs, const Spec& out) {
  LoopKernel kernel{out.shape, {}, {}};
  for (const Spec& x : inputs) {
    work.operands.push_back(length(kernel.terms));
    add_load(kernel, x);
  }
  work.dtype = out.dtype;
  if (work.kind == Term::Kind::map || inputs[0].dtype != out.dtype)
    kernel.terms.push_back(std::move(work));
  add_store(kernel, Kind::write, out.shape);
  return kernel;
}

LoopKernel reduction_kernel(ReduceFn fn, const Spec& x, const Dims& axes) {
  LoopKernel kernel{x.shape, {}, {}};
  add_load(kernel, x);
  Shape kept = x.shape;
  for (const int64_t axis : axes) kept[axis] = 1;
  add_store(kernel, Kind::reduce, kept, fn);
  return kernel;
}

}  // namespace cotan::detail::gpu
