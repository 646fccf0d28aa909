// The sweep needs some values of every step, last step first. But a program's memory is fixed
// before anyone knows how many steps there are, so they are taken in blocks that fill a log.
//
// A first pass runs the loop, and writes each block over the one before in the log. It also keeps
// the carries at the starts of the first blocks, as checkpoints. In a traced program it merges with
// the loop itself (merging.hpp). The sweep then goes back over the log, and if there was only one
// block, it is done.
//
// Each earlier block is run again from its checkpoint. Beyond the last of those, a stack of further
// checkpoints is placed by the binomial rule (Griewank 1992, "Achieving logarithmic growth of
// temporal and spatial complexity in reverse automatic differentiation"): with room for s of them,
// C(s + r, r) blocks take at most r more runs of any step.

#include "transforms/flow/while_sweep.hpp"

#include "ad/vmap.hpp"
#include "ad/watch.hpp"
#include "ops/structure/gather.hpp"
#include "transforms/flow/buffers.hpp"
#include "transforms/flow/split_step.hpp"

namespace cotan::detail {
namespace {

// The log, and the first pass's checkpoints, each take so many bytes that they stay in the cache.
// The examples of a vmap share a larger total, which is less in eager code, since that copies it.
constexpr int64_t kBytes = 256 << 10, kTracedBytes = 64 << 20, kEagerBytes = 1 << 20;
// Exported code may have to fit a microcontroller.
constexpr int64_t kExportedBytes = 4 << 10;
// Whatever their size, each has this many entries, and so has the stack.
constexpr int64_t kFewestEntries = 32;
// The first is odd, so that the logs of neighbouring examples fall in different sets of the cache.
constexpr int64_t kMostLogged = 2047, kMostCheckpoints = 512;
// A larger value is loaded from memory no sooner than it is computed again.
constexpr int64_t kLargestSaved = 1 << 16;
// A step of more instructions than this is worth a log that leaves the cache, the more so the
// longer it is. The code that runs such steps again is then seldom needed.
constexpr int64_t kLongStep = 400, kMostEnlarged = 32;

int64_t bytes_of(const Specs& specs) {
  int64_t bytes = 1;
  for (const Spec& one : specs)
    bytes += element_count(one.shape) * static_cast<int64_t>(item_size(one.dtype));
  return bytes;
}

// ---- Arrays: for each tensor of an entry, one with a first axis for the entries.

TensorList arrays_for(const Specs& entry, int64_t count) {
  TensorList arrays;
  for (const Spec& one : entry)
    arrays.push_back(zeros_for({joined({count}, one.shape), one.dtype, one.device}));
  return arrays;
}

Tensor as_index_of(In array, In position) {
  return reshape(position.to(array.device()), Shape::filled(rank(array), 1));
}

TensorList entry_at(Inputs arrays, In position) {
  TensorList entry;
  for (const Tensor& array : arrays)
    entry.push_back(squeeze(gather_along(array, as_index_of(array, position), 0), 0));
  return entry;
}

TensorList with_entry(Inputs arrays, In position, Inputs entry) {
  TensorList changed;
  for (std::size_t k = 0; k < arrays.size(); ++k) {
    changed.push_back(scatter_along(ScatterMode::set, arrays[k], as_index_of(arrays[k], position),
                                    expand_dims(entry[k], 0), 0));
  }
  return changed;
}

// step(i, state) for i from count - 1 down to 0, where count is a tensor.
TensorList counting_down(In count, Inputs start, FunctionRef<TensorList(In i, Inputs state)> step,
                         WhileOptions options = {}) {
  const TensorList results =
      traced_while([](const TensorList& all) { return just(all[0] > 0); },
                   [&](const TensorList& all) {
                     const Tensor i = all[0] - 1;
                     return concatenated({just(i), step(i, Inputs(all).subspan(1))});
                   },
                   concatenated({just(count), start}), options);
  return as_list(Inputs(results).subspan(1));
}

// How far into a run of at least two blocks the next checkpoint goes, with `room` for at least one.
Tensor binomial_stride(In blocks, In room) {
  const Tensor m = blocks.astype(DType::f64), s = room.astype(DType::f64), zero = zeros_like(m);
  // r, and then C(s + k, k) for k = r, r - 1 and r - 2.
  const TensorList reach = traced_while([&](const TensorList& at) { return just(at[1] < m); },
                                        [&](const TensorList& at) {
                                          const Tensor r = at[0] + 1;
                                          return TensorList{r, at[1] * (s + r) / r, at[1], at[2]};
                                        },
                                        {zero, zero + 1, zero, zero});
  return maximum(maximum(reach[3], m - reach[1] + reach[2]), 1).astype(DType::i64);
}

class ReverseSweep {
 public:
  ReverseSweep(const Flow& loop, Inputs operands, const Flags& active, const TensorList& cotangents,
               const TensorList& usages)
      : loop_(loop),
        start_(operands.first(loop.carries)),
        shared_(operands.subspan(loop.carries)),
        active_(active),
        usages_(usages),
        buffers_(buffers_of(loop.programs[1], loop.carries)),
        step_(trace(
                  "while_loop", [&](const TensorList& inputs) { return back_one(inputs); },
                  specs_of(concatenated({start_, cotangents}))),
              loop.carries, buffers_, {loop.programs[1], kLargestSaved, &active}),
        recomputed_(Dependence(loop.programs[1], Dependence::Of::values, loop.carries)
                        .upstream(step_.needed())
                        .outputs),
        first_state_(selected(start_, recomputed_)),
        zero_(zeros({}, DType::i64, operands[0].device())),
        residuals_(specs_of(selected(start_, step_.kept()))) {
    for (const Spec& value : step_.saved_specs()) residuals_.push_back(value);
    choose_sizes(std::ranges::any_of(operands, is_on_a_tape));
  }

