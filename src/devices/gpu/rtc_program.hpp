// One source in NVRTC or hipRTC, whose calls differ only in their names and types.
#pragma once

#include <string>
#include <vector>

#include "core/fail.hpp"

namespace cotan::detail::gpu {

/// Success is 0 in both.
template <class Handle, class Result>
class RtcProgram {
 public:
  struct Calls {
    const char* vendor;
    const char* (*describe)(Result);
    Result (*destroy)(Handle*);
    Result (*log_size)(Handle, std::size_t*);
    Result (*log)(Handle, char*);
  };

  template <class Create>
  RtcProgram(const Calls& calls, Create create, const std::string& source, const char* file)
      : calls_(calls) {
    check(create(&handle_, source.c_str(), file, 0, nullptr, nullptr));
  }
  RtcProgram(const RtcProgram&) = delete;
  RtcProgram& operator=(const RtcProgram&) = delete;
  ~RtcProgram() { calls_.destroy(&handle_); }

  template <class Compile>
  void build(Compile compile, std::vector<const char*> options) const {
    const Result result = compile(handle_, static_cast<int>(options.size()), options.data());
    if (result != Result{}) {
      fail<Error>(calls_.vendor, " could not build a kernel (", calls_.describe(result), "):\n",
                  fetch(calls_.log_size, calls_.log));
    }
  }

  std::string fetch(Result (*get_size)(Handle, std::size_t*), Result (*get)(Handle, char*)) const {
    std::size_t size = 0;
    check(get_size(handle_, &size));
    std::string bytes(size, '\0');
    check(get(handle_, bytes.data()));
    return bytes;
  }

 private:
  void check(Result result) const {
    if (result != Result{}) fail<Error>(calls_.vendor, " failed: ", calls_.describe(result));
  }

  Calls calls_;
  Handle handle_ = nullptr;
};

}  // namespace cotan::detail::gpu
