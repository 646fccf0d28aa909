#pragma once

#include <type_traits>
#include <utility>

#pragma GCC visibility push(default)

namespace cotan::detail {

template <class Signature>
class FunctionRef;

/// A borrowed callable: it never allocates, and must not outlive what it refers to.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <class F>
    requires(!std::is_same_v<F, FunctionRef> && std::is_invocable_r_v<Result, const F&, Args...>)
  FunctionRef(const F& f)
      : callable_(&f), call_([](const void* callable, Args... args) -> Result {
          return (*static_cast<const F*>(callable))(std::forward<Args>(args)...);
        }) {}

  Result operator()(Args... args) const { return call_(callable_, std::forward<Args>(args)...); }

 private:
  const void* callable_;
  Result (*call_)(const void*, Args...);
};

}  // namespace cotan::detail

#pragma GCC visibility pop
