"""Times the value and gradient of each model in cotan and its peers, and prints the tables."""

import argparse
import math
import sys
from pathlib import Path
from statistics import geometric_mean

import tools
from models import MAIN, MODELS
from tools import Answer

PEERS = ("torch", "inductor", "jax")
MODES = ("eager", "compiled")
SINGLE_PRECISION = {"perceptron", "lstm", "attention"}
Runs = dict[str, Answer]


def print_row(*cells: str | float | None) -> None:
    texts = (f"{float(f'{cell:.3g}'):g}" if isinstance(cell, int | float) else cell or "" for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def print_head(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---|" + "--:|" * (len(titles) - 1))


def take_turns(running: dict[str, tools.Tool], model: str, rounds: int) -> Runs:
    """Each tool's best round. Turns keep a change in the machine's speed from favouring one."""
    runs: Runs = {}
    for _ in range(rounds):
        for name, tool in running.items():
            if answer := tool.ask(model):
                runs[name] = min(answer, runs.get(name, answer), key=lambda run: run["ms"])
    return runs


def require_agreement(model: str, runs: Runs) -> None:
    tolerance = 1e-4 if model in SINGLE_PRECISION else 1e-8
    for name, run in runs.items():
        for key in ("value", "gradient_norm"):
            if not math.isclose(run[key], runs["torch"][key], rel_tol=tolerance):
                sys.exit(f"{model}: the {key} is {run[key]} by {name}, but {runs['torch'][key]} by PyTorch")


def compare_times(programs: Path, models: list[str], rounds: int) -> dict[str, tuple[float, float]]:
    """Eager cotan's speed over eager PyTorch's, and compiled cotan's over the fastest peer's."""
    running = {name: tools.python_peer(name) for name in PEERS}
    running |= {"libtorch": tools.libtorch(programs), "ADOL-C": tools.Tool(programs / "adolc_models")}
    running |= {mode: tools.cotan(programs, mode) for mode in MODES}
    gains = {}
    print_head("ms", *running, "eager gain", "compiled gain", "floor", "compiled / floor")
    for model in models:
        runs = take_turns(running, model, rounds)
        require_agreement(model, runs)
        ms = {name: run["ms"] for name, run in runs.items()}
        gains[model] = ms["torch"] / ms["eager"], min(ms[name] for name in PEERS if name in ms) / ms["compiled"]
        floor = tools.cotan(programs, "floor").once(model)["ms"]
        print_row(model, *map(ms.get, running), *gains[model], floor, ms["compiled"] / floor)
    for tool in running.values():
        tool.close()

    print_head("gain", "eager mean", "eager worst", "compiled mean", "compiled worst")
    for title, is_main in (("main models", True), ("further models", False)):
        if group := [gain for model, gain in gains.items() if (model in MAIN) == is_main]:
            print_row(title, *(summary(mode) for mode in zip(*group, strict=True) for summary in (geometric_mean, min)))
    return gains


def compare_growth(programs: Path, models: list[str], rounds: int) -> None:
    """Peak memory in fresh processes, and what ten times the size costs."""
    grown = ("10x: flops", "eager time", "compiled time", "eager MB", "compiled MB")
    print_head("peak MB", "torch", *MODES, *grown)
    for model in models:

        def at_both_sizes(mode: str, key: str, model: str = model) -> list[float]:
            return [tools.cotan(programs, mode, size).once(model)[key] for size in (1, 10)]

        running = {f"{mode} {size}": tools.cotan(programs, mode, size) for mode in MODES for size in (1, 10)}
        runs = take_turns(running, model, rounds)
        for tool in running.values():
            tool.close()
        flops = at_both_sizes("flops", "flops")
        memory = [at_both_sizes(f"{mode}_memory", "mb") for mode in MODES]
        print_row(
            model,
            tools.python_peer("torch_memory").once(model)["mb"],
            *(usual for usual, _ in memory),
            flops[1] / flops[0],
            *(runs[f"{mode} 10"]["ms"] / runs[f"{mode} 1"]["ms"] for mode in MODES),
            *(large / usual if usual >= 1 else None for usual, large in memory),
        )


def draw_chart(gains: dict[str, tuple[float, float]], path: Path) -> None:
    from matplotlib import rcParams
    from matplotlib.figure import Figure

    rcParams["svg.fonttype"] = "none"
    figure = Figure(figsize=(7.5, 1.2 + 0.24 * len(gains)), layout="constrained")
    axes = figure.subplots()
    order = sorted(gains, key=lambda model: gains[model][1])
    names = [model if model in MAIN else f"{model} (further)" for model in order]
    axes.axvline(1, color="black", linewidth=1)
    for mode, marker, label in ((1, "o", "compiled, against the fastest peer"), (0, "x", "eager, against PyTorch")):
        axes.plot([gains[model][mode] for model in order], names, marker, label=label)
    axes.set(xscale="log", xlabel="times as fast, value and gradient", ymargin=0.02)
    axes.set_xticks([1, 3, 10, 30, 100], ["1", "3", "10", "30", "100"])
    axes.grid(color="0.9")
    axes.legend(loc="lower right")
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev compare", description=__doc__)
    parser.add_argument("--programs", type=Path, required=True, help="the folder of cotan_models")
    parser.add_argument("--rounds", type=int, default=3, help="how many turns each tool gets")
    parser.add_argument("--chart", type=Path, help="draw the gains in this file")
    parser.add_argument("--growth", action="store_true", help="measure memory and ten times the size instead")
    parser.add_argument("models", nargs="*", default=list(MODELS), help="by default, all")
    options = parser.parse_args()
    if unknown := set(options.models) - set(MODELS):
        parser.error(f"unknown models {sorted(unknown)}; there are {', '.join(MODELS)}")
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    if options.growth:
        return compare_growth(options.programs, options.models, options.rounds)
    gains = compare_times(options.programs, options.models, options.rounds)
    if options.chart:
        draw_chart(gains, options.chart)


if __name__ == "__main__":
    main()
