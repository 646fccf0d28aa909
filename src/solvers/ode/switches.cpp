#include "solvers/ode/switches.hpp"

#include <algorithm>

#include "compile/passes/pipeline.hpp"
#include "solvers/ode/landmarks.hpp"
#include "solvers/ode/switch_log.hpp"
#include "transforms/compile/compiled_program.hpp"

namespace cotan::detail {
namespace {

/// What a value changes with while no side does.
enum Motion : std::uint8_t { kStill = 0, kWithTime = 1, kWithState = 2, kWithCaptures = 4 };
bool moves(int motion) { return (motion & (kWithTime | kWithState)) != 0; }
bool is_timed(int motion) { return (motion & (kWithTime | kWithState)) == kWithTime; }
using Motions = std::vector<int>;

/// The most entries of an op whose kinks are always watched.
constexpr int64_t kFewKinks = 64;

/// A program with its switches in the open. If it has any, its last outputs are their sides and
/// levels, and if they are held, its last inputs are the bounds on the sides.
struct Watched {
  Interpreter program;
  std::vector<Switch> switches;
  Motions outputs;
  Switches::Omissions omissions;
};
struct Setting {
  Spec clock;
  Switches::Kinks kinks;
};
Watched watched(const Program& program, const Motions& inputs, const Setting& setting, bool held);

/// Runs a program's instructions in a trace, and notes the switches on the way.
class SwitchFinder {
 public:
  /// `bounds` are the least and the greatest sides, or empty.
  SwitchFinder(const Setting& setting, Inputs bounds)
      : log(setting.clock, bounds), setting_(setting) {}

  /// `motions` are those of the inputs, and become those of the outputs.
  TensorList run(const Program& program, Inputs inputs, Motions& motions) {
    TensorList values;
    for (const Program::Value& slot : program.slots) values.push_back(slot.constant);
    Motions by_slot(values.size(), kStill);
    std::vector<bool> timed;
    for (const int motion : motions) timed.push_back(is_timed(motion));
    std::vector<bool> centres = centres_of_bumps(program, timed);
    const std::vector<bool> divisors = zeros_of_divisors(program);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      values[program.inputs[i]] = inputs[i];
      by_slot[program.inputs[i]] = motions[i];
    }
    const auto fetch = [&](const Slots& slots) {
      TensorList list;
      motions.clear();
      for (const int slot : slots) {
        list.push_back(values[slot]);
        motions.push_back(by_slot[slot]);
      }
      return list;
    };
    for (const Instruction& instruction : program.instructions) {
      const TensorList x = fetch(instruction.operands);
      const bool divides = !instruction.results.empty() && divisors[instruction.results[0]];
      motion_ = kStill;
      for (const int motion : motions) motion_ |= motion;
      const TensorList y = moves(motion_) && !leaves_out(instruction, x, divides)
                               ? apply(instruction, x, motions, divides)
                               : dispatch(*instruction.op, x, instruction.attrs);
      for (std::size_t k = 0; k < y.size(); ++k) {
        values[instruction.results[k]] = y[k];
        if (instruction.op->differentiable && is_inexact(y[k].dtype()))
          by_slot[instruction.results[k]] = motion_;
      }
      for (const int slot : instruction.operands) {
        if (!centres[slot] || !is_timed(by_slot[slot]) || is_complex(values[slot].dtype()))
          continue;
        centres[slot] = false;
        if (values[slot].size() > 0) log.add_landmark(values[slot]);
      }
    }
    TensorList outputs = fetch(program.outputs);
    return concatenated({outputs, log.sides_and_levels()});
  }

  SwitchLog log;
  Switches::Omissions omissions;

 private:
  bool leaves_out(const Instruction& instruction, Inputs x, bool divides) {
    const std::string_view name = instruction.op->name;
    const bool kink =
        name == "abs" || name == "maximum" || name == "minimum" || name == "max" || name == "min";
    if (!kink || setting_.kinks == Switches::Kinks::all || is_timed(motion_) || divides ||
        is_complex(x[0].dtype()) || std::max(x.front().size(), x.back().size()) <= kFewKinks)
      return false;
    return omissions.kinks = true;
  }
  void hides_jumps() {
    omissions.jumps = true;
    omissions.moving_jumps |= motion_ != kWithTime;
  }

  TensorList apply(const Instruction& instruction, Inputs x, const Motions& motions, bool divides) {
    if (const ControlFlow* flow = control_flow_of(instruction)) {
      if (flow->kind == ControlFlow::Kind::call) return call(*flow, x, motions);
      if (flow->kind == ControlFlow::Kind::cond) return branch(*flow, x, motions);
      if (flow->kind == ControlFlow::Kind::scan && flow->steps > 0) return loop(*flow, x, motions);
      hides_jumps();
      return dispatch(*instruction.op, x, instruction.attrs);
    }
    TensorList y = dispatch(*instruction.op, x, instruction.attrs);
    if (y[0].size() == 0) return y;
    const std::string_view name = instruction.op->name;
    const Tensor acted = log.apply(instruction, x, y[0], is_timed(motion_));
    if (acted.defined()) return log.holds() ? just(acted.astype(y[0].dtype())) : y;
    const bool has_cut =
        is_complex(y[0].dtype()) && (name == "sqrt" || name == "log" || name == "pow");
    // A length that divides its vector leaves a direction, which jumps at the origin.
    const bool is_length = name == "sqrt" || name == "norm" || name == "hypot" || name == "abs";
    if ((is_length && divides) || name == "rsqrt" || name == "phase" || has_cut ||
        name == "user_op" || name == "on_reals" || name == "solved" || name == "argsort")
      hides_jumps();
    // Behind stop_gradient, no derivative is wanted.
    omissions.jumps |= !instruction.op->differentiable;
    return y;
  }

