// A pole on a cart, and a controller for it, written in tensors and saved as C. The build runs this
// program; the one that ships, main.c, has no cotan in it.
#include <cotan/cotan.hpp>
#include <iostream>

namespace {

namespace ct = cotan;
using ct::Tensor;

constexpr int kHorizon = 30;
constexpr double kSeconds = 0.05, kMostForce = 10;

/// The state is the cart's position, the pole's angle from upright, and the rates of both.
Tensor slope(const Tensor& x, const Tensor& force) {
  constexpr double kCart = 1, kPole = 0.1, kLength = 0.5, kGravity = 9.81;
  const Tensor s = sin(x(1)), c = cos(x(1));
  const Tensor push =
      (force + kPole * s * (kLength * square(x(3)) - kGravity * c)) / (kCart + kPole * s * s);
  return ct::stack({x(2), x(3), push, (kGravity * s - push * c) / kLength});
}

/// One step of the classical Runge-Kutta method.
Tensor advance(const Tensor& x, const Tensor& force) {
  const Tensor a = slope(x, force), b = slope(x + kSeconds / 2 * a, force),
               c = slope(x + kSeconds / 2 * b, force), d = slope(x + kSeconds * c, force);
  return x + kSeconds / 6 * (a + 2 * (b + c) + d);
}

/// A move is a correction to a feedback on the angle, without which a small change in an early one
/// would topple the pole later. tanh keeps the force within its bounds.
Tensor force_of(const Tensor& x, const Tensor& move) {
  return kMostForce * tanh(move + 2.5 * x(1) + 0.4 * x(3));
}

/// The plan minimises the sum of their squares.
Tensor residuals(const Tensor& moves, const Tensor& start, const Tensor& goal) {
  const auto step = [&](const Tensor& x, const Tensor& move) {
    const Tensor force = force_of(x, move), next = advance(x, force);
    return std::pair{next, ct::stack({2 * (next(0) - goal), next(1), 0.5 * next(2), 0.1 * force})};
  };
  return reshape(ct::scan(step, start, moves).second, {-1});
}

/// Improves the last plan by damped Gauss-Newton steps. It gives the force to apply now, and the
/// moves that the next call starts from.
std::pair<Tensor, Tensor> plan(const Tensor& state, const Tensor& goal, const Tensor& last) {
  const auto improve = [&](const Tensor& moves, const Tensor& damping) {
    const Tensor j = ct::jacfwd(residuals)(moves, state, goal);
    const Tensor curvature = matmul(transpose(j), j) + damping * ct::eye(kHorizon);
    const Tensor descent = ct::linalg::solve(curvature, matmul(residuals(moves, state, goal), j));
    return std::pair{moves - descent, damping};
  };
  const Tensor moves = ct::scan(improve, last, ct::tensor({30, 10, 3})).first;
  return {force_of(state, moves(0)), ct::concatenate({moves(ct::Slice(1)), ct::zeros({1})})};
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: cart_pole_generator FOLDER\n";
    return 2;
  }
  const Tensor state = ct::zeros({4}), number = ct::zeros({});
  ct::export_c("plan", plan, state, number, ct::zeros({kHorizon})).save(argv[1]);
  ct::export_c("advance", advance, state, number).save(argv[1]);
}
