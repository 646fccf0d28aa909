"""Turns the C++ blocks of Markdown pages into sources; CONTRIBUTING.md gives the rules.

usage: extract.py ROOT OUTPUT_FOLDER PAGE...

Writes fragments.cpp and a file for each whole program, and prints the programs' names as a CMake
list. Whatever is wrong with a block becomes a failing test or a compiler error at the page's line.
"""

import json
import re
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

FENCE = re.compile(
    r"(?:^ *<!-- (?P<mark>[^\n]*?) -->\n)?"
    r"^ *(?P<fence>```+|~~~+) *(?P<language>[^\s`]*)[^\n]*\n(?P<code>.*?)^ *(?P=fence) *$",
    re.MULTILINE | re.DOTALL,
)
CPP = {"cpp", "c++", "cxx", "cc"}
# Up to its last COTAN_TREE, a block declares types, which a function body cannot do.
DECLARATIONS = re.compile(r"(.*^COTAN_TREE\([^)]*\)\n)?(.*)", re.MULTILINE | re.DOTALL)


@dataclass
class Block:
    page: Path
    line: int
    mark: str
    code: str
    output: str | None = None

    def located(self, code: str, lines_before: int = 0) -> str:
        return f"#line {self.line + lines_before} {quoted(str(self.page))}\n{code}"


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def blocks_of(page: Path) -> list[Block]:
    text = page.read_text(encoding="utf-8")
    blocks: list[Block] = []
    end_of_last = None
    for fence in FENCE.finditer(text):
        code = textwrap.dedent(fence["code"])
        if fence["language"].lower() in CPP:
            line = text.count("\n", 0, fence.start("code")) + 1
            blocks.append(Block(page, line, fence["mark"] or "", code))
            end_of_last = fence.end()
        elif fence["language"] == "text" and end_of_last is not None:
            if text[end_of_last : fence.start()].isspace():
                blocks[-1].output = code
    return blocks


def statements_of(block: Block, root: Path) -> tuple[str, str]:
    """What goes before a test, and what goes in it."""
    if block.mark.startswith("quotes "):
        file = quoted(str(root / block.mark.removeprefix("quotes ")))
        return "", block.located(f"EXPECT_TRUE(quotes({file}, {quoted(block.code)}));\n")

    parts = DECLARATIONS.fullmatch(block.code)
    assert parts is not None
    types, body = parts.groups("")
    body = block.located(body, types.count("\n"))
    if block.mark == "needs a GPU":
        body = 'if (!ct::Device::cuda().available()) GTEST_SKIP() << "no CUDA device";\n' + body
    elif block.mark not in ("", "continues"):
        body = block.located(f"FAIL() << {quoted('unknown mark: ' + block.mark)};\n")
    if block.output is not None:
        check = block.located(f"EXPECT_EQ(printed(), {quoted(block.output)});\n")
        body = f"printed();\n{body}{check}"
    return block.located(types), body


def test_of(chain: list[Block], suite: str, root: Path) -> str:
    types, bodies = zip(*(statements_of(block, root) for block in chain), strict=True)
    name = f"{suite}_line_{chain[0].line}"
    return f"namespace {name} {{\n{''.join(types)}TEST_F(Snippet, {name}) {{\n{''.join(bodies)}}}\n}}\n"


def write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        path.write_text(text, encoding="utf-8")


def main(root: Path, folder: Path, *pages: Path) -> None:
    fragments = '#include "docs/snippet.hpp"\n\nnamespace {\n'
    programs: list[str] = []
    for page in pages:
        suite = re.sub(r"\W", "_", str(page.relative_to(root).with_suffix(""))).lower()
        chains: list[list[Block]] = []
        for block in blocks_of(page):
            if block.code.startswith("#include"):
                programs.append(f"{suite}_program_{sum(p.startswith(suite) for p in programs) + 1}")
                write_if_changed(folder / f"{programs[-1]}.cpp", block.located(block.code))
            elif block.mark == "continues" and chains:
                chains[-1].append(block)
            else:
                chains.append([block])
        fragments += "".join(test_of(chain, suite, root) for chain in chains)
    write_if_changed(folder / "fragments.cpp", fragments + "}\n")
    print(";".join(programs), end="")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
