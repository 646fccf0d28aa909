#include "compile/passes/speculate.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "ad/singular.hpp"
#include "compile/instructions.hpp"
#include "compile/passes/expand.hpp"
#include "compile/passes/multiply_add.hpp"
#include "compile/passes/pipeline.hpp"
#include "cotan/elementwise.hpp"
#include "cotan/reduction.hpp"
#include "devices/jit/kernel_checks.hpp"
#include "ir/control_flow.hpp"
#include "ir/standalone.hpp"

namespace cotan::detail {
namespace {

using Kind = OpTraits::Kind;

/// What the rest of the program asks of a value.
enum class Demand : std::uint8_t { nothing, right_or_nan, right };
using Demands = std::vector<Demand>;

bool is_strong_product(const Instruction& at) {
  return is_map(&at, MapFn::strong_multiply) || is_map(&at, MapFn::propagate);
}

/// The attributes of the multiply_add that stands for a strong product.
Attrs kind_of(const Instruction& product) {
  return {.mode = is_standalone() && is_map(&product, MapFn::propagate) ? 1 : 0};
}

/// Whether a NaN in that operand makes a NaN of all that depends on it, and does nothing else.
bool hands_on_nan(const Program& program, const Instruction& at, int operand) {
  const auto dtype = [&](int k) { return program.slots[at.operands[k]].spec.dtype; };
  if (!is_inexact(dtype(operand)) || at.results.size() != 1 ||
      !is_inexact(program.slots[at.results[0]].spec.dtype))
    return false;
  const OpTraits traits = traits_of(at);
  if (traits.kind == Kind::map) {
    using enum MapFn;
    constexpr MapFn kByParts[] = {add,  subtract, negate, multiply, strong_multiply,
                                  conj, real,     imag,   where,    propagate};
    return is_complex(dtype(operand)) ? std::ranges::count(kByParts, traits.map) > 0
                                      : traits.map != pow && traits.map != hypot;
  }
  if (traits.kind != Kind::opaque) return traits.kind != Kind::composite;
  if (at.op == &multiply_add_op()) return true;
  switch (at.op->family) {
    case Primitive::scan:
    case Primitive::fft: return true;
    // The right-hand side. That of a general system follows the order of the rows.
    case Primitive::solve_triangular: return operand == 1;
    case Primitive::lu: return operand == 3 && is_integer(dtype(2));
    default: break;
  }
  const Coupling coupling = coupling_of(*at.op, at.attrs);
  return coupling == Coupling::selection || coupling == Coupling::product;
}

/// With all composite ops expanded. Nothing unless all of it is cotan's own code for the CPU.
std::optional<Program> if_repeatable(const Program& traced) {
  Program program = simplified(expand_composites(traced));
  for (const Program::Value& slot : program.slots) {
    if (slot.spec.device != Device::cpu() || is_multiprecision(slot.spec.dtype))
      return std::nullopt;
  }
  for (Instruction& at : program.instructions) {
    const ControlFlow* flow = control_flow_of(at);
    if (flow == nullptr) {
      if (holds_code(*at.op, at.attrs)) return std::nullopt;
      continue;
    }
    std::vector<Program> bodies;
    for (const Program& body : flow->programs) {
      std::optional<Program> own = if_repeatable(body);
      if (!own) return std::nullopt;
      bodies.push_back(std::move(*own));
    }
    at.attrs.object = flow->with_programs(std::move(bodies), flow->carries, flow->sliced);
  }
  return program;
}

/// One program's twin. It is written backwards, since the demands on a value come from its uses.
class Twin {
 public:
  Twin(const Program& original, const Demands& of_outputs)
      : program{original.slots, original.inputs, original.outputs, {}},
        original_(original),
        makers_(original.slots.size()),
        uses_(original.slots.size()),
        uses_as_factor_(original.slots.size()),
        rare_(original.slots.size(), -1),
        one_hot_(original.slots.size()) {
    std::ranges::for_each(original.instructions, [&](const Instruction& at) { survey(at); });
    for (int k = 0; k < length(of_outputs); ++k) {
      ask(original.outputs[k], of_outputs[k]);
      ++uses_[original.outputs[k]];
    }
    std::for_each(original.instructions.rbegin(), original.instructions.rend(),
                  [&](const Instruction& at) { rewrite(at); });
    std::ranges::reverse(program.instructions);
  }

