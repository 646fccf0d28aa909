#include "gpu/driver/support.hpp"

#include <filesystem>
#include <set>
#include <sstream>

#include "cotan/dlpack.hpp"
#include "devices/gpu/replay.hpp"
#include "devices/jit/files.hpp"

namespace cotan::stand_in {
namespace {

using testing::counting;

constexpr std::size_t kNowhere = std::string::npos;

const std::string& text_of(const std::string& header) {
  static std::map<std::string, std::string> known;
  std::string& text = known[header];
  std::istringstream folders(COTAN_TOOLKIT_FOLDERS);
  for (std::string folder; text.empty() && std::getline(folders, folder, ':');) {
    const auto path = std::filesystem::path(folder) / header;
    if (exists(path)) text = detail::jit::read_file(path);
  }
  return text;
}

// Where the header has `name` and then, after any spaces, `next`.
std::size_t find_before(const std::string& text, const std::string& name, char next,
                        std::size_t from = 0) {
  std::size_t at = text.find(name, from);
  while (at != kNowhere && text[text.find_first_not_of(' ', at + name.size())] != next)
    at = text.find(name, at + 1);
  return at;
}

constexpr gpu::Family kFill{.name = "fill", .dtypes = {DType::f64}, .text = R"(
KERNEL(i64 first, T* out) { out[first + thread_index()] = 1; })"};

void fill(gpu::Gpu& device, const gpu::Grid& grid, int64_t first) {
  device.launch({kFill, DType::f64}, grid, first, device.allocate({256}, DType::f64));
}

}  // namespace

Device fresh_device(Device::Kind vendor) {
  static std::map<Device::Kind, int> used;
  if (!used.contains(vendor)) install(vendor);
  // Device 0 stays a thread's default, which cotan must not rely on.
  const int index = ++used[vendor];
  return vendor == Device::Kind::cuda ? Device::cuda(index) : Device::hip(index);
}

gpu::Gpu& gpu_of(Device device) {
  if (!device.available()) throw Error(gpu::why_unavailable(device));
  return gpu::find_gpu(device)->gpu();
}

std::vector<int> documented_failures(const std::string& header, const std::string& prefix,
                                     const std::string& call) {
  const std::string& text = text_of(header);
  const std::size_t end = std::min(find_before(text, "CUDAAPI " + call, '('),
                                   find_before(text, "\nhipError_t " + call, '('));
  if (end == kNowhere) throw Error(header + " does not declare " + call);
  const std::size_t comment = text.rfind("/**", end);
  const std::size_t start = std::min(text.find("\\return", comment), text.find("@return", comment));
  std::set<int> statuses;
  for (std::size_t at = text.find(prefix, start); at < end; at = text.find(prefix, at + 1)) {
    const auto is_outside = [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; };
    const auto name = std::string_view(text).substr(at);
    const std::size_t definition =
        find_before(text, {name.begin(), std::ranges::find_if(name, is_outside)}, '=');
    // HIP's comments name a few statuses that it does not have.
    if (definition != kNowhere)
      statuses.insert(std::stoi(text.substr(text.find('=', definition) + 1, 20)));
  }
  return {statuses.begin(), statuses.end()};
}

void work_on(Device device) {
  const auto f = [](In x) { return (((x * x + x) * x + x) * x + x) * x + x; };
  const Tensor x = counting({100}), moved = x.to(device);
  gpu::Replay replay(*gpu::find_gpu(device));
  for (int i = 0; i < 3; ++i) {
    detail::TensorList inputs{moved};
    const auto program = [&](detail::TensorList& y) { return detail::TensorList{f(y[0])}; };
    EXPECT_EQ(replay.run(inputs, program)[0].to_vector(), f(x).to_vector());
  }
  EXPECT_EQ(concatenate({moved, moved}, 0)(150).item(), 50);
  gpu::Gpu& own = gpu_of(device);
  const gpu::Gpu::Session session(own);
  own.pool().trim();
}

void expect_typed_error(const std::string& call, int status, bool is_about_memory,
                        const std::function<void()>& work) {
  SCOPED_TRACE(call + " returns " + std::to_string(status));
  fail_next(call, status);
  try {
    work();
    ADD_FAILURE() << "no error";
  } catch (const Error& error) {
    EXPECT_NE(std::string(error.what()).find(call), kNowhere) << error.what();
    EXPECT_EQ(dynamic_cast<const MemoryError*>(&error) != nullptr, is_about_memory) << error.what();
  }
  EXPECT_FALSE(withdraw_failure()) << "the call was not made";
}

void expect_recovery(const std::string& call, int status, const std::function<void()>& work) {
  SCOPED_TRACE(call + " returns " + std::to_string(status));
  fail_next(call, status);
  EXPECT_NO_THROW(work());
  EXPECT_FALSE(withdraw_failure()) << "the call was not made";
}

void expect_a_fault_to_stick(Device device, Device other, const std::string& sync_call) {
  const Tensor kept = counting({100}).to(device);
  const auto twice = compile([](In x) { return x + x; });
  EXPECT_EQ(twice(kept)(3).item(), 6);
  fill(gpu_of(device), {1, 256}, 1);
  const auto read = [&] { EXPECT_REFUSED(Error, kept.to_vector(), sync_call.c_str(), "failed"); };
  EXPECT_NONFATAL_FAILURE(read(), "beyond the end");
  EXPECT_REFUSED(Error, kept.to_vector(), "failed");
  EXPECT_REFUSED(Error, kept + kept, "failed");
  EXPECT_REFUSED(Error, twice(kept), "failed");
  EXPECT_REFUSED(Error, zeros({999}, DType::f64, device), "failed");
  work_on(other);
}

void expect_launches_beyond_the_limits_to_be_refused(Device device, std::size_t most_shared_bytes) {
  const auto refuse = [&](const gpu::Grid& grid) {
    EXPECT_REFUSED(Error, fill(gpu_of(device), grid, 0), "LaunchKernel");
  };
  EXPECT_NONFATAL_FAILURE(refuse({1, 512}), "within the bounds of the kernel");
  EXPECT_NONFATAL_FAILURE(refuse({1, 256, most_shared_bytes + 1}), "shared memory");
  // The kernel's own shared memory comes on top of the dynamic.
  fill(gpu_of(device), {1, 256, gpu_of(device).limits().shared_bytes}, 0);
  work_on(device);
}

void expect_occupancy_to_follow_the_block(
    Device device, const std::function<int(void* kernel, int threads, std::size_t bytes)>& ask) {
  const gpu::Gpu::Session session(gpu_of(device));
  void* kernel = gpu_of(device).kernel(gpu::Member{kFill, DType::f64});
  EXPECT_EQ(ask(kernel, 256, 0), 8);
  EXPECT_EQ(ask(kernel, 256, 40 << 10), 2);
  EXPECT_EQ(ask(kernel, 512, 0), 0);
}

void expect_a_deleter_to_wait_for_other_streams(
    Device device, const std::function<void(const void* from, void* to, std::size_t bytes)>& read) {
  DLManagedTensor* managed = to_dlpack(counting({1000}).to(device));
  std::vector<double> seen(1000);
  {
    const gpu::Gpu::Session session(gpu_of(device));
    read(managed->dl_tensor.data, seen.data(), 8000);
  }
  EXPECT_EQ(counting({3}).to(device)(2).item(), 2);
  EXPECT_EQ(seen[999], 0) << "the other stream has not been waited for yet";
  managed->deleter(managed);
  EXPECT_EQ(seen, counting({1000}).to_vector());
}

void expect_compiler_failures_to_be_errors(const gpu::Compiler& compiler, const char* vendor,
                                           const std::vector<std::string>& calls, int last_status) {
  const auto build = [&](const gpu::Source& source) {
    return compiler.compile(gpu::translation_unit(compiler, {&source, 1}));
  };
  const gpu::Source sound = gpu::source_of({kFill, DType::f64});
  for (const std::string& call : calls) {
    for (int status = 1; status <= last_status; ++status) {
      fail_next(call, status);
      EXPECT_REFUSED(Error, build(sound), vendor) << call << ' ' << status;
      EXPECT_FALSE(withdraw_failure()) << call;
    }
  }
  EXPECT_REFUSED(Error, build({"broken", "KERNEL(i64 n) { no_such_function(n); }"}), vendor,
                 "no_such_function");
  EXPECT_FALSE(build(sound).empty());
}

}  // namespace cotan::stand_in
