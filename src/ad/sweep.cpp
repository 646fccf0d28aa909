// The reverse sweep over a tape's record.

#include <algorithm>
#include <cmath>
#include <memory>

#include "ad/call.hpp"
#include "ad/finite_check.hpp"
#include "ad/operands.hpp"
#include "ad/record.hpp"
#include "ad/singular.hpp"
#include "ad/sparse_cotangents.hpp"
#include "ad/traced_value.hpp"
#include "cotan/elementwise.hpp"
#include "cotan/structure.hpp"
#include "cotan/tape.hpp"

namespace cotan::detail {
namespace {

using Entry = TapeRecord::Entry;

// Cheaper than assigning an empty handle.
void drop(Tensor& x) {
  std::destroy_at(&x);
  std::construct_at(&x);
}

class Sweep {
 public:
  Sweep(TapeRecord& record, SweepRequest request)
      : record_(record), request_(std::move(request)), needed_(record.specs.size(), Need::no) {
    cotangents_.reserve(needed_.size());
    for (std::size_t left = needed_.size(); left > 0; --left) cotangents_.emplace_back();
  }

  TensorList run() {
    find_dependents();
    if (record_.singularities.size() > 0) find_lineages();
    go_back();
    return harvest();
  }

  /// Starts a sweep inside a call (ad/call.hpp), with these codes for its wanted slots.
  void enter(const Dims& lineages, Marks marks) {
    marks_ = marks;
    find_dependents();
    find_lineages(lineages);
  }
  Lineage lineage_at(int64_t slot) const { return lineages_[slot]; }
  Marks marks() const { return marks_; }

  /// Goes on from the edge's totals, and leaves the cotangents as they are for the outer sweep.
  void run_inside(const Dims& operand_slots, CallEdge& edge) {
    for (std::size_t i = 0; i < operand_slots.size(); ++i) {
      if (edge.totals[i].defined()) cotangents_[operand_slots[i]] = std::move(edge.totals[i]);
    }
    go_back();
    edge.cotangents = edge.usages = TensorList(operand_slots.size(), Tensor());
    for (std::size_t i = 0; i < operand_slots.size(); ++i) {
      if (edge.operands[i] == kInactive) continue;
      const auto slot = static_cast<int>(operand_slots[i]);
      sparse_.settle(slot, {&cotangents_[slot], 1});
      edge.cotangents[i] = std::move(cotangents_[slot]);
      edge.usages[i] = std::move(usages_[slot]);
    }
    edge.marks = marks_;
  }

 private:
  enum class Need : std::uint8_t { no, on_the_way, wanted };

  void go_back() {
    for (int i = 0; i < length(request_.seeded); ++i) plant(i);
    for (int position = length(record_.entries); position-- > 0;) {
      const Entry& entry = record_.entries[position];
      const std::span<Tensor> saved(&record_.saved[entry.first_saved],
                                    entry.operands + entry.results);
      step_back(entry, saved);
      if (request_.last) {
        for (Tensor& value : saved) drop(value);
      }
    }
  }

  bool is_needed(int slot) const { return slot >= 0 && needed_[slot] != Need::no; }
  bool keeps_usages() const { return !lineages_.empty(); }

  bool wants_every_input() const {
    const Dims& wanted = request_.wanted;
    return !wanted.empty() && length(wanted) == record_.inputs &&
           wanted == axis_range(0, length(wanted));
  }

  // No rule runs, or raises an error, for a derivative that nobody asked for.
  void find_dependents() {
    const bool needs_all = wants_every_input();
    if (needs_all) std::ranges::fill(needed_, Need::on_the_way);
    for (const int64_t slot : request_.wanted) needed_[slot] = Need::wanted;
    if (needs_all) return;
    for (const Entry& entry : record_.entries) {
      if (std::ranges::none_of(record_.operands_of(entry), [&](int s) { return is_needed(s); }))
        continue;
      for (Need& need : std::span(&needed_[entry.first_result], entry.results))
        need = std::max(need, Need::on_the_way);
    }
  }

  // Fills `active_` and `totals_`, and says whether any operand needs a cotangent.
  bool activate(const Entry& entry) {
    const std::span<const int> slots = record_.operands_of(entry);
    if (slots.size() > active_store_.size()) [[unlikely]] {
      active_store_.resize(slots.size());
      totals_store_.resize(slots.size());
    }
    active_ = {active_store_.data(), slots.size()};
    totals_ = {totals_store_.data(), slots.size()};
    bool any_needed = false;
    for (std::size_t i = 0; i < slots.size(); ++i) {
      const bool needed = is_needed(slots[i]);
      active_[i] = needed ? &record_.specs[slots[i]] : nullptr;
      totals_[i] = needed ? &cotangents_[slots[i]] : nullptr;
      any_needed |= needed;
    }
    return any_needed;
  }

