#include "compile/passes/scan_passes.hpp"

#include <algorithm>
#include <set>

#include "compile/passes/expand.hpp"
#include "compile/passes/product_sums.hpp"
#include "cotan/contraction.hpp"
#include "cotan/structure.hpp"
#include "ir/slot_map.hpp"
#include "ir/standalone.hpp"

namespace cotan::detail {
namespace {

using Kind = OpTraits::Kind;

void hoist_invariants(ScanEditor& loop) {
  Program& body = loop.body;
  const std::vector<bool> invariant = loop.invariants();
  SlotMap outside(body, loop.outer);
  for (const auto [inner, outer] : loop.shared) outside.bind(inner, outer);
  for (Instruction& at : body.instructions) {
    if (at.results.empty() || !invariant[at.results[0]]) continue;
    loop.before.push_back(outside(at));
    // A broadcast is cheaper inside the kernel that reads it.
    int64_t given = 0;
    for (const int slot : at.operands) given += count_at(body, slot);
    if (traits_of(at).kind != Kind::opaque && count_at(body, at.results[0]) > given) continue;
    for (const int slot : at.results) loop.shared.push_back({slot, outside(slot)});
    at.op = nullptr;
  }
  std::erase_if(body.instructions, [](const Instruction& at) { return at.op == nullptr; });
}

/// Finds a carry that only adds up matrix products, and leaves them to one long product after the
/// loop.
class ProductSums {
 public:
  explicit ProductSums(ScanEditor& loop) : loop_(loop), body_(loop.body), sums_(body_) {}

  /// Whether the carry is needed no more.
  bool hoist(const ScanEditor::Carry& carry) {
    const Shape& shape = shape_at(body_, carry.input.inner);
    if (sums_.uses(carry.input.inner) != 1 || sums_.uses(carry.output.inner) != 1) return false;
    std::vector<int> terms = sums_.terms_of(carry.output.inner);
    if (std::erase(terms, carry.input.inner) != 1 || terms.empty() ||
        !std::ranges::all_of(terms, [&](int slot) { return sums_.is_thin_product(slot, shape); }))
      return false;

    std::vector<Factor> factors;
    Slots operands{carry.input.outer};
    for (const int term : terms) {
      for (const int slot : sums_.maker(term)->operands)
        operands.push_back(loop_.stack_of(factors.emplace_back(factor_at(slot)).base));
    }
    const auto total = [&](const TensorList& x) {
      Tensor sum = x[0];
      for (std::size_t i = 0; i < factors.size(); i += 2) {
        const Tensor a = matrix_transpose(viewed(x[i + 1], factors[i]));
        const Tensor b = viewed(x[i + 2], factors[i + 1]);
        sum += matmul(transpose(reshape(a, {-1, shape[0]})), reshape(b, {-1, shape[1]}));
      }
      return sum;
    };
    append_traced(total, operands, carry.output.outer, loop_.outer, loop_.after);
    return true;
  }

 private:
  /// A value of the body, as views of another, the last one first.
  struct Factor {
    int base;
    std::vector<const Instruction*> views = {};
  };

  Factor factor_at(int slot) const {
    Factor factor{slot};
    for (const Instruction* at; (at = sums_.maker(factor.base)) != nullptr && is_view(*at) &&
                                count_at(body_, at->operands[0]) == count_at(body_, slot);) {
      factor.views.push_back(at);
      factor.base = at->operands[0];
    }
    return factor;
  }

  Tensor viewed(Tensor stack, const Factor& factor) const {
    constexpr bool kBatched[] = {true};
    for (auto at = factor.views.rbegin(); at != factor.views.rend(); ++at)
      stack = (*at)->op->batch({(*at)->attrs, Borrowed(stack), kBatched, loop_.steps()})[0];
    return stack;
  }

  ScanEditor& loop_;
  const Program& body_;
  Summands sums_;
};

}  // namespace

void improve_scans(Program& program, PassCache& passes) {
  std::map<int, ScanEditor> loops;  // by instruction
  std::vector<int> stacked_by(program.slots.size(), -1);
  for (int i = 0; i < length(program.instructions); ++i) {
    const ControlFlow* flow = control_flow_of(program.instructions[i]);
    if (flow == nullptr || flow->kind != ControlFlow::Kind::scan || flow->steps < 2) continue;
    ScanEditor& loop = loops.try_emplace(i, program, program.instructions[i], passes).first->second;
    // Only a loop whose stacks this one reads can have computed the same values.
    std::set<int> sources;
    for (const auto& input : loop.sliced) sources.insert(stacked_by[input.outer]);
    sources.erase(-1);
    for (const int source : sources) share_values(loops.at(source), loop);
    stacked_by.resize(program.slots.size(), -1);
    for (const auto& stack : loop.stacks) stacked_by[stack.outer] = i;
  }
  if (loops.empty()) return;
  for (auto& [position, loop] : loops) {
    loop.body.outputs = {};
    for (const auto& carry : loop.carries) loop.body.outputs.push_back(carry.output.inner);
    for (const auto& stack : loop.stacks) loop.body.outputs.push_back(stack.inner);
    ProductSums sums(loop);
    if (!is_standalone())
      std::erase_if(loop.carries, [&](const auto& carry) { return sums.hoist(carry); });
    hoist_invariants(loop);
  }

  // Backwards, since what a loop has to stack depends on what the later ones still read.
  std::vector<bool> wanted(program.slots.size());
  for (const int slot : program.outputs) wanted[slot] = true;
  std::vector<Instruction> all;
  const auto keep = [&](Instruction at) {
    if (!at.op->checks_values &&
        std::ranges::none_of(at.results, [&](int slot) { return wanted[slot]; }))
      return;
    for (const int slot : at.operands) wanted[slot] = true;
    all.push_back(std::move(at));
  };
  for (int i = length(program.instructions); i-- > 0;) {
    const auto loop = loops.find(i);
    if (loop == loops.end()) {
      keep(program.instructions[i]);
      continue;
    }
    ScanEditor& editor = loop->second;
    std::for_each(editor.after.rbegin(), editor.after.rend(), keep);
    const std::vector<Instruction> before = std::move(editor.before);
    keep(std::move(editor).finish(wanted));
    std::for_each(before.rbegin(), before.rend(), keep);
  }
  program.instructions.assign(all.rbegin(), all.rend());
}

}  // namespace cotan::detail
