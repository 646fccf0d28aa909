#include "kernel/bind_threads.hpp"

#include <algorithm>
#include <unordered_map>

#include "kernel/passes.hpp"
#include "kernel/rewriter.hpp"

namespace cotan::detail::ir {
namespace {

using Kind = Node::Kind;
using Role = Buffer::Role;
using Space = Home::Space;

// An array is no local any more, so that the printer asks the dialect where it is.
std::vector<Buffer> bound_buffers(const Kernel& kernel, const ThreadPlan& plan) {
  std::vector<Buffer> buffers = kernel.buffers;
  for (int k = 0; k < length(buffers); ++k) {
    if (buffers[k].role == Role::local && plan.homes[k].space != Space::variables)
      buffers[k].role = Role::output;
  }
  return buffers;
}

/// What the threads of a team do with common buffers between two barriers.
struct Accesses {
  std::set<int> read = {}, written = {}, written_by_first = {};

  bool empty() const { return read.empty() && written.empty() && written_by_first.empty(); }
  bool must_precede(const Accesses& next) const {
    const auto meet = [](const std::set<int>& a, const std::set<int>& b) {
      return std::ranges::any_of(b, [&](int buffer) { return a.contains(buffer); });
    };
    return meet(written, next.read) || meet(written, next.written) ||
           meet(written, next.written_by_first) || meet(read, next.written) ||
           meet(read, next.written_by_first) || meet(written_by_first, next.read) ||
           meet(written_by_first, next.written);
  }
};

class Binder final : public Rewriter {
 public:
  Binder(const Kernel& kernel, const ParallelNests& nests, ThreadPlan plan, bool has_known_grid)
      : Rewriter(kernel, bound_buffers(kernel, plan)),
        nests_(nests),
        has_known_grid_(has_known_grid),
        plan_(std::move(plan)),
        position_(add(Space::position, {Role::input, DType::i64, 4})),
        status_(add(Space::status, {Role::output, DType::i64, 2})),
        in_step_(plan_.team > 1) {
    const Value in_block = position(Position::thread_in_block);
    team_ = builder_.quotient(position(Position::thread_in_grid), plan_.team);
    team_in_block_ = builder_.quotient(in_block, plan_.team);
    rank_ = in_block - team_in_block_ * plan_.team;
  }

  BoundKernel bind() && {
    for (int buffer = 0; buffer < length(from_.buffers); ++buffer) start_if_joined(buffer);
    rewrite_all(from_.body);
    for (const auto& [buffer, stage] : stages_) write_out(buffer, stage);
    for (const auto& [total, own] : totals_) {
      const int64_t size = from_.buffers[total.buffer].size;
      for (int64_t k = 0; k < size; ++k) {
        builder_.store(total.buffer, position(Position::block) * size + k,
                       joined(total.fn, own, k, kBlockThreads),
                       position(Position::thread_in_block) == 0);
      }
    }
    Kernel kernel = std::move(builder_).finish();
    remove_dead_code(kernel);
    return {std::move(kernel), std::move(plan_)};
  }

 private:
  int add(Space space, const Buffer& buffer) {
    plan_.homes.push_back({space});
    return builder_.add_buffer(buffer);
  }
  Value integer(int64_t number) { return builder_.integer(number); }
  // The bounds change nothing, but tell the builder its range.
  Value position(Position which) {
    const Value x = builder_.load(position_, integer(static_cast<int>(which)));
    const int64_t most = which == Position::thread_in_block ? kBlockThreads - 1
                         : has_known_grid_                  ? INT32_MAX
                                                            : INT64_MAX;
    return apply(MapFn::minimum, apply(MapFn::maximum, x, integer(0)), integer(most));
  }

  // ---- Keeping a team in step

  bool is_common(int buffer) const { return buffer >= 0 && plan_.homes[buffer].is_common; }

  Accesses accesses_in(const Region& region) const {
    Accesses all;
    from_.walk(region, [&](Id id) {
      const Node& node = from_[id];
      if (node.kind != Kind::local && is_common(node.buffer))
        (node.kind == Kind::load ? all.read : all.written).insert(node.buffer);
    });
    return all;
  }

  void barrier() {
    builder_.call({}, integer(plan_.team), {builder_.address(position_, integer(0))});
    pending_ = {};
  }

  void announce(Accesses next) {
    if (pending_.must_precede(next)) barrier();
    pending_.read.merge(next.read);
    pending_.written.merge(next.written);
    pending_.written_by_first.merge(next.written_by_first);
  }

  Value joined(MapFn fn, int own, int64_t element, int threads) {
    builder_.call(fn, integer(threads), {builder_.address(own, integer(element))});
    return builder_.load(own, integer(element));
  }