  TensorList run(const TensorList& cotangents) const {
    const FirstPass first = first_pass();
    const TensorList later = counting_down(
        first.logged, cotangents,
        [&](In i, Inputs after) { return step_.finish(entry_at(first.log, i), {}, after); },
        {.is_seldom = loop_.is_seldom});
    return residuals_.empty() ? later : back_over_blocks(first, later);
  }

 private:
  struct FirstPass {
    Tensor logged;  ///< the steps of the last block
    Tensor blocks;  ///< the whole ones before it
    TensorList log, checkpoints;
  };

  bool has_long_steps() const { return code_length(loop_.programs[1]) > kLongStep; }

  void choose_sizes(bool is_recorded) {
    const Watcher* watcher = Watcher::current();
    const int64_t total = watcher != nullptr && watcher->saves_memory ? kExportedBytes
                          : is_tracing()                              ? kTracedBytes
                                                                      : kEagerBytes;
    // The cotangent of an array starts as zeros, which a short loop would have to write.
    const int64_t share = is_recorded ? 0 : total / mapped_examples(),
                  bytes = std::min(kBytes, share);
    const int64_t times =
        has_long_steps() ? std::min(code_length(loop_.programs[1]) / 50, kMostEnlarged) : 1;
    block_ = std::clamp(std::min(times * kBytes, share) / bytes_of(residuals_), kFewestEntries,
                        times * (kMostLogged + 1) - 1);
    checkpoints_ =
        std::clamp(bytes / bytes_of(specs_of(first_state_)), kFewestEntries, kMostCheckpoints);
    // A checkpoint of a buffer costs as much as many steps do. So a block has that many, and the
    // first pass, which would write one in each step, keeps none.
    if (const TensorList buffers = selected(start_, both(buffers_, recomputed_));
        !buffers.empty()) {
      block_ = std::max(block_, bytes_of(specs_of(buffers)) / bytes_of(residuals_));
      checkpoints_ = 0;
    }
    // With nothing to log, it only counts the steps.
    if (residuals_.empty()) {
      block_ = int64_t{1} << 53;
      checkpoints_ = 0;
    }
  }

  FirstPass first_pass() const {
    const TensorList log = arrays_for(residuals_, block_),
                     checkpoints = checkpoints_ == 0
                                       ? TensorList()
                                       : arrays_for(specs_of(first_state_), checkpoints_ + 1);
    const auto parts_of = [&](Inputs all) {
      ListReader in(all.subspan(loop_.carries));
      return FirstPass{in.take(1)[0], in.take(1)[0], as_list(in.take(log.size())),
                       as_list(in.rest())};
    };
    const auto call = [&](int program, Inputs all) {
      return loop_.call(program, concatenated({all.first(loop_.carries), shared_}));
    };
    const auto step = [&](const TensorList& all) {
      const Inputs carries = Inputs(all).first(loop_.carries);
      const FirstPass so_far = parts_of(all);
      // The reads of a buffer come before its update.
      const TensorList residuals = step_.residuals(carries), next = call(1, all);
      const Tensor is_full = so_far.logged == block_, position = where(is_full, 0, so_far.logged),
                   block = so_far.blocks + is_full.astype(DType::i64);
      // Without a branch: the other steps of a block write where the next block's first will.
      const Tensor place = minimum(block + minimum(position, 1), checkpoints_);
      return concatenated({next, TensorList{position + 1, block},
                           with_entry(so_far.log, position, residuals),
                           with_entry(so_far.checkpoints, place, selected(carries, recomputed_))});
    };
    return parts_of(
        traced_while([&](const TensorList& all) { return call(0, all); }, step,
                     concatenated({start_, TensorList{zero_, zero_}, log, checkpoints}),
                     {.scratch = length(log) + length(checkpoints), .is_seldom = loop_.is_seldom}));
  }

