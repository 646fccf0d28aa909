#include "kernel/thread_plan.hpp"

#include <algorithm>
#include <cmath>

#include "kernel/functions.hpp"
#include "kernel/locals.hpp"
#include "kernel/uniformity.hpp"

namespace cotan::detail::ir {
namespace {

using Kind = Node::Kind;
using Space = Home::Space;

// Costs, in additions of one thread.
constexpr double kAccess = 4, kBarrier = 16, kJoin = 48, kLikelyRepeats = 16;
// About this many threads keep one multiprocessor busy.
constexpr double kBusyThreads = 1024;
constexpr int kWarpsInBlock = 4, kSmallBlock = 64;
// Of shared memory, for the copies of joined outputs. More would leave room for too few threads.
constexpr int64_t kStagedBytesForAThread = 64;

int64_t bytes_of(const Buffer& buffer) {
  constexpr int64_t kAlignment = 16;
  const int64_t bytes = buffer.size * static_cast<int64_t>(item_size(buffer.dtype));
  return (bytes + kAlignment - 1) / kAlignment * kAlignment;
}

bool has_copy_for_each_team(const Buffer& buffer) {
  return buffer.joined && !is_joined_by_blocks(buffer);
}

class Planner {
 public:
  Planner(const Kernel& kernel, const ParallelNests& nests, const ThreadTarget& target)
      : kernel_(kernel), nests_(nests), target_(target) {
    for (const Id id : kernel.body) {
      if (kernel[id].order == Order::grid) grid_ = nests.nest_at(grid_loop_ = id);
    }
    for (const Buffer& buffer : kernel.buffers) {
      if (has_copy_for_each_team(buffer)) copied_bytes_ += bytes_of(buffer);
    }
  }

  ThreadPlan run() && {
    double least = INFINITY;
    for (const int team : {1, target_.warp_size, kBlockThreads}) {
      if (team != target_.team.value_or(team)) continue;
      ThreadPlan candidate{team};
      stages_ = stages(team);
      const double time = time_of(candidate);
      if (time >= least && std::isfinite(least)) continue;
      least = time;
      plan_ = std::move(candidate);
    }
    stages_ = stages(plan_.team);
    if (grid_ && plan_.team == 1) plan_.width = grid_->width;
    for (auto& [loop, nest] : plan_.nests)
      nest.ways = nests_.ways_for(nest, nests_.points(nest) / plan_.team);
    if (grid_ && plan_.team == 1) {
      const double threads = std::min(most_teams(), 2 * kBusyThreads * target_.multiprocessors);
      grid_->ways = nests_.ways_for(*grid_, nests_.points(*grid_) / threads);
    }
    choose_spaces();
    choose_blocks();
    lay_out();
    plan_.is_too_serial = is_too_serial();
    if (grid_) {
      grid_->width = plan_.width;
      plan_.nests.emplace(grid_loop_, std::move(*grid_));
    }
    return std::move(plan_);
  }

 private:
  // ---- The team

  bool stages(int team) const {
    return team > 1 && copied_bytes_ > 0 && copied_bytes_ <= kStagedBytesForAThread * team;
  }

  // With `along`, neighbouring threads are at neighbouring iterations of its loop.
  double cost_of_node(const Node& node, const Uniformity* along) const {
    if (node.kind == Kind::map) return cost_of(node.fn);
    if (node.kind != Kind::load && node.kind != Kind::store) return 1;
    if (kernel_.buffers[node.buffer].role == Buffer::Role::local)
      return kernel_.integer(node.operands[0]) ? 1 : kAccess;
    // It waits for the old value, and the next such store waits for it.
    constexpr double kGlobalUpdate = 4;
    const bool updates = has_copy_for_each_team(kernel_.buffers[node.buffer]) && !stages_;
    return kAccess * (updates ? kGlobalUpdate : 1) *
           (along == nullptr ? 1 : waste_of(along->stride(node.operands[0])));
  }

  // For one thread. With a plan, it is one of a team, and the plan gains the nests worth sharing.
  double cost(const Region& region, const Uniformity* along, ThreadPlan* plan) const {
    double total = 0;
    for (const Id id : region) {
      const Node& node = kernel_[id];
      if (!node.has_regions()) {
        total += cost_of_node(node, along);
        continue;
      }
      double own = 1 + cost(node.body, along, plan) + cost(node.other, along, plan);
      if (node.kind == Kind::repeat) own *= kLikelyRepeats;
      if (node.kind == Kind::loop) own *= nests_.trips(id);
      total += node.kind == Kind::loop && plan != nullptr ? share_if_faster(id, own, *plan) : own;
    }
    return total;
  }

