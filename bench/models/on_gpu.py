"""Times the value and gradient of each model on a GPU, in cotan and its peers, and prints a table.

Compiling takes most of the time, so several processes of each tool first compile the models side by
side. Then the models are timed one at a time, while the device has no other work.
"""

import argparse
import json
import math
import os
import select
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import geometric_mean

from compare import GROUPS, Runs, disagreement, print_head, print_row, tools_for
from tools import HERE, MODES, Answer

TOOLS = ("torch", "jax", *MODES)
RIVALS = {"eager": ("torch",), "compiled": ("torch", "jax")}


class Worker:
    """One process of a tool. If it fails on a model or takes too long, a new one takes over."""

    def __init__(self, command: list[str], patience: float) -> None:
        self.command, self.patience = command, patience
        self.process: subprocess.Popen[str] | None = None

    def ask(self, model: str) -> Answer | None:
        if self.process is None:
            self.process = subprocess.Popen(self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self.process.stdin and self.process.stdout
        print(model, file=self.process.stdin, flush=True)
        in_time = select.select([self.process.stdout], [], [], self.patience)[0]
        if line := in_time and self.process.stdout.readline():
            answer: Answer = json.loads(line)
            return answer
        trouble = "failed" if in_time else f"took more than {self.patience:g} s"
        print(f"{model}: {' '.join(self.command[-3:])} {trouble}", file=sys.stderr, flush=True)
        self.close()
        return None

    def close(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
        self.process = None


def command_of(tool: str, program: Path, device: str) -> list[str]:
    if tool in MODES:
        return [str(program.absolute()), tool, "1", device]
    return [os.environ.get(f"{tool.upper()}_PYTHON", sys.executable), "-B", str(HERE / "peers.py"), tool, device]


def measure(workers: list[Worker], models: list[str], seconds: float) -> dict[str, Answer | None]:
    """One tool's answers, or None where it failed. The models for which there was no time are left out."""
    start, waiting = time.monotonic(), iter(models)
    owners: dict[str, Worker] = {}
    answers: dict[str, Answer | None] = {}

    def prepare_some(worker: Worker) -> None:
        while time.monotonic() - start < seconds / 2 and (model := next(waiting, None)):
            if worker.ask(model):
                owners[model] = worker
            else:
                answers[model] = None

    try:
        with ThreadPoolExecutor(len(workers)) as pool:
            list(pool.map(prepare_some, workers))
        for model, worker in owners.items():
            if time.monotonic() - start < seconds:
                answers[model] = worker.ask(model)
        return answers
    finally:
        for worker in workers:
            worker.close()


def print_tables(all_runs: dict[str, Runs], tools: list[str]) -> None:
    """A gain is eager cotan's speed over PyTorch's, or compiled cotan's over the faster peer's."""
    gains: dict[str, dict[str, float]] = {mode: {} for mode in MODES}
    print_head("ms", *tools, "eager gain", "compiled gain")
    for model, runs in all_runs.items():
        ms = {tool: run["ms"] for tool, run in runs.items()}
        for mode in MODES:
            if mode in ms and (times := [ms[rival] for rival in RIVALS[mode] if rival in ms]):
                gains[mode][model] = min(times) / ms[mode]
        print_row(model, *map(ms.get, tools), *(gains[mode].get(model) for mode in MODES))
    print_head("gain", "models", "ahead on", "geometric mean", "worst")
    for mode in MODES:
        if found := list(gains[mode].values()):
            print_row(mode, len(found), sum(gain > 1 for gain in found), geometric_mean(found), min(found))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="cotan_models")
    parser.add_argument("device", choices=["cuda", "hip", "cpu"])
    parser.add_argument("models", nargs="*", help=f"models, or groups of {', '.join(GROUPS)}; by default, all")
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    parser.add_argument("--jobs", type=int, default=min(os.cpu_count() or 1, 16), help="how many compile at once")
    parser.add_argument("--patience", type=float, default=60, help="the seconds that a tool gets for a model")
    parser.add_argument("--within", type=float, default=math.inf, help="start no model after so many seconds")
    options = parser.parse_args()
    if options.jobs < 1:
        parser.error("--jobs must be 1 or more")
    models = list(dict.fromkeys(model for name in options.models or GROUPS for model in GROUPS.get(name, [name])))
    # Each of JAX's processes would otherwise take three quarters of the device's memory.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

    found: dict[str, Runs] = defaultdict(dict)
    faults: list[str] = []
    notes: list[str] = []
    end = time.monotonic() + options.within
    for done, tool in enumerate(options.tools):
        own = [model for model in models if tools_for(model, [tool])]
        command = command_of(tool, options.program, options.device)
        workers = [Worker(command, options.patience) for _ in range(options.jobs)]
        answers = measure(workers, own, (end - time.monotonic()) / (len(options.tools) - done))
        for model, answer in answers.items():
            if answer:
                found[model][tool] = answer
            else:
                (faults if tool in MODES else notes).append(f"{model}: {tool} gave no answer")
        if late := [model for model in own if model not in answers]:
            notes.append(f"{tool} had no time for {', '.join(late)}")
    print_tables({model: found[model] for model in models}, options.tools)
    faults += filter(None, (disagreement(model, found[model]) for model in models))
    print("", *notes, *faults, sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
