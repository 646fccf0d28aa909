"""Times the value and gradient of each model in cotan and its peers, and prints the tables."""

import argparse
import math
import sys
from pathlib import Path
from statistics import geometric_mean

import tools
from fields import ROUND_OF, ROUNDS
from models import FIELD, FURTHER, MAIN
from tools import MODES, PEERS, TOOLS, Answer

GROUPS = {"main": MAIN, "further": FURTHER, "field": FIELD, **ROUNDS}
GROUP_OF = {model: group for group, models in GROUPS.items() for model in models}
Runs = dict[str, Answer]
Gains = dict[str, dict[str, float]]  # by mode, then by model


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


def tools_for(model: str, chosen: list[str]) -> list[str]:
    """The rounds have twins only in JAX."""
    return [name for name in chosen if model not in ROUND_OF or name in ("jax", *MODES)]


def disagreement(model: str, runs: Runs) -> str | None:
    """Says which tool differs from the first peer that ran, if one does."""
    if peer := next((name for name in PEERS if name in runs), None):
        tolerance = 1e-4 if runs[peer]["bits"] == 32 else 1e-8
        for name, run in runs.items():
            for key in ("value", "gradient_norm"):
                if not math.isclose(run[key], runs[peer][key], rel_tol=tolerance):
                    return f"{model}: the {key} is {run[key]} by {name}, but {runs[peer][key]} by {peer}"
    return None


def compare_times(programs: Path, models: list[str], chosen: list[str], rounds: int) -> Gains:
    """Eager cotan's speed over eager PyTorch's, and compiled cotan's over the fastest peer's."""
    needed = {name for model in models for name in tools_for(model, chosen)}
    running = {name: tools.start(name, programs) for name in TOOLS if name in needed}
    gains: Gains = {mode: {} for mode in MODES}
    print_head("ms", *running, "eager gain", "compiled gain", "floor", "compiled / floor")
    for model in models:
        runs = take_turns({name: running[name] for name in tools_for(model, list(running))}, model, rounds)
        if fault := disagreement(model, runs):
            sys.exit(fault)
        ms = {name: run["ms"] for name, run in runs.items()}
        for mode, rivals in (("eager", ("torch",)), ("compiled", PEERS)):
            if mode in ms and (times := [ms[name] for name in rivals if name in ms]):
                gains[mode][model] = min(times) / ms[mode]
        floor = tools.cotan(programs, "floor").once(model)["ms"]
        over_floor = ms["compiled"] / floor if "compiled" in ms else None
        print_row(model, *map(ms.get, running), *(gains[mode].get(model) for mode in MODES), floor, over_floor)
    for tool in running.values():
        tool.close()
    return gains


def print_summary(gains: Gains) -> None:
    print_head("gain", "eager mean", "eager worst", "compiled mean", "compiled worst")
    for group, models in GROUPS.items():
        found = [[gains[mode][model] for model in models if model in gains[mode]] for mode in MODES]
        if any(found):
            print_row(group, *(summary(some) if some else None for some in found for summary in (geometric_mean, min)))


def compare_growth(programs: Path, models: list[str], chosen: list[str], rounds: int) -> None:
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
            tools.python_peer("torch_memory").once(model)["mb"] if "torch" in tools_for(model, chosen) else None,
            *(usual for usual, _ in memory),
            flops[1] / flops[0],
            *(runs[f"{mode} 10"]["ms"] / runs[f"{mode} 1"]["ms"] for mode in MODES),
            *(large / usual if usual >= 1 else None for usual, large in memory),
        )


def draw_chart(gains: Gains, path: Path) -> None:
    from matplotlib import rcParams
    from matplotlib.figure import Figure

    ranks = gains["eager"] | gains["compiled"]
    if not ranks:
        sys.exit("there are no gains to draw: --tools needs a mode of cotan and a peer for it")
    order = sorted(ranks, key=lambda model: ranks[model])
    rcParams["svg.fonttype"] = "none"
    figure = Figure(figsize=(7.5, 1.2 + 0.24 * len(order)), layout="constrained")
    axes = figure.subplots()
    names = [model if model in MAIN else f"{model} ({GROUP_OF[model]})" for model in order]
    axes.axvline(1, color="black", linewidth=1)
    for mode, marker, rival in (("compiled", "o", "the fastest peer"), ("eager", "x", "PyTorch")):
        if gains[mode]:
            points = [gains[mode].get(model, math.nan) for model in order]
            axes.plot(points, names, marker, label=f"{mode}, against {rival}")
    axes.set(xscale="log", xlabel="times as fast, value and gradient", ymargin=0.5 / len(order))
    low, high = axes.get_xlim()
    ticks = [tick for tick in (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000) if low / 3 < tick < high * 3]
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.tick_params(which="minor", labelbottom=False)
    axes.grid(color="0.9")
    axes.legend(loc="lower right")
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev compare", description=__doc__)
    parser.add_argument("--programs", type=Path, required=True, help="the folder of cotan_models")
    parser.add_argument("--rounds", type=int, default=3, help="how many turns each tool gets")
    parser.add_argument("--chart", type=Path, help="draw the gains in this file")
    parser.add_argument("--growth", action="store_true", help="measure memory and ten times the size instead")
    parser.add_argument("--tools", nargs="+", default=list(TOOLS), metavar="TOOL", help=f"of {', '.join(TOOLS)}")
    parser.add_argument("models", nargs="*", help=f"models, or groups of {', '.join(GROUPS)}; by default, all")
    options = parser.parse_args()
    # Models that follow --tools land in its list.
    chosen = [name for name in options.tools if name in TOOLS]
    names = options.models + [name for name in options.tools if name not in TOOLS]
    models = list(dict.fromkeys(model for name in names or GROUPS for model in GROUPS.get(name, [name])))
    if unknown := set(models) - set(GROUP_OF):
        parser.error(f"no model, group or tool is named {', '.join(sorted(unknown))}; see --help")
    if not chosen:
        parser.error(f"--tools needs some of {', '.join(TOOLS)}")
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    if options.growth:
        return compare_growth(options.programs, models, chosen, options.rounds)
    gains = compare_times(options.programs, models, chosen, options.rounds)
    print_summary(gains)
    if options.chart:
        draw_chart(gains, options.chart)


if __name__ == "__main__":
    main()
