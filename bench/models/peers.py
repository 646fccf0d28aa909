"""The Python side of compare.py: peers.py torch|inductor|jax|torch_memory [cpu|cuda|hip]."""

import ctypes
import importlib
import json
import math
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from fields import ROUND_OF
from models import MODELS, Array, Peer, Problem
from noise import noise

Call = Callable[[], tuple[Array, Sequence[Array]]]

# Inductor would unroll the loops for minutes, and fails on the complex models.
NOT_FOR_INDUCTOR = {"small_ops", "runge_kutta", "kalman", "mps_thin", "many_expms"}
NOT_FOR_INDUCTOR |= {"stencil", "lstm", "recurrent_cell", "sinkhorn", "split_step", "circuit", "implicit_steps"}


def torch_peer(compiled: bool, on_gpu: bool) -> Peer:
    import torch

    if on_gpu:
        torch.set_default_device("cuda")

    def iterate(step: Callable[[Array], Array], y: Array, times: int) -> Array:
        for _ in range(times):
            y = step(y)
        return y

    def scan(step: Callable[[Any, Array], Any], carry: Any, xs: Array) -> Any:
        ys = []
        for x in xs:
            carry, y = step(carry, x)
            ys.append(y)
        return carry, torch.stack(ys)

    def prepare(f: Callable[[Any], Array], start: Any) -> Call:
        leaves = [x.requires_grad_() for x in (start if isinstance(start, list) else [start])]
        f = torch.compile(f) if compiled else f

        def call() -> tuple[Array, Sequence[Array]]:
            value = f(start)
            gradient = torch.autograd.grad(value, leaves)
            if on_gpu:
                torch.cuda.synchronize()
            return value.detach(), gradient

        return call

    return SimpleNamespace(
        xp=torch,
        array=torch.tensor,
        single=lambda x: x.float(),
        logsumexp=torch.logsumexp,
        softmax=torch.softmax,
        log_softmax=torch.log_softmax,
        sigmoid=torch.sigmoid,
        pad=lambda x: torch.nn.functional.pad(x, (1, 1, 1, 1)),
        expm=torch.linalg.matrix_exp,
        lu=torch.linalg.lu,
        eigh=lambda a: torch.linalg.eigh((a + a.mT) / 2),
        solve_lower=lambda a, b: torch.linalg.solve_triangular(a, b, upper=False),
        add_at=lambda x, i, y: x.index_add(0, i, y),
        vmap=torch.func.vmap,
        jacfwd=torch.func.jacfwd,
        iterate=iterate,
        scan=scan,
        prepare=prepare,
    )


def jax_peer(on_gpu: bool) -> Peer:
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_device", jax.devices("gpu" if on_gpu else "cpu")[0])
    # Otherwise a GPU rounds the factors of f32 products to ten bits, which the others do not.
    jax.config.update("jax_default_matmul_precision", "highest")

    def prepare(f: Callable[[Any], Array], start: Any) -> Call:
        both = jax.jit(jax.value_and_grad(f))

        def call() -> tuple[Array, Sequence[Array]]:
            value, gradient = jax.block_until_ready(both(start))
            return value, gradient if isinstance(gradient, list) else [gradient]

        return call

    return SimpleNamespace(
        xp=jnp,
        array=jnp.asarray,
        single=lambda x: x.astype(jnp.float32),
        logsumexp=jax.scipy.special.logsumexp,
        softmax=jax.nn.softmax,
        log_softmax=jax.nn.log_softmax,
        sigmoid=jax.nn.sigmoid,
        pad=lambda x: jnp.pad(x, 1),
        expm=jax.scipy.linalg.expm,
        lu=jax.scipy.linalg.lu,
        eigh=jnp.linalg.eigh,
        solve_lower=lambda a, b: jax.scipy.linalg.solve_triangular(a, b, lower=True),
        add_at=lambda x, i, y: x.at[i].add(y),
        vmap=jax.vmap,
        jacfwd=jax.jacfwd,
        iterate=lambda step, y, times: jax.lax.fori_loop(0, times, lambda _, z: step(z), y),
        scan=jax.lax.scan,
        prepare=prepare,
    )


def median_seconds(call: Call) -> float:
    times: list[float] = []
    while len(times) < 3 or sum(times) < 0.25:
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def status_megabytes(field: str) -> float:
    words = Path("/proc/self/status").read_text().split()
    return float(words[words.index(field) + 1]) / 1024


def peak_megabytes(call: Call) -> float:
    """As in main.cpp."""
    release_free_memory = ctypes.CDLL(None).malloc_trim
    release_free_memory(0)
    before = status_megabytes("RssAnon:")
    call()
    release_free_memory(0)
    Path("/proc/self/clear_refs").write_text("5")
    for _ in range(3):
        call()
    return status_megabytes("VmHWM:") - status_megabytes("RssFile:") - before


def problem_named(name: str, peer: Peer) -> Problem:
    if name in ROUND_OF:
        return getattr(importlib.import_module(f"fields.{ROUND_OF[name]}"), name)()
    return MODELS[name](peer)


def main(tool: str, device: str = "cpu") -> None:
    on_gpu = device != "cpu"
    peer = jax_peer(on_gpu) if tool == "jax" else torch_peer(tool == "inductor", on_gpu)
    peer.noise = lambda stream, *shape: peer.array(noise(stream, shape))

    # On a GPU, all models are compiled before any is timed.
    @lru_cache(maxsize=None if on_gpu else 1)
    def prepared(name: str) -> tuple[Call, dict[str, float]]:
        call = peer.prepare(*problem_named(name, peer))
        value, gradient = call()
        parts = (part if tool == "jax" else part.cpu() for part in gradient)
        squares = sum(float((np.asarray(part, dtype=np.float64) ** 2).sum()) for part in parts)
        return call, {"value": float(value), "gradient_norm": math.sqrt(squares), "bits": 8 * value.dtype.itemsize}

    for name in map(str.strip, sys.stdin):
        if tool == "torch_memory":
            answer = {"mb": peak_megabytes(peer.prepare(*problem_named(name, peer)))}
        elif tool == "inductor" and name in NOT_FOR_INDUCTOR:
            answer = None
        else:
            call, outcome = prepared(name)
            answer = {"ms": 1e3 * median_seconds(call), **outcome}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
