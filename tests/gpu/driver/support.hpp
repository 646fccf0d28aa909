// What the tests of both driver layers share: fresh devices, work that makes every call, and the
// failures that the vendors' headers document.
#pragma once

#include <gtest/gtest-spi.h>

#include "devices/gpu/devices.hpp"
#include "gpu/driver/stand_ins.hpp"
#include "support/expect.hpp"

namespace cotan::stand_in {

namespace gpu = detail::gpu;
using testing::In;

/// One that has not been opened. It installs the vendor's stand-ins first.
Device fresh_device(Device::Kind vendor);
gpu::Gpu& gpu_of(Device device);

/// What the comment on `call` in a vendor's header says that it returns, without success.
/// `prefix` begins the name of each status, and `header` is a path as in an #include.
std::vector<int> documented_failures(const std::string& header, const std::string& prefix,
                                     const std::string& call);

/// Transfers, copies, kernels, a program up to its replay (where there are graphs),
/// and the release of memory. The results must be right.
void work_on(Device device);

/// With that failure waiting, `work` must meet it and raise an Error that names the call: a
/// MemoryError if and only if `is_about_memory`.
void expect_typed_error(const std::string& call, int status, bool is_about_memory,
                        const std::function<void()>& work);
/// With that failure waiting, `work` must meet it and carry on.
void expect_recovery(const std::string& call, int status, const std::function<void()>& work);

// These hold for either vendor.

/// `sync_call` is the entry point that waits for a stream.
void expect_a_fault_to_stick(Device device, Device other, const std::string& sync_call);
void expect_launches_beyond_the_limits_to_be_refused(Device device, std::size_t most_shared_bytes);
/// `ask` gives how many blocks of a loaded kernel a multiprocessor holds.
void expect_occupancy_to_follow_the_block(
    Device device, const std::function<int(void* kernel, int threads, std::size_t bytes)>& ask);
/// `read` queues a copy of that many bytes from the device on a stream of its own.
void expect_a_deleter_to_wait_for_other_streams(
    Device device, const std::function<void(const void* from, void* to, std::size_t bytes)>& read);
/// `vendor` names the compiler in its errors, and `calls` are its entry points.
void expect_compiler_failures_to_be_errors(const gpu::Compiler& compiler, const char* vendor,
                                           const std::vector<std::string>& calls, int last_status);

}  // namespace cotan::stand_in
