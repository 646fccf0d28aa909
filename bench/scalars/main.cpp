// Gradients of three scalar templates, by Real and by ADOL-C, in microseconds.
//
// Each call is at another point. Those of "recording" and "far apart" take new paths, and those of
// "one path" so close together that all branches go the same way. It fails if the gradients differ.

#include <chrono>
#include <cstdio>
#include <random>

#include "adolc.hpp"
#include "cotan/compile.hpp"
#include "cotan/creation.hpp"
#include "cotan/derivatives.hpp"
#include "cotan/real.hpp"
#include "templates.hpp"

namespace {

using cotan::Real;
using cotan::Tensor;
using Point = std::vector<double>;
using Clock = std::chrono::steady_clock;
using Method = std::function<void(const Point& x, Point& gradient)>;

constexpr int kPoints = 200, kRounds = 15;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

std::vector<Point> points(int inputs, double spread, std::mt19937_64& random) {
  std::uniform_real_distribution<double> uniform;
  std::mt19937_64 fixed(1);
  Point centre(inputs);
  for (double& entry : centre) entry = uniform(fixed);
  std::vector<Point> all(kPoints, centre);
  for (Point& x : all) {
    for (double& entry : x) entry += spread * (uniform(random) - entry);
  }
  return all;
}

// The median over rounds that take turns, each with new points.
std::array<double, 2> microseconds(const std::array<Method, 2>& methods, int inputs,
                                   double spread) {
  std::mt19937_64 random(2);
  std::array<std::vector<double>, 2> times;
  for (int round = 0; round < kRounds; ++round) {
    const std::vector<Point> at = points(inputs, spread, random);
    std::array<std::vector<Point>, 2> gradients{at, at};
    for (int k = 0; k < 2; ++k) {
      const auto start = Clock::now();
      for (int i = 0; i < kPoints; ++i) methods[k](at[i], gradients[k][i]);
      times[k].push_back(1e6 * seconds_since(start) / kPoints);
    }
    for (int i = 0; i < kPoints; ++i) {
      const Eigen::Map<Eigen::VectorXd> a(gradients[0][i].data(), inputs),
          b(gradients[1][i].data(), inputs);
      if (!((a - b).norm() <= 1e-10 * b.norm())) throw std::runtime_error("the gradients differ");
    }
  }
  for (auto& own : times) std::ranges::sort(own);
  return {times[0][kRounds / 2], times[1][kRounds / 2]};
}

Method on_points(const std::function<Tensor(const Tensor&)>& gradient_of) {
  return [=](const Point& x, Point& gradient) {
    const Tensor g = gradient_of(cotan::from_vector(x));
    std::ranges::copy(g.span<double>(), gradient.begin());
  };
}

void compare(int which) {
  const scalars::Problem<Real> problem = scalars::kProblems<Real>[which];
  const auto f =
      cotan::on_reals([=](std::span<const Real> x) { return problem.f(x.data(), problem.inputs); });
  const Method taping = std::bind_front(scalars::adolc_recording, which);
  const Method replaying = [=](const Point& x, Point& gradient) {
    if (!scalars::adolc_replay(which, x, gradient)) throw std::runtime_error("another path");
  };
  const auto row = [&](const char* mode, const Method& ours, const Method& theirs, double spread) {
    const auto [real, adolc] = microseconds({ours, theirs}, problem.inputs, spread);
    std::printf("%-15s %-20s %8.1f %8.1f %6.1f\n", problem.name, mode, real, adolc, adolc / real);
  };
  constexpr double kClose = 1e-9;
  row("recording", on_points(grad(f)), taping, 1);
  row("compiled, far apart", on_points(compile(grad(f))), taping, 1);

  std::mt19937_64 random(3);
  const Method compiled = on_points(compile(grad(f)));
  Point gradient(problem.inputs);
  const std::vector<Point> near = points(problem.inputs, kClose, random);
  const auto start = Clock::now();
  for (const Point& x : near) compiled(x, gradient);
  const double waited = seconds_since(start);
  taping(near[0], gradient);
  row("compiled, one path", compiled, replaying, kClose);
  std::printf("%-15s its first %d calls took %.2f s\n", "", kPoints, waited);
}

}  // namespace

int main() {
  std::printf("%-15s %-20s %8s %8s %6s\n", "template", "gradient", "Real", "ADOL-C", "ratio");
  for (std::size_t which = 0; which < scalars::kProblems<Real>.size(); ++which)
    compare(static_cast<int>(which));
}
