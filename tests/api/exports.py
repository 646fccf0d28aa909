"""Holds a shared cotan to exporting its whole public API, and no more.

usage: exports.py NM SOURCE_FOLDER LIBRARY "OBJECT;..."
"""

import re
import subprocess
import sys
from pathlib import Path


def main(nm: str, source: str, library: str, object_list: str) -> int:
    def symbols(arguments: list[str], kinds: str) -> set[str]:
        listing = subprocess.check_output([nm, "--demangle", "--defined-only", *arguments], text=True)
        return set(re.findall(rf"^\w+ [{kinds}] (.*)", re.sub(r"\[abi:\w+\]", "", listing), re.MULTILINE))

    objects = [path for path in object_list.split(";") if path.endswith(".o")]  # not the precompiled header
    public = "".join(path.read_text() for path in Path(source, "include").rglob("*.hpp"))
    internal = "".join(path.read_text() for path in Path(source, "src").rglob("*.hpp"))
    marked = "".join(re.findall(r"COTAN_FOR_COMPANIONS[^;{]*[;{]", internal))

    def is_declared(name: str, text: str) -> bool:
        word = re.escape(name)
        return re.search(rf"\b{word}(\(| final| [{{:])|(}}|extern \w+) {word};", text) is not None

    exported = symbols(["--dynamic", library], "A-Za-z")
    problems = []
    for symbol in exported:
        if re.match(r"_ZNK?5cotan(?!6detail)", symbol):
            continue  # an instance of a public template, whose constraints nm cannot read
        found = re.search(
            r"cotan::(?:(?:detail|linalg|fft|random|optim|solvers|sparse|stats)::)?(operator[^(]+|\w+)(::\w+)?", symbol
        )
        names = [found[1], (found[2] or "")[2:]] if found else []
        if not any(name and is_declared(name, public + marked) for name in names):
            problems.append(f"is exported, but is internal: {symbol}")
    # A template <class = void> is defined in the library too, and its symbol is weak. Its lambdas are not public.
    instances = {symbol for symbol in symbols(objects, "W") if re.fullmatch(r"\S+ cotan::\w+<void>\([^{']*", symbol)}
    for symbol in symbols(objects, "T") | instances:
        if not symbol.startswith("cotan::detail::") and symbol not in exported:
            problems.append(f"is public, but is not exported: {symbol}")
    print(f"{len(exported)} symbols", *sorted(problems), sep="\n")
    return 1 if problems or not exported else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