  const Singularities* singularities_of(const Entry& entry) const {
    return entry.singular >= 0 && entry.op->is_singular(active_)
               ? &record_.singularities[entry.singular]
               : nullptr;
  }

  [[gnu::noinline]] void find_lineages(const Dims& given = {}) {
    lineages_.resize(record_.specs.size(), Lineage());
    usages_.resize(record_.specs.size(), Tensor());
    // Nothing is known of what came before a rule's operands.
    for (const int64_t slot : request_.wanted)
      lineages_[slot] = {.curved = request_.nested, .rough = request_.nested};
    for (std::size_t i = 0; i < given.size(); ++i)
      lineages_[request_.wanted[i]] = lineage_from(given[i]);
    for (const Entry& entry : record_.entries) {
      if (!activate(entry)) continue;
      if (const TapedCall* call = taped_call_of(record_.attrs_of(entry))) {
        const Dims after = call->lineages(operand_lineages(*call, entry), marks_);
        for (int k = 0; k < entry.results; ++k)
          lineages_[entry.first_result + k] |= lineage_from(after[k]);
        continue;
      }
      marks_.sweeps_rules |= entry.op->traits(record_.attrs_of(entry)).map == MapFn::propagate;
      Lineage before;
      for (const int slot : record_.operands_of(entry)) {
        if (is_needed(slot)) before |= lineages_[slot];
      }
      const int singular = entry.op->singular_operand;
      marks_.may_mark |= singular >= 0 && active_[singular] != nullptr &&
                         lineages_[record_.operands_of(entry)[singular]].curved;
      const Lineage after = lineage_after(*entry.op, record_.attrs_of(entry), active_, before,
                                          singularities_of(entry) != nullptr);
      for (Lineage& lineage : std::span(&lineages_[entry.first_result], entry.results))
        lineage |= after;
    }
  }

  void plant(int i) {
    const int64_t slot = request_.seeded[i];
    if (keeps_usages() && lineages_[slot].exposed) {
      const Tensor& given = request_.usages[i];
      merge_usage(usages_[slot], given.defined() ? given : usage_of(request_.seeds[i]));
    }
    accumulate(cotangents_[slot], std::move(request_.seeds[i]));
  }

  void step_back(const Entry& entry, std::span<Tensor> saved) {
    const std::span<Tensor> dy(&cotangents_[entry.first_result], entry.results);
    const bool any_needed = activate(entry);
    if (const TapedCall* call = taped_call_of(record_.attrs_of(entry))) [[unlikely]] {
      sparse_.settle(entry.first_result, dy);
      if (any_needed && std::ranges::any_of(dy, &Tensor::defined))
        step_through(*call, entry, saved.first(entry.operands));
      return;
    }
    const Site site{record_.attrs_of(entry), saved.first(entry.operands), saved.last(entry.results),
                    active_, totals_};
    bool exposed = any_needed && keeps_usages() && lineages_[entry.first_result].exposed;
    // A selection's usage does not depend on its cotangent, which may be put off.
    if (exposed && usages_[entry.first_result].defined() &&
        coupling_of(*entry.op, site.attrs) == Coupling::selection) {
      pass_usages(entry, site, just(zeros_for(record_.specs[entry.first_result])), {});
      exposed = false;
    }
    if (!exposed && entry.results == 1 && needed_[entry.first_result] != Need::wanted)
      sparse_.defer(*entry.op, site, record_.operands_of(entry)[0], entry.first_result, dy[0]);
    sparse_.settle(entry.first_result, dy);
    if (!any_needed || (std::ranges::none_of(dy, &Tensor::defined) && !entry.op->communicates))
      return;

    const auto rule = [&] {
      return exposed ? exposed_rule(entry, site, dy) : entry.op->vjp(site, dy);
    };
    TensorList dx = checking_finite
                        ? checked_step(*entry.op, site.attrs, "reverse rule", {saved, dy}, rule)
                        : rule();
    for (int i = 0; i < entry.results; ++i) {
      if (needed_[entry.first_result + i] != Need::wanted) drop(dy[i]);
    }
    for (int i = 0; i < length(dx); ++i) {
      if (active_[i] == nullptr) continue;
      add_term(*totals_[i], std::move(dx[i]));
    }
  }