  double cost_of_point(const Nest& nest) const {
    const Uniformity along(kernel_, nest.loops[0]);
    return 1 + cost(nest.body, &along, nullptr);
  }

  double share_if_faster(Id loop, double unshared, ThreadPlan& plan) const {
    std::optional<Nest> nest = nests_.nest_at(loop);
    if (!nest) return unshared;
    double shared = kBarrier + std::ceil(nests_.points(*nest) / plan.team) * cost_of_point(*nest);
    for (const Accumulator& total : nest->accumulators)
      shared +=
          kJoin * (total.offset < 0 ? static_cast<double>(kernel_.buffers[total.buffer].size) : 1);
    if (shared >= unshared) return unshared;
    kernel_.walk(kernel_[loop].body, [&](Id id) { plan.nests.erase(id); });
    plan.nests.emplace(loop, std::move(*nest));
    return shared;
  }

  // Each team fills and later reads its copy of a large joined output, which should not cost much
  // more than the work itself.
  double most_teams() const {
    if (!grid_) return 1;
    const double points = nests_.points(*grid_);
    if (copied_bytes_ == 0) return points;
    const double work = points * cost(grid_->body, nullptr, nullptr);
    return std::clamp(4 * work / static_cast<double>(copied_bytes_), 1.0, points);
  }

  double time_of(ThreadPlan& plan) const {
    ThreadPlan* const sharing = plan.team > 1 ? &plan : nullptr;
    if (!grid_) return cost(kernel_.body, nullptr, sharing);
    const double each = plan.team > 1 ? cost(grid_->body, nullptr, sharing) : cost_of_point(*grid_);
    const double teams = std::min(most_teams(), kBusyThreads * target_.multiprocessors / plan.team);
    return each * nests_.points(*grid_) / teams + static_cast<double>(copied_bytes_) / plan.team;
  }

  bool is_too_serial() const {
    constexpr double kMany = 2048;
    bool found = false;
    kernel_.walk(kernel_.body, [&](Id id) {
      const Node& node = kernel_[id];
      found |= node.order == Order::parallel && nests_.trips(id) > kMany && !nests_.nest_at(id);
    });
    return found && (!grid_ || nests_.points(*grid_) < kMany);
  }

  // ---- Memory

  // A local is common if it is declared outside the shared nests and filled inside one, or if it is
  // too large to repeat for each thread.
  void find_common(const LocalLayout& layout) {
    constexpr int64_t kMostRepeatedBytes = 256;
    std::vector<Home>& homes = plan_.homes;
    for (int buffer = 0; buffer < length(homes); ++buffer) {
      const Buffer& own = kernel_.buffers[buffer];
      homes[buffer].is_common =
          own.role == Buffer::Role::local
              ? layout.places[buffer].lanes == 0 && bytes_of(own) > kMostRepeatedBytes
              : own.role == Buffer::Role::output && !is_joined_by_blocks(own);
    }
    for (const auto& entry : plan_.nests) {
      const Nest& nest = entry.second;
      kernel_.walk(nest.body, [&](Id id) {
        const Node& node = kernel_[id];
        if (node.kind == Kind::store && kernel_.buffers[node.buffer].role == Buffer::Role::local &&
            std::ranges::count(nest.accumulators, node.buffer, &Accumulator::buffer) == 0)
          homes[node.buffer].is_common = true;
      });
      kernel_.walk(nest.body, [&](Id id) {
        if (kernel_[id].kind == Kind::local) homes[kernel_[id].buffer].is_common = false;
      });
    }
  }

