// Exports the Jacobian of a step and the gradient of a rollout for three control problems;
// compare.py has the same in CasADi.
#include "cotan/cotan.hpp"

#include <iostream>

namespace {

using namespace cotan;
using In = const Tensor&;
using Slope = Tensor (*)(In x, In u);

constexpr int kHorizon = 20;
constexpr double kStep = 0.05, kGravity = 9.81;

Tensor cart_pole(In x, In u) {
  const Tensor s = sin(x(1)), c = cos(x(1));
  const Tensor push = (u(0) + 0.1 * s * (0.5 * x(3) * x(3) - kGravity * c)) / (1 + 0.1 * s * s);
  return stack({x(2), x(3), push, (kGravity * s - push * c) / 0.5});
}

// A car with Pacejka's tyres: position, heading, and their rates in the car's frame.
Tensor race_car(In x, In u) {
  const Tensor speed = x(3) + 5;
  const Tensor front = 4 * sin(1.3 * atan(2.5 * (u(1) - atan((x(4) + 1.2 * x(5)) / speed))));
  const Tensor rear = 4.5 * sin(1.3 * atan(3 * atan((1.4 * x(5) - x(4)) / speed)));
  return stack({speed * cos(x(2)) - x(4) * sin(x(2)), speed * sin(x(2)) + x(4) * cos(x(2)), x(5),
                u(0) - 0.01 * speed * speed - front * sin(u(1)) + x(4) * x(5),
                rear + front * cos(u(1)) - speed * x(5),
                (1.2 * front * cos(u(1)) - 1.4 * rear) / 1.8});
}

// Position, velocity, a quaternion, and the body's rates of turn.
Tensor quadrotor(In x, In u) {
  const Tensor a = x(6), b = x(7), c = x(8), d = x(9), p = x(10), q = x(11), r = x(12);
  const Tensor thrust = kGravity + u(0) + u(1) + u(2) + u(3);
  return stack({x(3), x(4), x(5), 2 * (b * d + a * c) * thrust, 2 * (c * d - a * b) * thrust,
                (1 - 2 * (b * b + c * c)) * thrust - kGravity, -0.5 * (b * p + c * q + d * r),
                0.5 * (a * p + c * r - d * q), 0.5 * (a * q - b * r + d * p),
                0.5 * (a * r + b * q - c * p), 3 * (u(1) - u(3)) - 0.8 * q * r,
                3 * (u(2) - u(0)) + 0.8 * p * r, 0.4 * (u(0) - u(1) + u(2) - u(3))});
}

Tensor runge_kutta(Slope f, In x, In u) {
  const Tensor a = f(x, u), b = f(x + kStep / 2 * a, u), c = f(x + kStep / 2 * b, u),
               d = f(x + kStep * c, u);
  return x + kStep / 6 * (a + 2 * b + 2 * c + d);
}

// Both take one vector: the state, and then the controls.
void save(const std::string& name, Slope f, int states, int controls, const std::string& folder) {
  const auto step = [=](In z) { return runge_kutta(f, z(Slice(0, states)), z(Slice(states))); };
  export_c(name + "_jacfwd", jacfwd(step), zeros({states + controls})).save(folder);
  export_c(name + "_jacrev", jacrev(step), zeros({states + controls})).save(folder);

  const auto cost = [=](In z) {
    const auto stage = [=](In x, In u) {
      const Tensor next = runge_kutta(f, x, u);
      return std::pair{next, sum(next * next) + 0.1 * sum(u * u)};
    };
    return sum(
        scan(stage, z(Slice(0, states)), reshape(z(Slice(states)), {kHorizon, controls})).second);
  };
  export_c(name + "_gradient", grad(cost), zeros({states + kHorizon * controls})).save(folder);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: cotan_export_bench FOLDER\n";
    return 2;
  }
  save("cart_pole", cart_pole, 4, 1, argv[1]);
  save("race_car", race_car, 6, 2, argv[1]);
  save("quadrotor", quadrotor, 13, 4, argv[1]);
}