  void add_term(Tensor& total, Tensor term) const {
    (marks_.has_marks && marks_.sweeps_rules ? add_marked : accumulate)(total, std::move(term));
  }

  Dims operand_lineages(const TapedCall& call, const Entry& entry) const {
    Dims codes;
    for (const int slot : record_.operands_of(entry).first(call.operands))
      codes.push_back(!is_needed(slot) ? kInactive : keeps_usages() ? code_of(lineages_[slot]) : 0);
    return codes;
  }

  [[gnu::noinline]] void step_through(const TapedCall& call, const Entry& entry, Inputs saved) {
    CallEdge edge{operand_lineages(call, entry)};
    bool exposed = false;
    for (int slot = entry.first_result; slot < entry.first_result + entry.results; ++slot) {
      const Tensor& dy = edge.cotangents.emplace_back(cotangents_[slot]);
      Tensor& usage = edge.usages.emplace_back();
      if (needed_[slot] != Need::wanted) drop(cotangents_[slot]);
      if (!dy.defined() || !keeps_usages() || !lineages_[slot].exposed) continue;
      usage = usages_[slot].defined() ? std::move(usages_[slot]) : usage_of(dy);
      exposed = true;
    }
    // What cannot matter is left out, so that more sweeps share one program.
    for (int64_t& code : edge.operands) code = exposed ? code : std::min<int64_t>(code, 0);
    if (marks_.sweeps_rules) edge.marks = {.sweeps_rules = true, .has_marks = marks_.has_marks};
    // A call that reads few entries of a large operand need touch only those of its total.
    constexpr int64_t kLargeTotal = 1024;
    for (int i = 0; i < call.operands; ++i) {
      const bool goes_on = active_[i] != nullptr && element_count(active_[i]->shape) >= kLargeTotal;
      edge.totals.push_back(goes_on ? std::exchange(*totals_[i], Tensor()) : Tensor());
    }

    call.backward(saved, edge);
    marks_.has_marks |= edge.marks.has_marks;
    for (int i = 0; i < call.operands; ++i) {
      if (active_[i] == nullptr) continue;
      add_term(*totals_[i], std::move(edge.cotangents[i]));
      if (exposed) merge_usage(usages_[record_.operands_of(entry)[i]], std::move(edge.usages[i]));
    }
  }

  // Marks of the first order have one sign. Those that come back through another sweep's rules
  // have either, and must not add up to NaN.
  [[gnu::noinline]] static void add_marked(Tensor& total, Tensor term) {
    if (!total.defined() || !term.defined()) return accumulate(total, std::move(term));
    total = where((total == -term) & ~isfinite(term), total, total + term);
  }

  // The rule of an op that is at a singular point, or downstream of one.
  [[gnu::noinline]] TensorList exposed_rule(const Entry& entry, Site site, Inputs dy) {
    const std::span<Tensor> usage(&usages_[entry.first_result], entry.results);
    for (int i = 0; i < entry.results; ++i) {
      if (!usage[i].defined()) usage[i] = usage_of(dy[i]);
    }
    site.usage = usage;
    const Singularities* at = singularities_of(entry);
    // A function on Reals has to know whether a slope further on may be a computed zero.
    if (is_scalar_code(*entry.op, site.attrs) && site.needs(0)) {
      const Lineage before = lineages_[record_.operands_of(entry)[0]];
      site.smooth = before.curved || before.rough ? 0 : 1;
    }
    TensorList dx = at == nullptr ? entry.op->vjp(site, dy) : singular_rule(entry, site, dy, *at);
    pass_usages(entry, site, dy, dx);
    return dx;
  }

  TensorList singular_rule(const Entry& entry, const Site& site, Inputs dy,
                           const Singularities& at) {
    const int operand = entry.op->singular_operand;
    if (at.edge.defined() || at.pole.defined()) {
      const bool curved = lineages_[record_.operands_of(entry)[operand]].curved;
      marks_.has_marks |= curved;
      const Tensor marked = marked_cotangent(dy[0], site.usage[0], at, curved);
      TensorList dx = entry.op->vjp(site, Borrowed(marked));
      // A mark is a constant. Its slope would be a second mark, which could cancel it into NaN.
      Tensor& term = dx[operand];
      if (curved && at.edge.defined() && may_be_differentiated(term) && dims(term) == dims(at.edge))
        term = where(at.edge, stop_gradient(term), term);
      return dx;
    }
    TensorList dx = entry.op->vjp(site, dy);
    if (!at.kink.defined()) return dx;
    // What follows the kink is flat, so the whole may be smooth, with a curvature that the
    // convention would lose.
    const Tensor flat = where_used(dy[0] == 0.0, site.usage[0]);
    for (int i = 0; i < length(dx); ++i) {
      if (!dx[i].defined()) continue;
      dx[i] = with_undefined_slope(dx[i], site.x[i], at.kink & reshape(flat, dims(at.kink)), false);
    }
    return dx;
  }

