// Tracing a function once into a program, and running that.
#pragma once

#include <bit>
#include <iosfwd>
#include <memory>
#include <string>

#include "cotan/vmap.hpp"

namespace cotan {

namespace detail {
struct Program;
}

/// A traced function, to be read.
class Program {
 public:
  explicit Program(std::shared_ptr<const detail::Program> program) : program_(std::move(program)) {}
  std::size_t instruction_count() const;
  /// One instruction a line.
  std::string to_string() const;
  /// The graph, in Graphviz's DOT language.
  std::string to_dot() const;

 private:
  std::shared_ptr<const detail::Program> program_;
};
std::ostream& operator<<(std::ostream& out, const Program& program);

struct CompileOptions {
  /// Without it, the program runs one instruction at a time.
  bool fuse = true;
  /// Traces again at every call, and raises a TraceError if anything that f captures has changed.
  bool verify = false;
};

namespace detail {

/// What the untyped cache needs of one call.
class CompiledCall {
 public:
  /// Stands for the types of the arguments.
  const void* type = nullptr;
  TensorList leaves;
  Structure structure;

  /// The arguments that are no trees, as a copy to keep; and whether a kept copy equals them.
  virtual std::shared_ptr<const void> keep_statics() const = 0;
  virtual bool has_statics(const void* kept) const = 0;
  /// Calls the function, and gives the structure of its result in `like`.
  virtual TensorList invoke(const TensorList& x, std::shared_ptr<const void>& like) const = 0;

 protected:
  ~CompiledCall() = default;
};

class ProgramCache;
struct CompiledResult {
  TensorList leaves;
  std::shared_ptr<const void> like;
};
std::shared_ptr<ProgramCache> make_program_cache(CompileOptions options);
CompiledResult run_compiled(ProgramCache& cache, const CompiledCall& call);
cotan::Program program_for(ProgramCache& cache, const CompiledCall& call);
std::int64_t trace_count(const ProgramCache& cache);

/// How an argument that is no tree is kept in a signature: text by its characters, and a
/// floating-point number by its bytes, so that -0 is not 0 and NaN is itself.
template <class T>
auto static_value(const T& argument) {
  if constexpr (Tree<T>) {
    return std::tuple<>();
  } else if constexpr (std::is_convertible_v<const T&, std::string_view>) {
    return std::string(std::string_view(argument));
  } else if constexpr (std::is_same_v<T, double> || std::is_same_v<T, float>) {
    return std::bit_cast<std::array<unsigned char, sizeof(T)>>(argument);
  } else {
    static_assert(
        requires {
          { argument == argument } -> std::same_as<bool>;
        }, "cotan: an argument of a compiled function must be a tree, or comparable with ==");
    return argument;
  }
}

template <class F, class... Args>
class TypedCall final : public CompiledCall {
 public:
  using Y = ResultOf<F, Args...>;
  static_assert(Tree<Y>, "cotan: a compiled function must return a Tensor or a tree of them");

  explicit TypedCall(const F& f, const Args&... args)
      : f_(f), arguments_(args...), statics_(static_value(args)...) {
    static char tag;  // not const, so that no linker merges it with another type's
    type = &tag;
    leaves = flatten(arguments_.trees());
    describe(arguments_.trees(), structure);
  }

  std::shared_ptr<const void> keep_statics() const override {
    return std::make_shared<const Statics>(statics_);
  }
  bool has_statics(const void* kept) const override {
    return *static_cast<const Statics*>(kept) == statics_;
  }
  TensorList invoke(const TensorList& x, std::shared_ptr<const void>& like) const override {
    const auto result = std::make_shared<Y>(arguments_.call(f_, unflatten(arguments_.trees(), x)));
    like = result;
    return take_leaves(*result);
  }

 private:
  using Statics = std::tuple<decltype(static_value(std::declval<const Args&>()))...>;
  const F& f_;
  Arguments<Args...> arguments_;
  Statics statics_;
};

}  // namespace detail

/// Is called as F is. Copies share their programs, and any number of threads may call them.
template <class F>
class Compiled {
 public:
  Compiled(F f, CompileOptions options)
      : f_(std::move(f)), cache_(detail::make_program_cache(options)) {}

  template <class... Args>
  detail::ResultOf<F, Args...> operator()(const Args&... args) const {
    const auto result = detail::run_compiled(*cache_, detail::TypedCall<F, Args...>(f_, args...));
    return detail::unflatten(*static_cast<const detail::ResultOf<F, Args...>*>(result.like.get()),
                             result.leaves);
  }

  /// The program for these arguments.
  template <class... Args>
  Program program(const Args&... args) const {
    return detail::program_for(*cache_, detail::TypedCall<F, Args...>(f_, args...));
  }
  /// How often f has been traced.
  std::int64_t trace_count() const { return detail::trace_count(*cache_); }

 private:
  F f_;
  std::shared_ptr<detail::ProgramCache> cache_;
};

/// Traces f once for each signature (the structure, shapes, dtypes and devices of the trees, and
/// the values of the other arguments) and runs the optimised program. What f captures is frozen by
/// the trace, unless an outer transform tracks it.
template <class F>
[[nodiscard]] Compiled<F> compile(F f, CompileOptions options = {}) {
  return {std::move(f), options};
}

}  // namespace cotan