  // Another block may raise the flag just as this team reads it, so the team has to agree.
  Value has_failed() {
    const auto flag = [&](Status which) {
      return builder_.load(status_, integer(static_cast<int>(which)));
    };
    const Value failed = (flag(Status::kernel_failed) | flag(Status::check_failed)) != 0;
    if (!in_step_) return failed;
    const int own = add(Space::stack, {Role::output, DType::boolean, 1});
    builder_.store(own, integer(0), failed);
    return joined(MapFn::maximum, own, 0, plan_.team);
  }

  // ---- Memory

  // The copies of single threads are interleaved, so that neighbours touch neighbouring elements.
  Value in_own_copy(int buffer, Value offset) {
    const Home home = plan_.homes[buffer];
    if (home.space != Space::partials && home.space != Space::shared &&
        home.space != Space::scratch)
      return offset;
    if (!home.is_common)
      return offset * position(Position::threads_in_grid) + position(Position::thread_in_grid) +
             home.first;
    const bool is_shared = home.space == Space::shared || home.is_staged;
    return (is_shared ? team_in_block_ : team_) * from_.buffers[buffer].size + offset + home.first;
  }
  int memory_of(int buffer) const {
    return plan_.homes[buffer].is_staged ? stages_.at(buffer) : buffer;
  }

  bool is_surely_inside(int buffer, Id offset) const {
    return nests_.range(offset).is_within(0, from_.buffers[buffer].size - 1);
  }
  Value is_inside(int buffer, Value offset) const {
    return (offset >= 0) & (offset < from_.buffers[buffer].size);
  }
  Value mask_of(const Node& node) {
    const Id offset = node.operands[0];
    const bool is_doubtful =
        (nests_.is_data(offset) || from_.integer(offset)) && !is_surely_inside(node.buffer, offset);
    return both(mapped(node.mask()),
                is_doubtful ? is_inside(node.buffer, mapped(offset)) : Value());
  }
  // Reading the first element instead needs no branch.
  Value readable(Value offset, Value mask, int64_t size) {
    if (!mask.defined() || (offset.integer() && builder_.range(offset).is_within(0, size - 1)))
      return offset;
    return select(mask, offset, integer(0));
  }

  Value load(const Node& node) {
    if (in_step_ && is_common(node.buffer)) announce({.read = {node.buffer}});
    const Value offset =
        readable(mapped(node.operands[0]), mask_of(node), from_.buffers[node.buffer].size);
    return builder_.load(node.buffer, in_own_copy(node.buffer, offset));
  }

  void store(int buffer, Value offset, Value x, Value mask, std::optional<MapFn> fn) {
    if (in_step_ && is_common(buffer)) {
      // Every thread must have read the input that this overwrites.
      if (from_.buffers[buffer].may_overwrite) barrier();
      announce({.written_by_first = {buffer}});
      mask = both(mask, rank_ == 0);
    }
    if (fn) {
      const Value at = readable(offset, mask, builder_.kernel().buffers[buffer].size);
      x = builder_.combined(*fn, builder_.load(memory_of(buffer), in_own_copy(buffer, at)), x);
    }
    builder_.store(memory_of(buffer), in_own_copy(buffer, offset), x, mask);
  }

  void store(const Node& node) {
    const Value offset = mapped(node.operands[0]), x = mapped(node.operands[1]),
                mask = both(mask_of(node), is_due_);
    if (!node.combines) return store(node.buffer, offset, x, mask, {});
    if (const auto own = totals_.find({node.buffer, node.operands[0], node.fn});
        own != totals_.end())
      return store(own->second, integer(0), x, mask, node.fn);
    if (const auto own = totals_.find({node.buffer, -1, node.fn}); own != totals_.end())
      return store(own->second, offset, x, both(mask, in_step_ ? rank_ == 0 : Value()), node.fn);
    store(node.buffer, offset, x, mask, node.fn);
  }

  // ---- Totals

  int64_t size_of(const Accumulator& total) const {
    return total.offset < 0 ? from_.buffers[total.buffer].size : 1;
  }

  void start(const Accumulator& total) {
    const DType dtype = from_.buffers[total.buffer].dtype;
    const int own = totals_[total] = add(Space::stack, {Role::output, dtype, size_of(total)});
    for (int64_t k = 0; k < size_of(total); ++k)
      builder_.store(own, integer(k), builder_.neutral(total.fn, dtype));
  }

