"""Times the value and gradient of each model on a GPU, in cotan and its peers, and prints a table.

Compiling takes most of the time, so several processes of each tool first compile the models side by
side. Then the models are timed one at a time, while the device has no other work.
"""

import argparse
import json
import os
import select
import subprocess
import sys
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


def measure(command: list[str], models: list[str], jobs: int, patience: float) -> dict[str, Answer]:
    """One tool's answers, for the models on which it did not fail."""
    workers = [Worker(command, patience) for _ in range(min(jobs, len(models)))]
    waiting, owners = iter(models), {}

    def prepare_some(worker: Worker) -> None:
        for model in waiting:
            if worker.ask(model):
                owners[model] = worker

    try:
        with ThreadPoolExecutor(jobs) as pool:
            list(pool.map(prepare_some, workers))
        return {model: answer for model, worker in owners.items() if (answer := worker.ask(model))}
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
    options = parser.parse_args()
    models = list(dict.fromkeys(model for name in options.models or GROUPS for model in GROUPS.get(name, [name])))
    # Each of JAX's processes would otherwise take three quarters of the device's memory.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

    found: dict[str, Runs] = defaultdict(dict)
    faults = []
    for tool in options.tools:
        own = [model for model in models if tools_for(model, [tool])]
        answers = measure(command_of(tool, options.program, options.device), own, options.jobs, options.patience)
        for model, answer in answers.items():
            found[model][tool] = answer
        faults += [f"{model}: {tool} cotan gave no answer" for model in own if tool in MODES and model not in answers]
    print_tables({model: found[model] for model in models}, options.tools)
    faults += filter(None, (disagreement(model, found[model]) for model in models))
    print("", *faults, sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
