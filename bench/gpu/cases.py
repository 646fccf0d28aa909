"""The cases of cases.cpp, for PyTorch and JAX."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

Array = Any
Function = Callable[..., Array]
Call = Callable[[], Array]


@dataclass(frozen=True)
class Sizes:
    numbers: int
    batch: int
    side: int
    bond: int


SIZES = {"full": Sizes(100_000_000, 20_000, 2048, 1024), "small": Sizes(100_000, 20, 96, 16)}


class Peer(Protocol):
    """What differs between the libraries. `xp` is the module with NumPy's functions."""

    xp: Any
    title: str

    def cast(self, x: Array, dtype: str) -> Array: ...
    def wait(self, x: Array) -> None: ...
    def fuse(self, f: Function) -> Function: ...
    def prepare(self, f: Function) -> Function: ...
    def grad(self, f: Function) -> Function: ...
    def copy(self, x: Array) -> Array: ...
    def expm(self, a: Array) -> Array: ...
    def lu(self, a: Array) -> Array: ...
    def solve_lower(self, a: Array, b: Array) -> Array: ...
    def softmax(self, x: Array) -> Array: ...
    def sort(self, x: Array) -> Array: ...
    def pad(self, x: Array) -> Array: ...
    def iterate(self, step: Function, y: Array, times: int) -> Array: ...
    def svd(self, a: Array, driver: str | None) -> Array: ...


def cases(peer: Peer, n: Sizes) -> dict[str, Callable[[], Call]]:
    xp = peer.xp

    def noise(*shape: int) -> Array:
        k = peer.cast(xp.arange(math.prod(shape)), "float64")
        return xp.sin(xp.square(k % 10_000_019)).reshape(shape)

    def single(*shape: int) -> Array:
        return peer.cast(noise(*shape), "float32")

    def rows(width: int) -> Array:
        return single(n.numbers // width, width)

    def batch(side: int, columns: int) -> Array:
        return noise(n.batch, side, columns)

    def dominant(side: int) -> Array:
        return batch(side, side) + side // 2 * xp.eye(side)

    def on(f: Function, *x: Array) -> Call:
        return lambda: f(*x)

    def slope(f: Function) -> Function:
        return peer.grad(lambda *x: f(*x).sum())

    def gradient(f: Function, *x: Array) -> Call:
        return on(peer.prepare(slope(f)), *x)

    def bump(x: Array) -> Array:
        return x * x * xp.exp(-x) + 1

    def laplacian(u: Array) -> Array:
        p = peer.pad(u)
        return p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * u

    def look_up(table: tuple[int, ...], count: int) -> Call:
        indices = peer.cast(xp.floor(abs(noise(count)) * 1e9), "int64") % table[0]
        return on(peer.fuse(slope(lambda x, i: xp.square(x[i]))), single(*table), indices)

    def log_likelihoods(a: Array, y: Array) -> Array:
        factor = xp.linalg.cholesky(a @ a.mT + xp.eye(a.shape[-1]))
        return xp.square(peer.solve_lower(factor, y)).sum() + xp.log(xp.diagonal(factor, 0, -2, -1)).sum()

    def pendulums(start: Array) -> Array:
        def rate(y: Array) -> Array:
            return xp.stack([y[1], -xp.sin(y[0]) - y[1] / 10])

        return xp.square(peer.iterate(lambda y: y + 0.05 * rate(y + 0.025 * rate(y)), start.T, 100))

    def perceptron(w: Array, x: Array) -> Array:
        return xp.square(xp.tanh(xp.tanh(x @ w / 32) @ w / 32))

    def svd(driver: str | None) -> Call:
        return on(peer.prepare(lambda a: peer.svd(a, driver)), noise(n.side, n.side))

    def network() -> Call:
        edge, site = noise(n.bond, 5, n.bond), noise(5, 5, 2, 2)
        contract = peer.prepare(lambda *x: xp.einsum("awb,bstc,wvps,vuqt,duc->apqd", *x))
        return on(contract, edge, noise(n.bond, 2, 2, n.bond), site, site, edge)

    edge = round(math.sqrt(n.numbers))
    # torch.compile takes the longest to start, so the fused cases come last.
    return {
        "copy": lambda: on(peer.copy, single(n.numbers)),
        "sort": lambda: on(peer.prepare(peer.sort), single(n.numbers // 10)),
        "slogdet_gradient": lambda: gradient(lambda a: xp.linalg.slogdet(a)[1], dominant(16)),
        "expm_gradient": lambda: gradient(lambda a: xp.square(peer.expm(a)), batch(16, 16)),
        "solve_gradient": lambda: gradient(lambda a, b: xp.square(xp.linalg.solve(a, b)), dominant(32), batch(32, 1)),
        "cholesky_gradient": lambda: gradient(log_likelihoods, batch(8, 8), batch(8, 1)),
        "eigh_gradient": lambda: gradient(lambda a: xp.exp(xp.linalg.eigh(a + a.mT)[0]), batch(8, 8)),
        "svd_gradient": lambda: gradient(lambda a: xp.linalg.svd(a, full_matrices=False)[1], batch(8, 8)),
        "qr_gradient": lambda: gradient(lambda a: abs(xp.linalg.qr(a)[1]), dominant(8)),
        "pendulum_gradient": lambda: gradient(pendulums, noise(10 * n.batch, 2)),
        "perceptron_gradient": lambda: gradient(perceptron, single(n.bond, n.bond), single(8 * n.bond, n.bond)),
        "fft_gradient": lambda: gradient(lambda x: xp.square(abs(xp.fft.rfft(x))), single(n.batch, 1024)),
        "process_gradient": lambda: gradient(log_likelihoods, noise(n.side, n.side), noise(n.side, 1)),
        "lu": lambda: on(peer.prepare(peer.lu), noise(n.side, n.side)),
        "svd": lambda: svd(None),
        "svd_jacobi": lambda: svd("jacobi"),
        "svd_polar": lambda: svd("polar"),
        "tensor_network": network,
        "fused_map": lambda: on(peer.fuse(bump), single(n.numbers)),
        "fused_map_reduce": lambda: on(peer.fuse(lambda x: bump(x).sum()), single(n.numbers)),
        "fused_gradient": lambda: on(peer.fuse(slope(bump)), single(n.numbers)),
        "column_sums": lambda: on(peer.fuse(lambda x: bump(x).sum(0)), rows(1000)),
        "softmax_10": lambda: on(peer.fuse(lambda x: peer.softmax(x)), rows(10)),
        "softmax_1000": lambda: on(peer.fuse(lambda x: peer.softmax(x)), rows(1000)),
        "softmax_gradient": lambda: on(peer.fuse(slope(lambda x: xp.square(peer.softmax(x)))), rows(1000)),
        "stencil": lambda: on(peer.fuse(laplacian), single(edge, edge)),
        "transpose": lambda: on(peer.fuse(lambda x: x + 2 * x.T), single(edge, edge)),
        "cumsum": lambda: on(peer.prepare(lambda x: xp.cumsum(x * x, 0)), noise(n.numbers // 2)),
        "embedding_gradient": lambda: look_up((n.numbers // 2000, 64), n.numbers // 100),
        "histogram_gradient": lambda: look_up((1000,), n.numbers // 10),
    }
