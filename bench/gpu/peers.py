"""Times the cases of cases.py in PyTorch or JAX, beside the table that cotan_gpu_bench printed."""

from __future__ import annotations

import argparse
import importlib
import math
import sys
import time
from pathlib import Path
from typing import Any

from cases import SIZES, Array, Call, Function, Peer, cases


class Torch:
    """Eager, as its linear algebra usually runs, and torch.compile for the fused cases."""

    def __init__(self, device: str) -> None:
        self.xp: Any = importlib.import_module("torch")
        self.on_gpu = device != "cpu"
        if self.on_gpu and not self.xp.cuda.is_available():
            raise RuntimeError("it finds no GPU")
        self.xp.set_default_device("cuda" if self.on_gpu else "cpu")
        self.xp.set_default_dtype(self.xp.float64)
        card = self.xp.cuda.get_device_name() if self.on_gpu else "the CPU"
        self.title = f"PyTorch {self.xp.__version__} on {card}"

    def cast(self, x: Array, dtype: str) -> Array:
        return x.to(getattr(self.xp, dtype))

    def wait(self, x: Array) -> None:
        if self.on_gpu:
            self.xp.cuda.synchronize(x.device)

    def fuse(self, f: Function) -> Function:
        fused: Function = self.xp.compile(f, dynamic=False)
        return fused

    def prepare(self, f: Function) -> Function:
        return f

    def grad(self, f: Function) -> Function:
        gradient: Function = self.xp.func.grad(f)
        return gradient

    def copy(self, x: Array) -> Array:
        return x.clone()

    def expm(self, a: Array) -> Array:
        return self.xp.linalg.matrix_exp(a)

    def lu(self, a: Array) -> Array:
        return self.xp.linalg.lu(a).U

    def solve_lower(self, a: Array, b: Array) -> Array:
        return self.xp.linalg.solve_triangular(a, b, upper=False)

    def softmax(self, x: Array) -> Array:
        return self.xp.softmax(x, 1)

    def sort(self, x: Array) -> Array:
        return self.xp.sort(x).values

    def pad(self, x: Array) -> Array:
        return self.xp.nn.functional.pad(x, (1, 1, 1, 1))

    def iterate(self, step: Function, y: Array, times: int) -> Array:
        for _ in range(times):
            y = step(y)
        return y

    def svd(self, a: Array, driver: str | None) -> Array:
        if driver == "polar":
            raise NotImplementedError("it has no such driver")
        chosen = "gesvdj" if driver and self.on_gpu else None
        return self.xp.linalg.svd(a, full_matrices=False, driver=chosen).S


class Jax:
    """Every case under jit."""

    def __init__(self, device: str) -> None:
        self.jax: Any = importlib.import_module("jax")
        self.jax.config.update("jax_enable_x64", True)
        # Otherwise a GPU rounds the factors of f32 products to ten bits, which the others do not.
        self.jax.config.update("jax_default_matmul_precision", "highest")
        self.on_gpu = device != "cpu"
        found = self.jax.devices("gpu" if self.on_gpu else "cpu")[0]
        self.jax.config.update("jax_default_device", found)
        self.xp: Any = self.jax.numpy
        self.linalg: Any = importlib.import_module("jax.scipy.linalg")
        self.title = f"JAX {self.jax.__version__} on {found.device_kind}"

    def cast(self, x: Array, dtype: str) -> Array:
        return x.astype(dtype)

    def wait(self, x: Array) -> None:
        self.jax.block_until_ready(x)

    def fuse(self, f: Function) -> Function:
        fused: Function = self.jax.jit(f)
        return fused

    def prepare(self, f: Function) -> Function:
        return self.fuse(f)

    def grad(self, f: Function) -> Function:
        gradient: Function = self.jax.grad(f)
        return gradient

    def copy(self, x: Array) -> Array:
        return self.xp.copy(x)

    def expm(self, a: Array) -> Array:
        return self.linalg.expm(a)

    def solve_lower(self, a: Array, b: Array) -> Array:
        return self.linalg.solve_triangular(a, b, lower=True)

    def softmax(self, x: Array) -> Array:
        return self.jax.nn.softmax(x, 1)

    def sort(self, x: Array) -> Array:
        return self.xp.sort(x)

    def pad(self, x: Array) -> Array:
        return self.xp.pad(x, 1)

    def iterate(self, step: Function, y: Array, times: int) -> Array:
        return self.jax.lax.fori_loop(0, times, lambda _, z: step(z), y)

    # These two return every factor, or jit would skip the others. The last one is checked.
    def lu(self, a: Array) -> Array:
        return self.linalg.lu(a)

    def svd(self, a: Array, driver: str | None) -> Array:
        lax = self.jax.lax.linalg
        chosen = {"algorithm": lax.SvdAlgorithm[driver.upper()]} if driver and self.on_gpu else {}
        u, s, vh = lax.svd(a, full_matrices=False, **chosen)
        return u, vh, s


def best_time(peer: Peer, call: Call) -> float:
    """Seconds for one call, by the same rule as in main.cpp."""

    def timed(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls - 1):
            call()
        peer.wait(call())
        return (time.perf_counter() - start) / calls

    best = spent = timed(1)
    calls = int(min(max(0.02 / best, 1), 20))
    for _ in range(10):
        if spent >= 1:
            break
        seconds = timed(calls)
        best = min(best, seconds)
        spent += seconds * calls
    return best


def read_table(path: Path) -> dict[str, tuple[float, float]]:
    """The milliseconds and the checksum of each case that cotan ran."""
    rows = (line.split() for line in path.read_text().splitlines()[1:])
    return {row[0]: (float(row[1]), float(row[2])) for row in rows if row[1:2] != ["failed:"]}


def reason(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["torch", "jax"])
    parser.add_argument("table", type=Path, help="a file with the output of cotan_gpu_bench")
    parser.add_argument("device", choices=["cuda", "hip", "cpu"], nargs="?", default="cuda")
    parser.add_argument("sizes", choices=list(SIZES), nargs="?", default="full")
    options = parser.parse_args()
    try:
        ours = read_table(options.table)
    except (OSError, ValueError, IndexError) as error:
        parser.error(f"{options.table} is not a table of cotan_gpu_bench: {error}")
    try:
        peer: Peer = Torch(options.device) if options.peer == "torch" else Jax(options.device)
    except (ImportError, OSError, RuntimeError) as error:
        print(f"{options.peer} is skipped: {reason(error)}")
        return 0

    print(f"{peer.title}\n{'case':20} {'ms':>12} {'cotan / it':>12}", flush=True)
    agree = True
    for name, prepare in cases(peer, SIZES[options.sizes]).items():
        try:
            call = prepare()
            result = call()
            checked = result[-1] if isinstance(result, tuple) else result
            checksum = float(peer.cast(abs(checked), "float64").sum())
            milliseconds = 1e3 * best_time(peer, call)
        except Exception as error:  # noqa: BLE001 (a peer's trouble must not end the other cases)
            print(f"{name:20} skipped: {reason(error)}", flush=True)
            continue
        row = f"{name:20} {milliseconds:12.4f}"
        if name in ours:
            row += f" {ours[name][0] / milliseconds:12.2f}"
            if not math.isclose(checksum, ours[name][1], rel_tol=1e-4):
                row += f"  the checksums differ: {checksum:.9e}"
                agree = False
        print(row, flush=True)
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
