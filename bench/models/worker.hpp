// What the C++ tools share: compare.py sends a model's name a line, and gets a JSON line back.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <functional>
#include <iostream>
#include <string>
#include <vector>

namespace models {

/// The value, and on request the norm of the gradient.
struct Outcome {
  double value, gradient_norm;
};
using Call = std::function<Outcome(bool with_norm)>;

inline double seconds_of(const std::function<void()>& run) {
  const auto began = std::chrono::steady_clock::now();
  run();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
}

inline double median_seconds(const std::function<void()>& run) {
  std::vector<double> times;
  for (double total = 0; times.size() < 3 || total < 0.25; total += times.back())
    times.push_back(seconds_of(run));
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

/// `prepare` gives an empty Call for a model that the tool lacks.
inline void serve(const std::function<Call(const std::string&)>& prepare) {
  std::string prepared;
  Call call;
  Outcome outcome = {};
  double first = 0;
  for (std::string name; std::getline(std::cin, name); std::fflush(stdout)) {
    if (name != prepared) {
      call = prepare(prepared = name);
      if (call) first = seconds_of([&] { outcome = call(true); });
    }
    if (!call) {
      std::puts("null");
      continue;
    }
    std::printf(R"({"ms": %g, "first_ms": %g, "value": %.17g, "gradient_norm": %.17g})"
                "\n",
                1e3 * median_seconds([&] { call(false); }), 1e3 * first, outcome.value,
                outcome.gradient_norm);
  }
}

}  // namespace models
