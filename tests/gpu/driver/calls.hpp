// What every entry point of a stand-in shares: how it is exported, how it refuses a call, and how a
// test makes it fail.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "cotan/detail/function_ref.hpp"
#include "gpu/driver/stand_ins.hpp"

/// An entry of a Table, which compiles only if the function has the header's type. Its key is the
/// name that the header's macros give: cuMemAlloc is cuMemAlloc_v2.
#define ENTRY(name, ...) ENTRY_EXPANDED(name, __VA_ARGS__)
#define ENTRY_EXPANDED(name, ...) \
  {#name, reinterpret_cast<void*>(static_cast<decltype(&::name)>(__VA_ARGS__))}

/// The same for a `body` that returns nothing, and throws a Refusal to return an error. `finish`
/// turns the status into the vendor's type.
#define CALL_ENTRY(finish, name, body) CALL_ENTRY_EXPANDED(finish, name, body)
#define CALL_ENTRY_EXPANDED(finish, name, body) \
  ENTRY(name,                                   \
        [](auto... arguments) { return finish(run_call(#name, [&] { (body)(arguments...); })); })

namespace cotan::stand_in {

using Table = std::map<std::string, void*>;

/// Loads a shared library that has the name `file` and exports those functions. The loader prefers
/// a library that is loaded to one that it would search for.
void publish(const std::string& file, const Table& entries);
void publish_cuda();
void publish_hip();

/// Without the version that a header's macro adds, such as _v2 or R0600.
std::string documented_name(const std::string& symbol);

/// CUDA and HIP give these errors the same numbers.
inline constexpr int kInvalidValue = 1, kOutOfMemory = 2, kInvalidDevice = 101, kInvalidImage = 200,
                     kInvalidContext = 201, kNoBinary = 209, kInvalidHandle = 400, kNotFound = 500,
                     kLaunchFailed = 719, kCaptureUnsupported = 900, kCaptureInvalidated = 901;

struct Refusal {
  int status;
};

/// Fails the current test, and refuses the call, unless the rule is kept.
void require(bool is_kept, int status, std::string_view rule);

/// Counts the call and runs it, one at a time in the whole process. It gives 0, the status of a
/// Refusal, or the one that fail_next has set, in which case the body does not run.
int run_call(const char* symbol, detail::FunctionRef<void()> body);

/// The objects behind one type of handle.
template <class Object>
class Handles {
 public:
  template <class Handle>
  Object& add(Object object, Handle* handle) {
    auto owner = std::make_unique<Object>(std::move(object));
    *handle = reinterpret_cast<Handle>(owner.get());
    return *(objects_[*handle] = std::move(owner));
  }
  Object& operator[](const void* handle) const {
    require(objects_.contains(handle), kInvalidHandle, "a handle is one that the library has made");
    return *objects_.at(handle);
  }
  void destroy(const void* handle) {
    require(objects_.erase(handle) == 1, kInvalidValue, "an object is destroyed once");
  }

 private:
  std::map<const void*, std::unique_ptr<Object>> objects_;
};

/// The one T of the process. It is never destroyed, since cotan's own statics may call later.
template <class T>
T& lasting() {
  static T& only = *new T;
  return only;
}

}  // namespace cotan::stand_in