  void finish(const Accumulator& total) {
    const int own = totals_.extract(total).mapped();
    for (int64_t k = 0; k < size_of(total); ++k) {
      const Value offset = total.offset < 0 ? integer(k) : mapped(total.offset);
      store(total.buffer, offset, joined(total.fn, own, k, plan_.team),
            is_inside(total.buffer, offset), total.fn);
    }
  }

  void start_if_joined(int buffer) {
    const Buffer& output = from_.buffers[buffer];
    if (!output.joined) return;
    const MapFn fn = combiner(*output.joined);
    if (is_joined_by_blocks(output)) return start({buffer, -1, fn});
    if (plan_.homes[buffer].is_staged)
      stages_[buffer] = add(Space::shared, {Role::output, output.dtype, INT64_MAX});
    announce({.written = {buffer}});
    const auto fill = [&](Value k) {
      builder_.store(memory_of(buffer), in_own_copy(buffer, k), builder_.neutral(fn, output.dtype));
    };
    builder_.loop(rank_, integer(output.size), Order::parallel, fill, plan_.team);
  }

  void write_out(int buffer, int stage) {
    barrier();
    const int64_t size = from_.buffers[buffer].size;
    const auto write = [&](Value k) {
      builder_.store(buffer, team_ * size + k, builder_.load(stage, in_own_copy(buffer, k)));
    };
    builder_.loop(rank_, integer(size), Order::parallel, write, plan_.team);
  }

  // ---- Loops

  // The body at several points, node by node, so that all of their loads come before their stores.
  // A point that is not due stores nothing.
  void rewrite_interleaved(const Nest& nest, const std::vector<Values>& indices,
                           const Values& due) {
    std::unordered_map<Id, Values> ways;
    for (const Values& point : indices) {
      for (int k = 0; k < length(point); ++k) ways[nest.loops[k]].push_back(point[k]);
    }
    for (const Id id : nest.body) {
      Values own;
      for (int way = 0; way < length(indices); ++way) {
        for (const Id operand : from_[id].operands) {
          if (ways.contains(operand)) define(operand, ways[operand][way]);
        }
        is_due_ = due[way];
        rewrite(id);
        own.push_back(mapped(id));
      }
      ways[id] = std::move(own);
    }
    is_due_ = {};
  }

  // The body for `width` neighbours, node by node, so that every load comes before its store.
  void rewrite_packed(const Nest& nest) {
    std::unordered_map<Id, Values> lanes;
    for (int lane = 0; lane < nest.width; ++lane)
      lanes[nest.loops[0]].push_back(mapped(nest.loops[0]) + lane);
    for (const Id id : nest.body) {
      const Node& node = from_[id];
      const bool is_packed = nest.packed.contains(id);
      Values own;
      for (int lane = nest.width - 1; lane >= 0; --lane) {
        for (const Id operand : node.operands) {
          if (lanes.contains(operand)) define(operand, lanes[operand][lane]);
        }
        if (!is_packed) rewrite(id);
        own.insert(own.begin(), mapped(is_packed ? node.operands.back() : id));
      }
      if (is_packed && node.kind == Kind::store) {
        builder_.store(node.buffer, mapped(node.operands[0]), builder_.pack(own));
      } else if (is_packed) {
        const Value pack = builder_.load(node.buffer, own[0], {}, nest.width);
        for (int lane = 0; lane < nest.width; ++lane) own[lane] = builder_.extract(pack, lane);
      }
      lanes[id] = std::move(own);
    }
  }

  // A loop whose end comes from data may be endless after a failure.
  Value end_of(Id loop) {
    constexpr int64_t kFar = int64_t{1} << 31;
    const Ids& bounds = from_[loop].operands;
    const bool is_bounded = !nests_.is_data(loop) || nests_.range(loop).is_within(-kFar, kFar);
    return is_bounded ? mapped(bounds[1])
                      : select(has_failed(), mapped(bounds[0]), mapped(bounds[1]));
  }

