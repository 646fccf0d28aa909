#include "export/kernels.hpp"

#include <algorithm>

#include "compile/passes/speculate.hpp"
#include "export/prepare.hpp"
#include "ir/standalone.hpp"
#include "kernel/c99_dialect.hpp"
#include "kernel/passes.hpp"
#include "ops/support.hpp"

namespace cotan::detail {
namespace {

/// The work of the roots that would be unrolled, each once, in additions.
double unrolled_work(const Dataflow& flow, Dataflows& others) {
  double work = 0;
  for (const int root : flow.roots) {
    if (const ControlFlow* inner = control_flow_of(flow.program.instructions[root])) {
      for (const Program& body : inner->programs) work += unrolled_work(others.of(body), others);
      continue;
    }
    double points = 1;
    for (const GridAxis& axis : flow[root].grid.axes) {
      const double more = points * static_cast<double>(axis.extent);
      if (Standalone::unrolls(more, axis.extent)) points = more;
    }
    work += points * std::min(flow[root].cost, 100.0);
  }
  return work;
}

LoweredKernel lowered(const Dataflow& flow, Dataflows& flows, bool may_fail) {
  for (const int root : flow.roots) {
    const Instruction& at = flow.program.instructions[root];
    if (flow[root].grid.form == OpGrid::Form::library && at.op != &guard_op()) {
      fail<UnsupportedError>("export_c: ", at.op->label(at.attrs),
                             " cannot be exported: ", flow[root].grid.why);
    }
  }
  LoweredKernel whole = lower_whole(flow, flows);
  ir::Kernel& kernel = whole.kernel;
  if (std::ranges::any_of(kernel.buffers, is_complex, &ir::Buffer::dtype) ||
      std::ranges::any_of(kernel.nodes, is_complex, &ir::Node::dtype))
    kernel = ir::split_complex(kernel);
  if (ir::has_edges(kernel)) kernel = ir::split_loops(kernel);
  kernel = ir::simplify_scalars(kernel, may_fail);
  if (may_fail) {
    ir::order_by_results(kernel);
    kernel = ir::watch_outputs(kernel);
    whole.arguments.push_back({.output = length(flow.program.outputs) + 1});
  }
  return whole;
}

LoweredKernel with_loops(const Program& program, bool may_fail) {
  Dataflows flows;
  return lowered(flows.of(program), flows, may_fail);
}

bool is_short(const LoweredKernel& code) {
  return ir::code_length(code.kernel) <= ir::kLongestC99Function;
}

/// Unrolled if that leaves it one function.
LoweredKernel fastest(const Program& program, bool may_fail) {
  // Most of such work is on zeros, and drops out.
  constexpr double kMostWork = 50.0 * ir::kLongestC99Function;
  {
    const Standalone unrolling(true);
    Dataflows flows;
    if (const Dataflow& flow = flows.of(program); unrolled_work(flow, flows) <= kMostWork) {
      if (LoweredKernel code = lowered(flow, flows, may_fail); is_short(code)) return code;
    }
  }
  return with_loops(program, may_fail);
}

}  // namespace

ExportedKernels kernels_for_export(const Program& traced) {
  const Standalone standalone;
  const Program program = prepared_for_export(traced);
  LoweredKernel exact = with_loops(program, false);
  // A second copy of long code would cost more in size than it gains in time.
  if (ir::code_length(exact.kernel) > 2 * ir::kLongestC99Function) return {std::move(exact)};
  if (std::optional<Program> twin = speculative(program)) {
    twin->outputs
        .pop_back();  // its verdict, since the kernel looks at the outputs as it writes them
    if (LoweredKernel quick = fastest(*twin, true); is_short(quick))
      return {std::move(exact), std::move(quick)};
  }
  return {fastest(program, false)};
}

}  // namespace cotan::detail