  [[gnu::noinline]] void pass_usages(const Entry& entry, Site site, Inputs dy, Inputs dx) {
    TensorList of_results;
    for (Tensor& usage : std::span(&usages_[entry.first_result], entry.results))
      of_results.push_back(std::move(usage));
    site.usage = of_results;
    SmallVector<const Spec*, 4> active;
    SmallVector<Tensor*, 4> totals;
    for (const int slot : record_.operands_of(entry)) {
      const int i = length(active);
      if (i < 32 && !(is_needed(slot) && lineages_[slot].rough)) site.smooth |= 1U << i;
      const bool open = is_needed(slot) && lineages_[slot].exposed &&
                        !(usages_[slot].defined() && is_whole(usages_[slot]));
      active.push_back(open ? active_[i] : nullptr);
      totals.push_back(open ? &usages_[slot] : nullptr);
    }
    if (std::ranges::count(active, nullptr) == length(active)) return;
    site.active = active;
    site.totals = totals;
    TensorList usages = entry.op->usage(site, dy, dx);
    for (int i = 0; i < length(usages); ++i) {
      if (active[i] != nullptr) merge_usage(*totals[i], std::move(usages[i]));
    }
  }

  // It goes by the ops, and not by the points that they met, so that eager and traced code agree.
  bool may_hold_marks(const Tensor& total) {
    if (request_.nested || !total.defined()) return false;
    if (record_.holds_code) return true;
    if (!record_.has_singular_op || is_known_to_avoid(total, INFINITY)) return false;
    if (!keeps_usages()) find_lineages();
    return marks_.may_mark;
  }

  TensorList harvest() {
    TensorList gradients;
    for (const int64_t slot : request_.wanted) {
      sparse_.settle(static_cast<int>(slot), {&cotangents_[slot], 1});
      const Tensor& total = cotangents_[slot];
      gradients.push_back(finished_derivative(
          may_hold_marks(total) ? infinite_as_nan(total) : total, record_.specs[slot]));
    }
    return gradients;
  }

  TapeRecord& record_;
  SweepRequest request_;
  SmallVector<Need, 64> needed_;
  TensorList cotangents_;
  SparseCotangents sparse_;
  SmallVector<const Spec*, 4> active_store_;
  SmallVector<Tensor*, 4> totals_store_;
  std::span<const Spec*> active_;
  std::span<Tensor*> totals_;
  // By slot, and only if the tape has met a singular point.
  SmallVector<Lineage, 8> lineages_;
  TensorList usages_;
  Marks marks_;
};

// Those for which the code is not kInactive.
Dims where_active(const Dims& list, const Dims& codes) {
  Dims chosen;
  for (std::size_t i = 0; i < codes.size(); ++i) {
    if (codes[i] != kInactive) chosen.push_back(list[i]);
  }
  return chosen;
}

}  // namespace

TensorList sweep(TapeRecord& record, SweepRequest request) {
  return Sweep(record, std::move(request)).run();
}

Dims InnerTape::lineages(const Dims& operands, Marks& marks) {
  Sweep inside(*record_, {.wanted = where_active(operand_slots_, operands)});
  inside.enter(where_active(operands, operands), marks);
  marks = inside.marks();
  Dims codes;
  for (const int64_t slot : tracked_slots_) codes.push_back(code_of(inside.lineage_at(slot)));
  return codes;
}

void InnerTape::backward(CallEdge& edge) {
  SweepRequest request{.wanted = where_active(operand_slots_, edge.operands), .last = true};
  for (std::size_t k = 0; k < tracked_slots_.size(); ++k) {
    if (!edge.cotangents[k].defined()) continue;
    request.seeded.push_back(tracked_slots_[k]);
    request.seeds.push_back(std::move(edge.cotangents[k]));
    request.usages.push_back(std::move(edge.usages[k]));
  }
  Sweep inside(*record_, std::move(request));
  inside.enter(where_active(edge.operands, edge.operands), edge.marks);
  inside.run_inside(operand_slots_, edge);
}

}  // namespace cotan::detail
