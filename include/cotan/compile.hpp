// compile, which turns a function of tensors into machine code.
//
// To *trace* a function is to run it on placeholders that have shapes and dtypes but no values, and
// to record its ops as a program. compile then *fuses* neighbouring ops into loops, called kernels,
// and has the system's C compiler build them. docs/compile.md has the details.
#pragma once

#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

#include "cotan/detail/signature.hpp"
#include "cotan/vmap.hpp"

namespace cotan::detail {
struct Program;
class ProgramCache;
}  // namespace cotan::detail

#pragma GCC visibility push(default)

namespace cotan {

/// The ops that were recorded from a function, for inspection. Compiled::program returns one.
class Program {
 public:
  explicit Program(std::shared_ptr<const detail::Program> program) : program_(std::move(program)) {}
  /// Returns the number of instructions, each of which applies one op.
  std::size_t instruction_count() const;
  /// Returns the program as text, with one instruction on each line.
  std::string to_string() const;
  /// Returns the program as a graph, in Graphviz's DOT language.
  std::string to_dot() const;

 private:
  std::shared_ptr<const detail::Program> program_;
};
/// Prints the text that Program::to_string gives.
std::ostream& operator<<(std::ostream& out, const Program& program);

/// The time that each step of one call took. Compiled::profile returns one.
struct Profile {
  /// One kernel, or one call to the library, such as a large matrix product.
  struct Step {
    /// The kernel's name in Compiled::source. It is empty for a call to the library.
    std::string kernel;
    /// The ops that the step computes.
    std::string ops;
    double seconds = 0;
    /// For a call to the library, the reason why it is not part of a kernel.
    std::string why;
  };
  std::vector<Step> steps;  ///< The steps, in the order in which they ran.
};
/// Prints a table with one line for each step.
std::ostream& operator<<(std::ostream& out, const Profile& profile);

/// The options of compile.
struct CompileOptions {
  /// Whether to build machine code. If false, the program runs one op at a time, and needs no C
  /// compiler.
  bool fuse = true;
  /// Checks at every call whether a captured C++ number has changed, and not only at calls 2, 4, 8
  /// and so on. Each call then costs a trace.
  bool verify = false;
  /// Promises that no C++ number that f captures will change, which saves the checks at calls 2, 4,
  /// 8 and so on. Changes to captured tensors are still noticed.
  bool fixed_numbers = false;
};

namespace detail {

/// While one lives, the handles that this thread reads are not taken for a function's captures.
struct Unwatched {
  Unwatched();
  Unwatched(const Unwatched&) = delete;
  Unwatched& operator=(const Unwatched&) = delete;
  ~Unwatched();
};

/// What the untyped cache needs of one call.
class CompiledCall {
 public:
  /// Stands for the types of the arguments.
  const void* type = nullptr;
  TensorList leaves;
  Structure structure;
  /// An argument refers to something that the signature cannot hold.
  bool has_unknown_argument = false;

  /// The arguments that are no trees, as a copy to keep; and whether a kept copy equals them.
  virtual std::shared_ptr<const void> keep_statics() const = 0;
  virtual bool has_statics(const void* kept) const = 0;
  /// Calls the function, and gives the structure of its result in `like`.
  virtual TensorList invoke(const TensorList& x, std::shared_ptr<const void>& like) const = 0;

 protected:
  ~CompiledCall() = default;
};

struct CompiledResult {
  TensorList leaves;
  std::shared_ptr<const void> like;
};
std::shared_ptr<ProgramCache> make_program_cache(CompileOptions options);
CompiledResult run_compiled(ProgramCache& cache, CompiledCall& call);
cotan::Program program_for(ProgramCache& cache, CompiledCall&& call);
std::string source_for(ProgramCache& cache, CompiledCall&& call);
Profile profile_for(ProgramCache& cache, CompiledCall&& call);
std::int64_t trace_count(const ProgramCache& cache);

/// Whether moving from a T would move its tensors. Other trees may hold references.
template <class T>
inline constexpr bool owns_leaves = std::is_same_v<T, Tensor>;
template <class T>
inline constexpr bool owns_leaves<std::vector<T>> = owns_leaves<T>;

template <class F, class... Args>
class TypedCall final : public CompiledCall {
 public:
  using Y = ResultOf<F, Args...>;
  static_assert(Tree<Y>, "cotan: a compiled function must return a Tensor or a tree of them");

  explicit TypedCall(const F& f, const Args&... args)
      : f_(f), arguments_(args...), statics_(static_value(args, has_unknown_argument)...) {
    static char tag;  // not const, so that no linker merges it with another type's
    type = &tag;
    leaves = flatten(arguments_.trees());
    describe(arguments_.trees(), structure);
  }

