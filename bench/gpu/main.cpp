// Times the cases of cases.cpp on one device, and prints a table that peers.py reads.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <map>

#include "cases.hpp"
#include "cotan/cotan.hpp"

namespace {

namespace ct = cotan;
using namespace gpu_bench;
using ct::DType, ct::Tensor;

/// Seconds for one call: the best of up to ten rounds of about 20 ms, within about a second.
double best_time(const Call& call) {
  const Tensor mark = ct::zeros({});
  const auto round = [&](int calls) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) static_cast<void>(call());
    static_cast<void>(mark.item<double>());  // it waits for all that came before
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
  };
  double best = round(1), spent = best;
  const int calls = static_cast<int>(std::clamp(0.02 / best, 1.0, 20.0));
  for (int rounds = 0; rounds < 10 && spent < 1; ++rounds) {
    const double seconds = round(calls);
    best = std::min(best, seconds);
    spent += seconds * calls;
  }
  return best;
}

bool run_all(const Sizes& sizes) {
  std::printf("%-20s %12s %16s %8s %8s\n", "case", "ms", "checksum", "GB/s", "of copy");
  bool all_ran = true;
  double copy_rate = 0;
  for (const Case& next : cases(sizes)) {
    try {
      const Call call = next.prepare();
      const auto checksum = sum(abs(call()).astype(DType::f64)).item<double>();
      const double seconds = best_time(call), rate = next.bytes / seconds;
      if (copy_rate == 0) copy_rate = rate;
      std::printf("%-20s %12.4f %16.9e", next.name, 1e3 * seconds, checksum);
      if (rate > 0) std::printf(" %8.1f %7.0f%%", rate / 1e9, 100 * rate / copy_rate);
      std::printf("\n");
    } catch (const ct::Error& error) {
      std::printf("%-20s failed: %s\n", next.name, error.what());
      all_ran = false;
    }
    std::fflush(stdout);
  }
  return all_ran;
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string_view, ct::Device> devices{
      {"cuda", ct::Device::cuda()}, {"hip", ct::Device::hip()}, {"cpu", ct::Device::cpu()}};
  const std::map<std::string_view, Sizes> sizes{{"full", kFull}, {"small", kSmall}};
  const auto device = devices.find(argc > 1 ? argv[1] : "cuda");
  const auto size = sizes.find(argc > 2 ? argv[2] : "full");
  if (argc > 3 || device == devices.end() || size == sizes.end()) {
    std::fputs("usage: cotan_gpu_bench [cuda|hip|cpu [full|small]]\n", stderr);
    return 2;
  }
  try {
    const ct::DeviceScope scope(device->second);
    static_cast<void>(ct::zeros({}));  // says why, if there is no such device
    return run_all(size->second) ? 0 : 1;
  } catch (const ct::Error& error) {
    std::fprintf(stderr, "cotan_gpu_bench: %s\n", error.what());
    return 1;
  }
}