  Demand demand(int slot) const { return slot < length(demands_) ? demands_[slot] : Demand(); }

  Program program;
  /// In additions.
  double saved = 0;
  /// The slots in which it may put a NaN of its own.
  std::set<int> guessed;

 private:
  using Code = std::vector<Instruction>;

  const Spec& spec_at(int slot) const { return original_.slots[slot].spec; }

  bool is_number(int slot, double number) const {
    const Tensor& x = original_.slots[slot].constant;
    return x.defined() && dims(x).empty() && !is_complex(x.dtype()) && x.item() == number;
  }

  void survey(const Instruction& at) {
    for (const int slot : at.results) makers_[slot] = &at;
    for (const int slot : at.operands) {
      ++uses_[slot];
      uses_as_factor_[slot] += is_strong_product(at) ? 1 : 0;
    }
    if (is_map(&at, MapFn::equal)) one_hot_[at.results[0]] = count_at(original_, at.results[0]);
    if (is_view(at) || is_strong_product(at) || is_map(&at, MapFn::multiply) ||
        is_map(&at, MapFn::negate) || traits_of(at).kind == Kind::convert) {
      for (const int slot : at.operands)
        one_hot_[at.results[0]] = std::max(one_hot_[at.results[0]], one_hot_[slot]);
    }
    if (at.op == &rarely_op()) rare_[at.results[0]] = at.operands[0];
    if (is_map(&at, MapFn::bit_and))
      rare_[at.results[0]] = std::max(rare_[at.operands[0]], rare_[at.operands[1]]);
    if (is_map(&at, MapFn::divide) && is_number(at.operands[0], 1))
      inverted_.insert(at.operands[1]);
  }

  // The cotangent of a maximum, spread over rows. Kernels skip most of those if the product is
  // strong (kernel/skip_zeros.cpp).
  bool skips_rows(const Instruction& at) const {
    constexpr int64_t kShortestRow = 8;
    const int64_t count = one_hot_[at.results[0]];
    return count > 0 && kShortestRow * count <= count_at(original_, at.results[0]);
  }
  bool is_relaxed_product(const Instruction* at) const {
    return at != nullptr && is_strong_product(*at) && !skips_rows(*at);
  }

  void ask(int slot, Demand wanted) {
    demands_.resize(program.slots.size());
    demands_[slot] = std::max(demands_[slot], wanted);
  }

  void rewrite(const Instruction& at) {
    Demand wanted = at.op->checks_values ? Demand::right : Demand::nothing;
    for (const int slot : at.results) wanted = std::max(wanted, demand(slot));
    if (wanted != Demand::nothing && control_flow_of(at) != nullptr) return rewrite_flow(at);

    Code code;
    const bool may_guess = wanted == Demand::right_or_nan && at.results.size() == 1 &&
                           is_inexact(spec_at(at.results[0]).dtype) && !spec_at(at.results[0]).weak;
    if (may_guess) relax(at, code);
    if (code.empty()) {
      code.push_back(at);
    } else {
      constexpr double kSavedPerElement = 3;
      saved += kSavedPerElement * static_cast<double>(count_at(program, at.results[0]));
      guessed.insert(at.results[0]);
    }
    for (auto own = code.rbegin(); own != code.rend(); ++own) {
      for (int k = 0; k < length(own->operands) && wanted != Demand::nothing; ++k) {
        ask(own->operands[k], hands_on_nan(program, *own, k) ? wanted : Demand::right);
      }
      program.instructions.push_back(std::move(*own));
    }
  }

