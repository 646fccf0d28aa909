"""Times the C of export_c beside CasADi's, under one compiler and one set of flags.

CasADi gets scalar expressions (SX) with the whole horizon unrolled, a sparse Jacobian in the mode that it chooses, and
the better of the code with and without its elimination of common subexpressions. The results must agree first.
"""

import argparse
import ctypes
import shlex
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import casadi as ca
import numpy as np

HORIZON, STEP, GRAVITY = 20, 0.05, 9.81
Slope = Callable[[ca.SX, ca.SX], ca.SX]


def cart_pole(x: ca.SX, u: ca.SX) -> ca.SX:
    s, c = ca.sin(x[1]), ca.cos(x[1])
    push = (u[0] + 0.1 * s * (0.5 * x[3] * x[3] - GRAVITY * c)) / (1 + 0.1 * s * s)
    return ca.vertcat(x[2], x[3], push, (GRAVITY * s - push * c) / 0.5)


def race_car(x: ca.SX, u: ca.SX) -> ca.SX:
    speed = x[3] + 5
    front = 4 * ca.sin(1.3 * ca.atan(2.5 * (u[1] - ca.atan((x[4] + 1.2 * x[5]) / speed))))
    rear = 4.5 * ca.sin(1.3 * ca.atan(3 * ca.atan((1.4 * x[5] - x[4]) / speed)))
    return ca.vertcat(
        speed * ca.cos(x[2]) - x[4] * ca.sin(x[2]),
        speed * ca.sin(x[2]) + x[4] * ca.cos(x[2]),
        x[5],
        u[0] - 0.01 * speed * speed - front * ca.sin(u[1]) + x[4] * x[5],
        rear + front * ca.cos(u[1]) - speed * x[5],
        (1.2 * front * ca.cos(u[1]) - 1.4 * rear) / 1.8,
    )


def quadrotor(x: ca.SX, u: ca.SX) -> ca.SX:
    a, b, c, d, p, q, r = (x[k] for k in range(6, 13))
    thrust = GRAVITY + u[0] + u[1] + u[2] + u[3]
    return ca.vertcat(
        x[3:6],
        2 * (b * d + a * c) * thrust,
        2 * (c * d - a * b) * thrust,
        (1 - 2 * (b * b + c * c)) * thrust - GRAVITY,
        -0.5 * (b * p + c * q + d * r),
        0.5 * (a * p + c * r - d * q),
        0.5 * (a * q - b * r + d * p),
        0.5 * (a * r + b * q - c * p),
        3 * (u[1] - u[3]) - 0.8 * q * r,
        3 * (u[2] - u[0]) + 0.8 * p * r,
        0.4 * (u[0] - u[1] + u[2] - u[3]),
    )


def runge_kutta(f: Slope, x: ca.SX, u: ca.SX) -> ca.SX:
    a = f(x, u)
    b = f(x + STEP / 2 * a, u)
    c = f(x + STEP / 2 * b, u)
    return x + STEP / 6 * (a + 2 * b + 2 * c + f(x + STEP * c, u))


def derivatives() -> Iterator[tuple[str, ca.SX, ca.SX]]:
    """Each with its name and its argument, as in cotan.cpp."""
    for f, states, controls in (cart_pole, 4, 1), (race_car, 6, 2), (quadrotor, 13, 4):
        z = ca.SX.sym("z", states + controls)
        yield f"{f.__name__}_jacobian", z, ca.jacobian(runge_kutta(f, z[:states], z[states:]), z)
        z = ca.SX.sym("z", states + HORIZON * controls)
        x, cost = z[:states], 0
        for u in ca.vertsplit(z[states:], controls):
            x = runge_kutta(f, x, u)
            cost += ca.sumsqr(x) + 0.1 * ca.sumsqr(u)
        yield f"{f.__name__}_gradient", z, ca.gradient(cost, z)


class Built:
    """A generated function, in a shared library with timer.c."""

    def __init__(self, source: Path, compiler: list[str], x: np.ndarray, size: int, *defines: str) -> None:
        library = source.with_suffix(".so")
        timer = Path(__file__).with_name("timer.c")
        options = ["-shared", "-fPIC", "-fno-semantic-interposition", f"-DNAME={source.stem}", *defines]
        subprocess.run([*compiler, *options, source, timer, "-o", library, "-lm"], check=True)
        self.timer = ctypes.CDLL(str(library)).seconds
        self.timer.restype = ctypes.c_double
        self.x, self.y = x, np.full(size, np.nan)
        self.kilobytes = source.stat().st_size / 1000
        self.seconds(1)

    def seconds(self, calls: int) -> float:
        each: float = self.timer(self.x.ctypes, self.y.ctypes, calls)
        if each < 0:
            raise SystemExit("a generated function failed")
        return each


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, required=True, help="where cotan_export_bench is")
    parser.add_argument("--compiler", default="cc -O2", help="with its flags, for both sides")
    options = parser.parse_args()
    folder = options.folder.resolve() / "code"
    compiler = shlex.split(options.compiler)
    subprocess.run([folder.with_name("cotan_export_bench"), folder], check=True)

    print(f"CasADi {ca.__version__}, {options.compiler}")
    print(f"{'':20}{'cotan, ns':>12}{'CasADi, ns':>12}{'ratio':>8}{'cotan, kB':>12}{'CasADi, kB':>12}")
    for name, z, derivative in derivatives():
        x = np.random.default_rng(0).uniform(-0.5, 0.5, z.numel())
        modes = dict.fromkeys(name.replace("jacobian", mode) for mode in ("jacfwd", "jacrev"))
        ours = [Built(folder / f"{mode}.c", compiler, x, derivative.numel()) for mode in modes]
        peers = []
        for cse in False, True:
            function = ca.Function(f"casadi_{name}_{int(cse)}", [z], [derivative], {"cse": cse})
            generator = ca.CodeGenerator(function.name())
            generator.add(function)
            peer = Built(Path(generator.generate(f"{folder}/")), compiler, x, derivative.nnz(), "-DCASADI")
            wanted = ca.DM(derivative.sparsity(), peer.y).full().ravel()
            for own in ours:
                np.testing.assert_allclose(own.y, wanted, rtol=1e-9, atol=1e-12 * abs(wanted).max(), err_msg=name)
            peers.append(peer)
        # In turns, so that a busy spell of the machine falls on all alike.
        calls = max(1, int(1e-3 / ours[0].seconds(100)))
        times = np.array([[own.seconds(calls) for own in ours + peers] for _ in range(200)]).min(axis=0) * 1e9
        theirs, peer = min(zip(times[len(ours) :], peers, strict=True), key=lambda pair: pair[0])
        for mode, own, time in zip(modes, ours, times, strict=False):
            sizes = f"{own.kilobytes:12.0f}{peer.kilobytes:12.0f}"
            print(f"{mode:20}{time:12.0f}{theirs:12.0f}{time / theirs:8.2f}{sizes}", flush=True)


if __name__ == "__main__":
    main()