  // ---- Sub-programs

  Watched inner(const Program& program, const Motions& motions) {
    Watched found = watched(program, motions, setting_, log.holds());
    omissions.kinks |= found.omissions.kinks;
    omissions.jumps |= found.omissions.jumps;
    omissions.moving_jumps |= found.omissions.moving_jumps;
    return found;
  }
  /// y without the sides and levels at its end, which are noted.
  TensorList absorbed(TensorList y, const std::vector<Switch>& more) {
    if (more.empty()) return y;
    log.add(y[y.size() - 2], y.back(), more);
    y.resize(y.size() - 2);
    return y;
  }

  TensorList call(const ControlFlow& flow, Inputs x, const Motions& motions) {
    const Watched body = inner(flow.programs[0], motions);
    TensorList inputs = concatenated({x, log.bounds_for({length(body.switches)})});
    const auto* compiled = dynamic_cast<const CompiledProgram*>(&flow);
    return absorbed(compiled != nullptr ? compiled->variant(*body.program.program())->call(inputs)
                                        : body.program.run(inputs).outputs,
                    body.switches);
  }

  // The switches of the branch that does not run stand still.
  TensorList branch(const ControlFlow& flow, Inputs x, const Motions& motions) {
    const Motions shared(motions.begin() + 1, motions.end());
    const Watched first = inner(flow.programs[0], shared), second = inner(flow.programs[1], shared);
    std::vector<Switch> both = first.switches;
    both.insert(both.end(), second.switches.begin(), second.switches.end());
    const auto running = [&](const Watched& one, int64_t before) {
      return [&, before](const TensorList& inputs) {
        const int64_t own = length(one.switches);
        TensorList y =
            one.program.run(concatenated({inputs, log.bounds_for({own}, before)})).outputs;
        if (both.empty()) return y;
        if (own == 0)
          y.resize(y.size() + 2, zeros_for({{0}, setting_.clock.dtype, setting_.clock.device}));
        for (std::size_t k = y.size() - 2; k < y.size(); ++k)
          y[k] = pad_along(y[k], 0, before, length(both) - before - own);
        return y;
      };
    };
    return absorbed(cond_leaves(x[0], running(first, 0), running(second, length(first.switches)),
                                as_list(x.subspan(1))),
                    both);
  }

  TensorList loop(const ControlFlow& flow, Inputs x, Motions motions) {
    for (int k = 0; k < flow.carries; ++k) motions[k] = is_inexact(x[k].dtype()) ? motion_ : kStill;
    const Watched body = inner(flow.programs[0], motions);
    const std::size_t own = flow.carries + flow.sliced;
    const TensorList bounds = log.bounds_for({flow.steps, length(body.switches)});
    std::vector<Switch> all;
    for (int64_t i = 0; i < flow.steps; ++i)
      all.insert(all.end(), body.switches.begin(), body.switches.end());
    const auto step = [&](const TensorList& inputs) {
      return body.program
          .run(concatenated(
              {Inputs(inputs).first(own), x.subspan(own), Inputs(inputs).subspan(own)}))
          .outputs;
    };
    return absorbed(traced_scan("scan", step, as_list(x.first(flow.carries)),
                                concatenated({x.subspan(flow.carries, flow.sliced), bounds}),
                                flow.steps, {.reverse = flow.reversed}),
                    all);
  }

  const Setting& setting_;

  int motion_ = kStill;  // of the instruction at hand
};

/// With `count` held switches, or with free ones if that is 0.
Watched traced_with(const Program& program, Motions motions, const Setting& setting,
                    int64_t count) {
  Specs specs;
  for (const int slot : program.inputs) specs.push_back(program.slots[slot].spec);
  const std::size_t own = specs.size();
  if (count > 0) specs.resize(own + 2, {{count}, setting.clock.dtype, setting.clock.device});
  std::optional<SwitchFinder> finder;
  const auto body = [&](const TensorList& x) {
    return finder.emplace(setting, Inputs(x).subspan(own))
        .run(program, Inputs(x).first(own), motions);
  };
  Trace traced = trace("odeint", body, specs);
  return {Interpreter(simplified(std::move(traced.program))), std::move(finder->log.switches),
          motions, finder->omissions};
}

Watched watched(const Program& program, const Motions& inputs, const Setting& setting, bool held) {
  Watched free = traced_with(program, inputs, setting, 0);
  return held && !free.switches.empty()
             ? traced_with(program, inputs, setting, length(free.switches))
             : free;
}

}  // namespace

Switches::Switches(const Interpreter& slope, Kinks watched_kinks, bool y_is_known) {
  const Program& program = *slope.program();
  const Setting setting{program.slots[program.inputs[1]].spec, watched_kinks};
  Motions motions{y_is_known ? kWithTime : kWithState, kWithTime};
  motions.resize(program.inputs.size(), kWithCaptures);
  const Watched found = traced_with(program, motions, setting, 0);
  count = length(found.switches);
  follows_clock = (found.outputs[0] & kWithTime) != 0;
  omitted = found.omissions;
  if (count == 0) return;

  free = found.program;
  held = traced_with(program, motions, setting, count).program;
  const auto mask = [&](const auto& test) {
    std::vector<bool> flags;
    flags.reserve(count);
    for (const Switch one : found.switches) flags.push_back(test(one));
    return from_vector(flags).to(setting.clock.device);
  };
  timed = mask([](Switch one) { return one.timed; });
  stairs = mask([](Switch one) { return one.form == Switch::Form::stairs; });
  kinks = mask([](Switch one) { return one.form == Switch::Form::kink; });
}

}  // namespace cotan::detail