  // Its carries: the blocks that are left, the stack's height, the cotangents, and the stack. An
  // entry of that is a block's number and the state at its start.
  TensorList back_over_blocks(const FirstPass& first, const TensorList& cotangents) const {
    const TensorList stack =
        arrays_for(specs_of(concatenated({just(zero_), first_state_})), kFewestEntries);
    const auto step = [&](const TensorList& all) {
      In left = all[0], height = all[1];
      const Inputs later = Inputs(all).subspan(2, cotangents.size()),
                   kept = Inputs(all).last(stack.size());
      TensorList nearest = checkpoint_before(first, left);
      const TensorList top = entry_at(kept, maximum(height - 1, 0));
      for (std::size_t k = 0; k < top.size(); ++k)
        nearest[k] = where(height.to(top[k].device()) > 0, top[k], nearest[k]);
      const TensorList reached = advance_to(left - 1, concatenated({just(height), nearest, kept}));
      return concatenated({TensorList{left - 1, maximum(reached[0] - 1, 0)},
                           back_over_block(Inputs(reached).subspan(2, first_state_.size()), later),
                           Inputs(reached).last(stack.size())});
    };
    const TensorList results =
        traced_while([](const TensorList& all) { return just(all[0] > 0); }, step,
                     concatenated({TensorList{first.blocks, zero_}, cotangents, stack}),
                     {.scratch = length(stack), .is_seldom = has_long_steps()});
    return as_list(Inputs(results).subspan(2, cotangents.size()));
  }

  // The first pass's last checkpoint before that block, as an entry of the stack.
  TensorList checkpoint_before(const FirstPass& first, In end) const {
    if (checkpoints_ == 0) return concatenated({just(zero_), first_state_});
    const Tensor block = minimum(end, checkpoints_) - 1;
    return concatenated({just(block), entry_at(first.checkpoints, block)});
  }

  // Takes and gives the stack's height, an entry and the stack. It pushes entries until it has the
  // one of that block.
  TensorList advance_to(In block, const TensorList& from) const {
    const std::size_t count = first_state_.size();
    const auto step = [&](const TensorList& all) {
      In height = all[0], at = all[1];
      const Tensor stride = binomial_stride(block + 1 - at, kFewestEntries - height);
      const TensorList entry = concatenated(
          {just(at + stride), counting_down(stride * block_, Inputs(all).subspan(2, count),
                                            [&](In /*i*/, Inputs state) { return next(state); })});
      return concatenated(
          {just(height + 1), entry, with_entry(Inputs(all).last(count + 1), height, entry)});
    };
    return traced_while([&](const TensorList& all) { return just(all[1] < block); }, step, from);
  }

  TensorList back_over_block(Inputs state, Inputs cotangents) const {
    const auto logging = [&](const TensorList& at) {
      const TensorList residuals = step_.residuals(whole(at));
      return concatenated({next(at), residuals});
    };
    const auto back = [&](const TensorList& all) {
      return step_.finish(Inputs(all).last(residuals_.size()), {},
                          Inputs(all).first(cotangents.size()));
    };
    const TensorList results = traced_scan("while_loop", logging, as_list(state), {}, block_, {});
    return traced_scan("while_loop", back, as_list(cotangents),
                       as_list(Inputs(results).last(residuals_.size())), block_, {.reverse = true});
  }

  // All carries, with stand-ins for those that are not recomputed.
  TensorList whole(Inputs state) const {
    return instantiated(spread(state, recomputed_), start_, Flags(start_.size(), true));
  }

  TensorList next(Inputs state) const {
    return selected(loop_.call(1, concatenated({whole(state), shared_})), recomputed_);
  }

  // It takes the carries, and then the cotangents after the step.
  TensorList back_one(Inputs inputs) const {
    const Flags in_carries = part_of(active_, 0, loop_.carries);
    ListReader in(inputs);
    const Inputs state = in.take(loop_.carries),
                 d_next = in.take(std::ranges::count(in_carries, true));
    return cotangents_of([&](const TensorList& at) { return loop_.call(1, at); },
                         concatenated({state, shared_}), active_, spread(d_next, in_carries),
                         in.rest(), usages_);
  }

  const Flow& loop_;
  Inputs start_, shared_;
  const Flags& active_;
  const TensorList& usages_;
  Flags buffers_;
  SplitStep step_;
  // The carries that the sweep needs, and those that they depend on. A "state" holds only these.
  Flags recomputed_;
  TensorList first_state_;
  Tensor zero_;
  Specs residuals_;  // of an entry of the log
  int64_t block_ = 0, checkpoints_ = 0;
};

}  // namespace

TensorList sweep_back(const Flow& loop, Inputs operands, const Flags& active,
                      const TensorList& cotangents, const TensorList& usages) {
  return ReverseSweep(loop, operands, active, cotangents, usages).run(cotangents);
}

}  // namespace cotan::detail