  // Appends the cheaper form, if there is one.
  void relax(const Instruction& at, Code& code) {
    const Slots& x = at.operands;
    const int result = at.results[0];
    const auto number = [&](double value) {
      return program.add_slot({{}, spec_at(result).dtype}, scalar_like(value, spec_at(result)));
    };
    const auto append = [&](const Slots& inputs, FunctionRef<Tensor(const TensorList&)> f) {
      append_traced(f, inputs, result, program, code);
    };

    // Adding zero gives the +0 of a strong product.
    if (is_relaxed_product(&at))
      return code.push_back({&multiply_add_op(), kind_of(at), {x[0], x[1], number(0)}, {result}});
    for (int k = 0; k < 2 && is_map(&at, MapFn::add); ++k) {
      const Instruction* term = makers_[x[k]];
      if (is_relaxed_product(term) && uses_[x[k]] == 1 && spec_at(x[k]) == spec_at(result))
        return code.push_back({&multiply_add_op(),
                               kind_of(*term),
                               {term->operands[0], term->operands[1], x[1 - k]},
                               {result}});
    }
    if (is_map(&at, MapFn::where) && rare_[x[0]] >= 0 &&
        broadcast_shapes("where", spec_at(rare_[x[0]]).shape, spec_at(x[2]).shape) ==
            spec_at(result).shape) {
      const Instruction* marked = makers_[x[1]];
      if (marked != nullptr && traits_of(*marked).kind == Kind::identity &&
          marked->operands[0] == x[2])
        return code.push_back({marked->op, marked->attrs, {x[2]}, {result}});
      return code.push_back({at.op, at.attrs, {rare_[x[0]], number(NAN), x[2]}, {result}});
    }
    if (is_strong_quotient(at) || is_sum_of_marks(at))
      return append({x[2]}, [](const TensorList& y) { return y[0] + 0.0; });
    // A slope shares the reciprocal of its divisor, which turns into NaN if it overflows.
    if (is_map(&at, MapFn::divide) && !is_complex(spec_at(result).dtype) && !is_number(x[0], 1) &&
        uses_as_factor_[result] == uses_[result] &&
        (inverted_.contains(x[1]) || count_at(program, x[1]) < count_at(program, result)))
      append(x, [](const TensorList& y) { return y[0] * infinite_as_nan(1.0 / y[1]); });
  }

  // where((a == -b) & ~isfinite(b), a, a + b), whose sum is NaN wherever the mask holds.
  bool is_sum_of_marks(const Instruction& at) const {
    const auto operand = [&](const Instruction* of, MapFn fn, int k) {
      return is_map(of, fn) ? of->operands[k] : -1;
    };
    const auto maker = [&](int slot) { return slot < 0 ? nullptr : makers_[slot]; };
    const Instruction *mask = maker(operand(&at, MapFn::where, 0)),
                      *sum = maker(operand(&at, MapFn::where, 2)),
                      *opposed = maker(operand(mask, MapFn::bit_and, 0)),
                      *infinite = maker(operand(mask, MapFn::bit_and, 1));
    const int a = operand(sum, MapFn::add, 0), b = operand(sum, MapFn::add, 1);
    return a >= 0 && operand(opposed, MapFn::equal, 0) == a &&
           operand(maker(operand(opposed, MapFn::equal, 1)), MapFn::negate, 0) == b &&
           operand(maker(operand(infinite, MapFn::bit_not, 0)), MapFn::isfinite, 0) == b;
  }

  // where(d == 0, 0, d / x)
  bool is_strong_quotient(const Instruction& at) const {
    if (!is_map(&at, MapFn::where)) return false;
    const Instruction *test = makers_[at.operands[0]], *quotient = makers_[at.operands[2]];
    return is_map(test, MapFn::equal) && is_map(quotient, MapFn::divide) &&
           test->operands[0] == quotient->operands[0] && is_number(test->operands[1], 0) &&
           is_number(at.operands[1], 0);
  }