  // The smallest locals get the fastest memory.
  void choose_spaces() {
    constexpr int64_t kStackBytes = 2048, kSharedBytes = 32 << 10;
    const LocalLayout layout(kernel_, 0);
    plan_.homes.resize(kernel_.buffers.size());
    if (plan_.team > 1) find_common(layout);
    for (int buffer = 0; buffer < length(plan_.homes); ++buffer) {
      if (kernel_.buffers[buffer].joined) plan_.homes[buffer].space = Space::partials;
      plan_.homes[buffer].is_staged = stages_ && has_copy_for_each_team(kernel_.buffers[buffer]);
      if (buffer == target_.sizes) plan_.homes[buffer].space = Space::sizes;
      if (kernel_.buffers[buffer].role == Buffer::Role::local)
        plan_.homes[buffer].space = Space::variables;
    }

    std::multimap<int64_t, int> arrays;  // by their bytes
    kernel_.walk(kernel_.body, [&](Id id) {
      const int buffer = kernel_[id].buffer;
      if (kernel_[id].kind == Kind::local &&
          (layout.places[buffer].lanes == 0 || plan_.homes[buffer].is_common))
        arrays.emplace(bytes_of(kernel_.buffers[buffer]), buffer);
    });
    int64_t stack = kStackBytes,
            shared = kSharedBytes / (plan_.team == kBlockThreads || !grid_ ? 1 : kWarpsInBlock);
    if (stages_) shared -= copied_bytes_;
    for (const auto& [bytes, buffer] : arrays) {
      Home& home = plan_.homes[buffer];
      int64_t& left = home.is_common ? shared : stack;
      home.space = bytes > left ? Space::scratch : home.is_common ? Space::shared : Space::stack;
      if (home.space != Space::scratch) left -= bytes;
    }
  }

  int64_t bytes_for_a_team(int buffer) const {
    return bytes_of(kernel_.buffers[buffer]) * (plan_.homes[buffer].is_common ? 1 : plan_.team);
  }

  void choose_blocks() {
    constexpr double kShareOfMemory = 1.0 / 16, kWaves = 8;
    auto bytes = static_cast<double>(copied_bytes_);
    for (int buffer = 0; buffer < length(plan_.homes); ++buffer) {
      if (plan_.homes[buffer].space == Space::scratch)
        bytes += static_cast<double>(bytes_for_a_team(buffer));
    }
    // Where a team needs memory, there are no more than can run at once.
    const double busy = kBusyThreads * target_.multiprocessors / plan_.team;
    const double most =
        bytes == 0
            ? kWaves * busy
            : std::min(busy, kShareOfMemory * static_cast<double>(target_.memory_bytes) / bytes);
    const int at_once = plan_.width * (grid_ ? grid_->ways : 1);
    const double useful = grid_ ? std::min(most_teams(), nests_.points(*grid_) / at_once) : 1;
    const auto teams = static_cast<int64_t>(std::max(1.0, std::min(useful, most)));

    int64_t together = 1;  // teams in a block
    if (plan_.team == 1) {
      const bool needs_whole_warps =
          plan_.width > 1 || std::ranges::any_of(kernel_.buffers, is_joined_by_blocks);
      together = teams >= int64_t{kBlockThreads} * target_.multiprocessors ? kBlockThreads
                 : needs_whole_warps                                       ? kSmallBlock
                                     : std::min<int64_t>(teams, kSmallBlock);
    } else if (plan_.team < kBlockThreads) {
      together = std::min<int64_t>(teams, kWarpsInBlock);
    }
    plan_.threads = static_cast<int>(together) * plan_.team;
    plan_.blocks = std::min((teams + together - 1) / together, target_.most_blocks);
  }

  void lay_out() {
    for (int buffer = 0; buffer < length(plan_.homes); ++buffer) {
      Home& home = plan_.homes[buffer];
      const bool is_shared = home.space == Space::shared || home.is_staged;
      if (!is_shared && home.space != Space::scratch) continue;
      int64_t& used = is_shared ? plan_.shared_bytes : plan_.scratch_bytes;
      home.first = used / static_cast<int64_t>(item_size(kernel_.buffers[buffer].dtype));
      used += bytes_for_a_team(buffer) * (is_shared ? plan_.threads / plan_.team : plan_.teams());
    }
  }

  const Kernel& kernel_;
  const ParallelNests& nests_;
  const ThreadTarget& target_;
  Id grid_loop_ = -1;
  std::optional<Nest> grid_;
  int64_t copied_bytes_ = 0;  // of the joined outputs that each team has a copy of
  bool stages_ = false;       // whether those copies are in shared memory, for the team at hand
  ThreadPlan plan_;
};

}  // namespace

ThreadPlan plan_threads(const Kernel& kernel, const ParallelNests& nests,
                        const ThreadTarget& target) {
  return Planner(kernel, nests, target).run();
}

}  // namespace cotan::detail::ir
