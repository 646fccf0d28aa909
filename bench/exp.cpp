// Vector maths against the C library, on one thread.
#include <benchmark/benchmark.h>

#include <cmath>

#include "cotan/cotan.hpp"

namespace {

namespace ct = cotan;

ct::Tensor arguments() { return 40 * ct::random::uniform(ct::random::key(0), {1'000'000}) - 20; }

void exp_std_loop(benchmark::State& state) {
  const std::vector<double> x = arguments().to_vector();
  std::vector<double> y(x.size());
  for ([[maybe_unused]] auto iteration : state) {
    for (std::size_t i = 0; i < x.size(); ++i) y[i] = std::exp(x[i]);
    benchmark::DoNotOptimize(y.data());
    benchmark::ClobberMemory();
  }
}

void exp_cotan(benchmark::State& state) {
  const ct::Tensor x = arguments();
  const int threads = ct::thread_count();
  ct::set_thread_count(1);
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(ct::exp(x));
  ct::set_thread_count(threads);
}

BENCHMARK(exp_std_loop)->Unit(benchmark::kMillisecond);
BENCHMARK(exp_cotan)->Unit(benchmark::kMillisecond);

}  // namespace