  // What a step asks of a carry, the step before must give.
  void rewrite_flow(Instruction at) {
    const ControlFlow& flow = *control_flow_of(at);
    const bool is_while = flow.kind == ControlFlow::Kind::while_loop,
               is_scan = flow.kind == ControlFlow::Kind::scan;
    const int carries = carries_of(at, flow);
    // Only a scan loses the results that nothing needs, and so their code.
    const Demand least = is_scan && flow.steps > 1 ? Demand::nothing : Demand::right_or_nan;
    Demands of_results;
    for (const int slot : at.results) of_results.push_back(std::max(least, demand(slot)));

    std::vector<Twin> bodies;
    for (Demands before; bodies.empty() || before != of_results;) {
      before = of_results;
      bodies.clear();
      for (const Program& body : flow.programs) {
        const Twin& twin =
            bodies.emplace_back(body, is_while && bodies.empty() ? Demands{Demand::right} : before);
        for (int k = 0; k < carries; ++k)
          of_results[k] = std::max(of_results[k], twin.demand(body.inputs[k]));
      }
    }

    const int first = flow.kind == ControlFlow::Kind::cond ? 1 : 0;
    if (first == 1) ask(at.operands[0], Demand::right);
    for (int k = 0; k < carries; ++k) ask(at.operands[k], of_results[k]);
    constexpr double kLikelySteps = 64;
    std::vector<Program> programs;
    for (Twin& twin : bodies) {
      for (int k = 0; k < length(twin.program.inputs); ++k)
        ask(at.operands[first + k], std::max(least, twin.demand(twin.program.inputs[k])));
      saved += twin.saved * (is_scan    ? static_cast<double>(flow.steps)
                             : is_while ? kLikelySteps
                                        : 1);
      if (!twin.guessed.empty()) guessed.insert(at.results.begin(), at.results.end());
      programs.push_back(std::move(twin.program));
    }
    at.attrs.object = flow.with_programs(std::move(programs), flow.carries, flow.sliced);
    program.instructions.push_back(std::move(at));
  }

  const Program& original_;
  // By slot.
  std::vector<const Instruction*> makers_;
  std::vector<int> uses_, uses_as_factor_;
  std::vector<int> rare_;  // a mask that rarely holds, but does wherever this one does; or -1
  std::vector<int64_t> one_hot_;  // the size of a test for equality that it is a multiple of; or 0
  Demands demands_;
  std::set<int> inverted_;  // the slots whose reciprocals the program has
};

/// The outputs that may hold a NaN of the twin's own.
std::set<int> doubtful_outputs(const Twin& twin) {
  std::set<int> doubtful = twin.guessed, outputs;
  const auto is_doubtful = [&](int slot) {
    return doubtful.contains(slot) && is_inexact(twin.program.slots[slot].spec.dtype);
  };
  for (const Instruction& at : twin.program.instructions) {
    if (std::ranges::any_of(at.operands, is_doubtful))
      doubtful.insert(at.results.begin(), at.results.end());
  }
  std::ranges::copy_if(twin.program.outputs, std::inserter(outputs, outputs.end()), is_doubtful);
  return outputs;
}

}  // namespace

std::optional<Program> speculative(const Program& program) {
  const std::optional<Program> whole = if_repeatable(program);
  if (!whole) return std::nullopt;
  Twin twin(*whole, Demands(whole->outputs.size(), Demand::right_or_nan));
  const std::set<int> doubtful = doubtful_outputs(twin);

  // The outputs are read once more, and the inputs cannot be overwritten.
  constexpr double kLeastGain = 2000;
  double cost = is_standalone() ? 0 : kLeastGain;
  for (const int slot : doubtful) cost += 2 * static_cast<double>(count_at(*whole, slot));
  for (const int slot : whole->inputs) cost += static_cast<double>(count_at(*whole, slot));
  if (doubtful.empty() || (twin.saved < cost && jit::KernelChecks::current() == nullptr))
    return std::nullopt;

  const auto total = [](const TensorList& outputs) {
    Tensor all = sum(outputs[0]);
    for (const Tensor& x : Inputs(outputs).subspan(1)) all = all + sum(x);
    return all;
  };
  DType dtype = DType::f32;
  for (const int slot : doubtful) dtype = promote_types(dtype, whole->slots[slot].spec.dtype);
  const int verdict = twin.program.add_slot({{}, dtype});
  append_traced(total, {doubtful.begin(), doubtful.end()}, verdict, twin.program,
                twin.program.instructions);
  twin.program.outputs.push_back(verdict);
  return std::move(twin.program);
}

}  // namespace cotan::detail
