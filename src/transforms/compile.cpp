// The cache of a compiled function: one program for each signature and each path through its C++
// branches. A run that fails a guard has learnt how the path begins, and tries the next that fits.

#include "cotan/compile.hpp"

#include <algorithm>
#include <list>

#include "ad/basics.hpp"
#include "ad/finite_check.hpp"
#include "ad/level.hpp"
#include "ad/trace.hpp"
#include "compile/executor.hpp"
#include "compile/passes.hpp"
#include "core/mutex.hpp"

namespace cotan::detail {
namespace {

constexpr std::size_t kMostPrograms = 64;

/// A program, whose kernels are built when it first meets plain arguments.
class Runnable {
 public:
  Runnable(Program program, bool fuse) : interpreter_(std::move(program)), fuse_(fuse) {}
  ~Runnable() { delete executor_.load(); }

  const std::shared_ptr<const Program>& program() const { return interpreter_.program(); }

  /// Null if the program is not to be fused.
  const Executor* executor() const {
    if (!fuse_) return nullptr;
    if (const Executor* built = executor_) return built;
    // Under no lock, since it may wait for a GPU whose holder is about to call this function.
    auto fresh = std::make_unique<const Executor>(*program());
    const Executor* earlier = nullptr;
    return executor_.compare_exchange_strong(earlier, fresh.get()) ? fresh.release() : earlier;
  }

  /// It may take the inputs out of the list, but not if a guard fails.
  RunResult run(TensorList& inputs) const {
    for (Tensor& input : inputs) {
      if (!is_plain(input)) input = Tensor(settled(input));
    }
    const Executor* fused = std::ranges::all_of(inputs, is_plain) ? executor() : nullptr;
    return fused != nullptr ? fused->run(inputs) : interpreter_.run(inputs);
  }

 private:
  Interpreter interpreter_;
  bool fuse_;
  mutable std::atomic<const Executor*> executor_ = nullptr;
};

struct Path {
  const void* type;
  Structure structure;
  Specs specs;
  std::shared_ptr<const void> statics, result_like;
  Dims decisions;
  Runnable runnable;

  bool fits(const CompiledCall& call, const Dims& first_decisions) const {
    return type == call.type && structure == call.structure &&
           std::ranges::equal(specs, call.leaves, {}, {},
                              [](const Tensor& x) -> const Spec& { return spec(x); }) &&
           decisions.size() >= first_decisions.size() &&
           std::equal(first_decisions.begin(), first_decisions.end(), decisions.begin()) &&
           call.has_statics(statics.get());
  }
};
using SharedPath = std::shared_ptr<const Path>;

}  // namespace

class ProgramCache {
 public:
  explicit ProgramCache(CompileOptions options) : options_(options) {}

  std::pair<SharedPath, TensorList> run(CompiledCall& call) {
    if (!options_.verify) {
      Dims known;
      while (const SharedPath path = find(call, known)) {
        RunResult result = path->runnable.run(call.leaves);
        if (result.completed) return {path, std::move(result.outputs)};
        if (result.decisions.size() <= known.size()) throw_unstable_branch();
        known = std::move(result.decisions);
      }
    }
    const SharedPath path = trace_path(call);
    RunResult result = path->runnable.run(call.leaves);
    if (!result.completed) throw_unstable_branch();
    return {path, std::move(result.outputs)};
  }

  int64_t trace_count() const { return traces_.load(); }

 private:
  [[noreturn]] static void throw_unstable_branch() {
    fail<TraceError>(
        "compile: a C++ branch went two ways on the same arguments; an opaque op must give the "
        "same results for the same operands");
  }

  SharedPath find(const CompiledCall& call, const Dims& first_decisions) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find_if(
        paths_, [&](const SharedPath& path) { return path->fits(call, first_decisions); });
    if (found == paths_.end()) return nullptr;
    paths_.splice(paths_.begin(), paths_, found);
    return paths_.front();
  }

  // Appends the captured tensors to the leaves. They differ from call to call, so a program that
  // has any is not kept.
  SharedPath trace_path(CompiledCall& call) {
    std::shared_ptr<const void> result_like;
    Trace traced = trace_with_guards(
        "compile", [&](const TensorList& x) { return call.invoke(x, result_like); }, call.leaves);
    ++traces_;
    Program program = optimized(std::move(traced.program));
    Dims decisions;
    for (const Instruction& instruction : program.instructions) {
      if (instruction.op == &guard_op()) decisions.push_back(instruction.attrs.mode);
    }
    SharedPath path(new Path{call.type, call.structure, specs_of(call.leaves), call.keep_statics(),
                             result_like, decisions, Runnable(std::move(program), options_.fuse)});
    call.leaves.append(traced.captures.begin(), traced.captures.end());
    if (!traced.captures.empty()) return path;

    if (const SharedPath earlier = find(call, decisions)) {
      if (options_.verify &&
          !same_program(*earlier->runnable.program(), *path->runnable.program())) {
        fail<TraceError>(
            "compile: something that the function captures has changed since it was traced; pass "
            "it as an argument, or compile again");
      }
      return earlier;
    }
    const std::scoped_lock lock(mutex_);
    paths_.push_front(path);
    if (paths_.size() > kMostPrograms) paths_.pop_back();
    return path;
  }

  const CompileOptions options_;
  std::atomic<int64_t> traces_ = 0;
  ForkSafeMutex mutex_;
  std::list<SharedPath> paths_;  // the latest used first
};

std::shared_ptr<ProgramCache> make_program_cache(CompileOptions options) {
  return std::make_shared<ProgramCache>(options);
}

CompiledResult run_compiled(ProgramCache& cache, CompiledCall& call) {
  CompiledResult result;
  if (checking_finite) {
    // A program no longer knows which rule an instruction came from.
    result.leaves = call.invoke(call.leaves, result.like);
    return result;
  }
  auto [path, outputs] = cache.run(call);
  return {std::move(outputs), path->result_like};
}

cotan::Program program_for(ProgramCache& cache, CompiledCall&& call) {
  return cotan::Program(cache.run(call).first->runnable.program());
}

std::string source_for(ProgramCache& cache, CompiledCall&& call) {
  const SharedPath path = cache.run(call).first;
  const Executor* executor = path->runnable.executor();
  return executor == nullptr ? std::string() : executor->source();
}

Profile profile_for(ProgramCache& cache, CompiledCall&& call) {
  const TensorList arguments = call.leaves;
  const SharedPath path = cache.run(call).first;
  const Executor* executor = path->runnable.executor();
  if (executor == nullptr || call.leaves.size() != arguments.size() ||
      !std::ranges::all_of(arguments, is_plain)) {
    fail<UnsupportedError>(
        "profile: this call runs unfused, since fuse is off or an outer transform tracks its "
        "tensors");
  }
  Profile profile;
  call.leaves = arguments;
  executor->run(call.leaves, &profile);
  return profile;
}

int64_t trace_count(const ProgramCache& cache) { return cache.trace_count(); }

}  // namespace cotan::detail
