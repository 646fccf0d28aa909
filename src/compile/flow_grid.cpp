// The grid of a loop or branch. An axis belongs to it if every instruction of the body, and the way
// from one step to the next, treats that axis as a batch. Each position along it can then run the
// whole loop by itself: in a lane of a vector, or in a thread.

#include <algorithm>

#include "compile/axis_classes.hpp"
#include "compile/dataflow.hpp"
#include "ir/standalone.hpp"
#include "ops/in_place.hpp"

namespace cotan::detail {
namespace {

using Form = OpGrid::Form;
using Kind = ControlFlow::Kind;

// Without a grid a loop runs on one thread. Past this work in a step, the threads are worth more
// than the library's overhead for each step.
constexpr double kMostSerialWork = 100'000;

/// The work of one step, in the roots that `counts` picks by a program's number and an instruction.
double work_of(const std::vector<const Dataflow*>& bodies,
               FunctionRef<bool(int, const Instruction&)> counts) {
  double work = 0;
  for (int p = 0; p < length(bodies); ++p) {
    for (const int root : bodies[p]->roots)
      work += counts(p, bodies[p]->program.instructions[root]) ? bodies[p]->work(root) : 0;
  }
  return work;
}

bool fits_kernel(const Dataflow& body, Device device) {
  return std::ranges::all_of(body.roots,
                             [&](int root) { return body[root].grid.form != Form::library; }) &&
         std::ranges::all_of(body.program.slots, [&](const Program::Value& slot) {
           return slot.spec.device == device;
         });
}

}  // namespace

Dataflow::Facts facts_of_flow(const Program& program, const Instruction& at, Dataflows& others) {
  const ControlFlow& flow = *control_flow_of(at);
  if (flow.kind == Kind::chunked)
    return {OpGrid::library("it runs large products on chunks of a batch")};
  if (flow.is_seldom && !is_standalone())
    return {OpGrid::library("it seldom runs, and becomes a kernel when it first does")};
  if (const auto obstacle = obstacle_of(program, at); !obstacle.empty())
    return {OpGrid::library(obstacle)};
  std::vector<const Dataflow*> bodies;
  for (const Program& body : flow.programs) {
    if (!fits_kernel(*bodies.emplace_back(&others.of(body)),
                     program.slots[at.results[0]].spec.device))
      return {OpGrid::library("its body has a library call, between kernels")};
  }

  Dataflow::Facts facts{.grid = {.form = Form::block}, .overwrites = carries_of(at, flow)};
  // What is not a carry is copied out of the body.
  double step = 1 + work_of(bodies, [](int, const Instruction&) { return true; });
  for (int k = facts.overwrites; k < length(at.results); ++k)
    step += static_cast<double>(count_at(bodies[0]->program, bodies[0]->program.outputs[k]));

  constexpr double kLikelySteps = 64;
  const double steps = flow.kind == Kind::scan         ? static_cast<double>(flow.steps)
                       : flow.kind == Kind::while_loop ? kLikelySteps
                                                       : 1;
  std::vector<const Program*> programs;
  for (const Dataflow* body : bodies) programs.push_back(&body->program);
  AxisClasses classes(program, at, programs, [&](int p, int i) {
    OpGrid grid = (*bodies[p])[i].grid;
    const Program& body = *programs[p];
    // Whether any example goes on is asked of each part of the batch by itself.
    if (flow.per_example && p == 0 &&
        body.instructions[i].results[0] == bodies[p]->base(body.outputs[0]))
      grid.form = Form::block;
    return grid;
  });
  for (const int which : classes.batch_classes()) {
    GridAxis axis = classes.outside(which);
    AxisInside inside = classes.inside(which);
    // What lacks the axis, such as a counter, is repeated at every position.
    const double repeated = work_of(bodies, [&](int p, const Instruction& root) {
      const auto lacks = [&](int slot) { return inside[p][slot] < 0; };
      return std::ranges::all_of(root.results, lacks) && std::ranges::all_of(root.operands, lacks);
    });
    // So is the copy of such a result. Axes that meet in no result would only multiply the points.
    double copied = 0;
    bool meets_others = false;
    for (int k = 0; k < length(at.results); ++k) {
      const auto has = [&](const GridAxis& own) { return own.results[k] >= 0; };
      meets_others |= has(axis) && std::ranges::all_of(facts.grid.axes, has);
      if (!has(axis) && is_large(program.slots[at.results[k]].spec))
        copied += static_cast<double>(count_at(program, at.results[k])) / std::max(steps, 1.0);
    }
    if (!meets_others ||
        repeated + copied > 32 + 4 * (step - repeated) / static_cast<double>(axis.extent))
      continue;
    facts.grid.axes.push_back(std::move(axis));
    facts.inside.push_back(std::move(inside));
  }

  const double each = step / points_of(facts.grid);
  const bool has_inner_loops = std::ranges::any_of(bodies, [](const Dataflow* body) {
    return std::ranges::any_of(body->program.instructions, control_flow_of);
  });
  // A GPU gives each point at most one block.
  constexpr double kEnoughBlocks = 64;
  const bool is_on_cpu = program.slots[at.results[0]].spec.device == Device::cpu();
  facts.grid.work = each * steps;
  if (is_standalone()) return facts;
  // An inner loop has made this choice for its own steps.
  if ((is_on_cpu ? facts.grid.axes.empty() : points_of(facts.grid) < kEnoughBlocks) &&
      each > kMostSerialWork &&
      (!has_inner_loops || work_of(bodies, [](int, const Instruction& root) {
                             return control_flow_of(root) == nullptr;
                           }) > kMostSerialWork))
    return {OpGrid::library("its steps are large enough for kernels of their own")};
  constexpr double kLargeCall = 4000;
  if (flow.kind == Kind::call && is_on_cpu && each > kLargeCall)
    return {OpGrid::library("it is a large call, whose kernels its equals share")};
  return facts;
}

}  // namespace cotan::detail