  /// Leaves this call's own list as the only holder of the tensors in rvalue arguments.
  template <class... Given>
  void take_over(Given&&... given) {
    arguments_.drop_leaves();
    (drop_leaves<Given>(given), ...);
  }

  std::shared_ptr<const void> keep_statics() const override {
    return std::make_shared<const Statics>(statics_);
  }
  bool has_statics(const void* kept) const override {
    return *static_cast<const Statics*>(kept) == statics_;
  }
  TensorList invoke(const TensorList& x, std::shared_ptr<const void>& like) const override {
    Y result = arguments_.call(f_, [&] {
      const Unwatched own_handles;
      return unflatten(arguments_.trees(), x);
    }());
    TensorList outputs = take_leaves(result);
    // A copy, since a handle that f has read would count as a capture if it outlived the trace.
    like = std::make_shared<Y>(result);
    return outputs;
  }

 private:
  template <class T>
  static void drop_leaves([[maybe_unused]] T& argument) {
    if constexpr (owns_leaves<T>) take_leaves(argument);
  }

  using Statics =
      std::tuple<decltype(static_value(std::declval<const Args&>(), std::declval<bool&>()))...>;
  const F& f_;
  Arguments<Args...> arguments_;
  Statics statics_;
};

}  // namespace detail

/// The function object that compile returns. Its copies share f and the compiled programs, and any
/// number of threads may call them at once.
template <class F>
class Compiled {
 public:
  Compiled(F f, CompileOptions options)
      : f_(std::make_shared<const F>(std::move(f))), cache_(detail::make_program_cache(options)) {}

  /// Returns what f would return for these arguments. It traces and builds a program first, unless
  /// it has one for such arguments.
  ///
  /// A Tensor or Tensors that is passed as an rvalue is moved from, and a result may reuse its
  /// memory: `state = step(std::move(state))`.
  template <class... Args>
  [[nodiscard]] detail::ResultOf<F, std::remove_cvref_t<Args>...> operator()(Args&&... args) const {
    using Call = detail::TypedCall<F, std::remove_cvref_t<Args>...>;
    Call call(*f_, args...);
    if constexpr ((detail::owns_leaves<Args> || ...)) call.take_over(std::forward<Args>(args)...);
    const auto result = detail::run_compiled(*cache_, call);
    return detail::unflatten(*static_cast<const typename Call::Y*>(result.like.get()),
                             result.leaves);
  }

  /// Returns the program that is traced for these arguments.
  template <class... Args>
  Program program(const Args&... args) const {
    return detail::program_for(*cache_, detail::TypedCall<F, Args...>(*f_, args...));
  }
  /// Returns the C source of the kernels for these arguments, or an empty string if there are none.
  template <class... Args>
  std::string source(const Args&... args) const {
    return detail::source_for(*cache_, detail::TypedCall<F, Args...>(*f_, args...));
  }
  /// Runs the function once to warm it up, and then again to time each step. Raises
  /// UnsupportedError if the call would run unfused, as it does with `fuse` off.
  template <class... Args>
  Profile profile(const Args&... args) const {
    return detail::profile_for(*cache_, detail::TypedCall<F, Args...>(*f_, args...));
  }
  /// Returns how often f has been traced to make a program. If this keeps growing, an argument's
  /// shape or a captured tensor keeps changing. The checks at calls 2, 4, 8 and so on do not count.
  std::int64_t trace_count() const { return detail::trace_count(*cache_); }

 private:
  std::shared_ptr<const F> f_;  // so that the handles in it stay the ones that were traced
  std::shared_ptr<detail::ProgramCache> cache_;
};

/// Returns a function that is called as f is, but runs as fused machine code. f must return a tree.
///
///     const auto loss = [](const Tensor& x) { return sum(square(x - 1)); };
///     const auto fast = compile(grad(loss));
///     const Tensor first = fast(tensor({0, 1}));   // [-2 0], after tracing and building
///     const Tensor second = fast(tensor({2, 3}));  // [2 4], from the same machine code
///
/// f is traced once for each *signature*: the structure, shapes, dtypes and devices of the
/// arguments that are trees, and the values of the other arguments. So pass a number that changes
/// often as a Tensor. Inside f, item() on a traced tensor raises TraceError. A C++ `if` on a tensor
/// works, and each path is traced when it is first taken.
///
/// f is traced again when a Tensor that it captures has been assigned to or replaced. A captured
/// C++ number cannot be watched in that way, so a number that changes must be an argument. To catch
/// that mistake, f is also traced at calls 2, 4, 8 and so on, and the call raises TraceError if the
/// new trace gives a different result.
template <class F>
[[nodiscard]] Compiled<F> compile(F f, CompileOptions options = {}) {
  return {std::move(f), options};
}

}  // namespace cotan

#pragma GCC visibility pop
