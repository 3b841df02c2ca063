"""Checks the structure of the C sources, and prints one line for each fault.

- A folder of src/ includes only from the folders before it, and so do the ordered subfolders.
- The command line, Python's module and the examples use only the public headers. The command
  line also compiles its own copy of the loader of optional libraries.
- No files include each other in a cycle. No modules do, where x.c and x.h are one module.
- OpenCL is used only in src/device/, and no header brings it from there into another folder.

The optional argument is the root of the tree to check.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

LAYERS = ["core", "io", "formats", "image", "device", "shard", "ops", "engine", "autotune", "api"]
# Within a layer, these subfolders come first and in this order. The rest of the layer follows them.
FIRST_SUBFOLDERS = {"engine": ["plan"], "shard": ["format"]}
FOLDERS = ["src", "include", "cli", "python", "examples"]

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(["<])(.*?)[">]', re.M)
COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", re.S)
OPENCL_NAME = re.compile(r"\b(?:_?cl_\w+|CL_\w+|cl[A-Z]\w*(?=\s*\())")
OPENCL_HEADER = re.compile(r"(?:CL|OpenCL)/")

Graph = dict[str, list[str]]


class Tree:
    """The C files under a root. Each is named by its path from there, such as src/core/pool.h."""

    def __init__(self, root: Path) -> None:
        paths = sorted(path for folder in FOLDERS for path in (root / folder).rglob("*.[ch]"))
        self.texts = {path.relative_to(root).as_posix(): path.read_text() for path in paths}
        # For each file: the names that it includes, each with the file that the name means.
        self.written = {
            file: {name: self.find(file, name, mark == '"') for mark, name in INCLUDE.findall(text)}
            for file, text in self.texts.items()
        }
        self.includes: Graph = {
            file: list(filter(None, names.values())) for file, names in self.written.items()
        }

    def find(self, file: str, name: str, quoted: bool) -> str | None:
        """The file that an #include in `file` means; None for a system or generated header."""
        beside = [f"{PurePosixPath(file).parent}/{name}"] if quoted else []
        candidates = [*beside, f"src/{name}", f"include/{name}"]
        return next((path for path in candidates if path in self.texts), None)


def rank(file: str) -> tuple[int, int]:
    """A file may include those whose rank is not above its own."""
    top, *below = file.split("/")
    if top != "src" or below[0] not in LAYERS:
        return -1, 0
    first = FIRST_SUBFOLDERS.get(below[0], [])
    return LAYERS.index(below[0]), first.index(below[1]) if below[1] in first else len(first)


def order_faults(tree: Tree) -> Iterator[str]:
    for file, names in tree.written.items():
        if file.startswith("src/") and file.split("/")[1] not in LAYERS:
            yield f"{file} is in no layer; add its folder to LAYERS"
            continue
        for name, found in names.items():
            if file.startswith("cli/") and name == "core/library.h":
                continue
            if ".." in name.split("/") or rank(found or f"src/{name}") > rank(file):
                yield f"{file} may not include {name}"


def cycles(graph: Graph) -> Iterator[list[str]]:
    """One cycle for each edge that closes one in a depth-first search."""
    finished: set[str] = set()

    def visit(path: list[str]) -> Iterator[list[str]]:
        for node in graph[path[-1]]:
            if node in path:
                yield [*path[path.index(node) :], node]
            elif node not in finished:
                yield from visit([*path, node])
        finished.add(path[-1])

    for start in graph:
        if start not in finished:
            yield from visit([start])


def cycle_faults(tree: Tree) -> Iterator[str]:
    for cycle in cycles(tree.includes):
        yield "files include each other in a cycle: " + " -> ".join(cycle)
    modules: Graph = {}
    for file, included in tree.includes.items():
        used = modules.setdefault(file[:-2], [])
        used += sorted({other[:-2] for other in included} - {file[:-2], *used})
    for cycle in cycles(modules):
        yield "modules include each other in a cycle: " + " -> ".join(cycle)


def way_to_opencl(tree: Tree, file: str, seen: set[str]) -> list[str]:
    """A chain of includes from `file` to one of OpenCL's headers; empty if there is none."""
    seen.add(file)
    for name in filter(OPENCL_HEADER.match, tree.written[file]):
        return [file, name]
    for other in tree.includes[file]:
        if other not in seen and (way := way_to_opencl(tree, other, seen)):
            return [file, *way]
    return []


def opencl_faults(tree: Tree) -> Iterator[str]:
    """The examples are users' programs, and may have OpenCL code of their own."""
    for file, text in tree.texts.items():
        if file.startswith(("src/device/", "examples/")):
            continue
        names = set(OPENCL_NAME.findall(COMMENT_OR_LITERAL.sub(" ", text)))
        if file.startswith("include/"):  # the public headers hand over queues and events
            names = {name for name in names if not name.startswith("_cl_")}
        if names:
            yield f"{file} uses OpenCL outside src/device/: {', '.join(sorted(names))}"
        way = way_to_opencl(tree, file, set())
        if way and (len(way) == 2 or way[1].startswith("src/device/")):
            yield f"{file} includes OpenCL outside src/device/: {' -> '.join(way[1:])}"


def faults(root: Path) -> list[str]:
    tree = Tree(root)
    return [*order_faults(tree), *cycle_faults(tree), *opencl_faults(tree)]


if __name__ == "__main__":
    root = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parent.parent
    sys.exit("\n".join(faults(root)) or None)
