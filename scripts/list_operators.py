"""Writes the header that lists the built-in operators: list_operators.py HEADER SOURCE...

An operator is a descriptor named fdl_NAME_op. The manual follows this order: by folder, as GROUPS
has them, and by name within a folder."""

import re
import sys
from pathlib import Path

GROUPS = ["sources", "operators", "combine", "cache", "image", "columns", "batch"]


def group_of(source: Path) -> int:
    folders = (part for part in reversed(source.parts) if part in GROUPS)
    return next(map(GROUPS.index, folders), len(GROUPS))


if __name__ == "__main__":
    header, *sources = map(Path, sys.argv[1:])
    operators = sorted(
        (group_of(source), name)
        for source in sources
        for name in re.findall(r"^const fdl_descriptor fdl_(\w+)_op\b", source.read_text(), re.M)
    )
    entries = " ".join(f"X({name})" for _, name in operators)
    header.write_text(f"#define OPERATORS(X) {entries}\n")