  // Teams share the grid, and threads any other nest.
  void share(const Nest& nest, bool is_grid) {
    const auto first_of = [&](Id loop) { return mapped(from_[loop].operands[0]); };
    Values extents;
    for (const Id loop : nest.loops)
      extents.push_back(apply(MapFn::maximum, end_of(loop) - first_of(loop), integer(0)));
    const Value whole = extents[0];
    extents[0] = builder_.quotient(whole, nest.width);
    Value points = integer(1);
    for (const Value extent : extents) points = points * extent;

    const bool was_in_step = in_step_;
    in_step_ &= is_grid;
    const auto indices_at = [&](Value point) {
      Values indices;
      for (int k = 0; k < length(extents); ++k) {
        const auto known = extents[k].integer();
        const Value rest = k + 1 == length(extents) ? integer(0)
                           : known                  ? builder_.quotient(point, *known)
                                                    : point / extents[k];
        indices.push_back(first_of(nest.loops[k]) +
                          (point - rest * extents[k]) * (k == 0 ? nest.width : 1));
        point = rest;
      }
      return indices;
    };
    // Each way has a stretch of the points, which begins where a warp's accesses are aligned.
    constexpr int64_t kAlignment = 32;
    const int64_t step = nest.ways * kAlignment;
    const Value stretch =
        nest.ways == 1 ? points : builder_.quotient(points + (step - 1), step) * kAlignment;
    const auto visit = [&](Value point) {
      if (nest.ways > 1) {
        std::vector<Values> indices;
        Values due;
        for (int way = 0; way < nest.ways; ++way) {
          due.push_back(point + stretch * way < points);
          indices.push_back(indices_at(apply(MapFn::minimum, point + stretch * way, points - 1)));
        }
        return rewrite_interleaved(nest, indices, due);
      }
      const Values indices = indices_at(point);
      for (int k = 0; k < length(indices); ++k) define(nest.loops[k], indices[k]);
      nest.width > 1 ? rewrite_packed(nest) : rewrite_region(nest.body);
    };
    is_grid ? builder_.loop(integer(0), stretch, Order::grid, visit)
            : builder_.loop(rank_, stretch, Order::parallel, visit, plan_.team);
    if (nest.width > 1 && nest.loops.size() == 1) {
      const Value left_over = extents[0] * nest.width + (is_grid ? team_ : rank_);
      builder_.when(left_over < whole, [&] {
        define(nest.loops[0], first_of(nest.loops[0]) + left_over);
        rewrite_all(nest.body);
      });
    }
    in_step_ = was_in_step;
  }

  void share_in_team(const Nest& nest) {
    announce(accesses_in(nest.body));
    for (const Accumulator& total : nest.accumulators) start(total);
    share(nest, false);
    for (const Accumulator& total : nest.accumulators) finish(total);
  }

  // A region that touches common buffers begins and ends with no access pending, however often it
  // runs.
  void settle(const Region& region) {
    if (in_step_ && !pending_.empty() && !accesses_in(region).empty()) barrier();
  }
  void rewrite_region(const Region& region) {
    rewrite_all(region);
    settle(region);
  }

  void rewrite_regions(Id id) {
    const Node& node = from_[id];
    const auto nest = plan_.nests.find(id);
    if (nest != plan_.nests.end() && node.order != Order::grid) return share_in_team(nest->second);
    settle({id});
    if (nest != plan_.nests.end()) return share(nest->second, true);

    const auto body = [&] { rewrite_region(node.body); };
    const auto other = [&] { rewrite_region(node.other); };
    if (node.kind == Kind::branch) return builder_.branch(mapped(node.operands[0]), body, other);
    const auto goes_on = [&] {
      body();
      return mapped(node.operands[0]) & ~has_failed();
    };
    if (node.kind == Kind::repeat) return builder_.repeat(goes_on, other);
    const auto iteration = [&](Value index) {
      define(id, index);
      body();
    };
    builder_.loop(mapped(node.operands[0]), end_of(id), Order::serial, iteration, node.number);
  }

  void rewrite(Id id) override {
    const Node& node = from_[id];
    if (node.has_regions()) return rewrite_regions(id);
    switch (node.kind) {
      case Kind::load: return define(id, load(node));
      case Kind::store: return store(node);
      case Kind::fail_if:
        return builder_.store(status_, integer(static_cast<int>(Status::kernel_failed)), integer(1),
                              both(mapped(node.operands[0]), is_due_));
      case Kind::local:
        if (plan_.homes[node.buffer].space == Space::variables) copy(id);
        return;
      default: copy(id);
    }
  }

  const ParallelNests& nests_;
  bool has_known_grid_;
  ThreadPlan plan_;
  int position_, status_;
  Value team_, team_in_block_, rank_;
  /// Whether all the threads of a team run this code on the same values.
  bool in_step_;
  /// Whether the point at hand is one of the nest's. Undefined if all are.
  Value is_due_;
  Accesses pending_;
  std::map<int, int> stages_;          // from partials to their shared memory
  std::map<Accumulator, int> totals_;  // to the thread's own buffer
};

}  // namespace

BoundKernel bind_threads(const Kernel& kernel, const ThreadTarget& target) {
  const ParallelNests nests(kernel, target.sizes);
  return Binder(kernel, nests, plan_threads(kernel, nests, target), target.sizes < 0).bind();
}

}  // namespace cotan::detail::ir
