"""The cases' names. They are read from the families' text, so that no peer has to be imported."""

import itertools
import re
from fnmatch import fnmatch
from pathlib import Path

FAMILIES = Path(__file__).resolve().parent.parent / "everything_cases"
SIZES = ["small", "large"]


def expand(pattern: str) -> dict[str, tuple[str, ...]]:
    """The names that a pattern such as `csv/{narrow,wide}` stands for, with each one's choices."""
    groups = [group.split(",") for group in re.findall(r"\{(.*?)\}", pattern)]
    template = re.sub(r"\{.*?\}", "{}", pattern)
    return {template.format(*choices): choices for choices in itertools.product(*groups)}


def select(patterns: list[str]) -> dict[str, list[str]]:
    """Each family's cases that match a pattern, or all cases if there is no pattern."""
    families: dict[str, list[str]] = {}
    for file in sorted(FAMILIES.glob("*.py")):
        for declared in re.findall(r'(?m)^@case\(\s*"(.*?)"', file.read_text()):
            for name in expand(declared):
                if not patterns or any(
                    pattern == file.stem or fnmatch(name, pattern) or fnmatch(name, f"{pattern}/*")
                    for pattern in patterns
                ):
                    families.setdefault(file.stem, []).append(name)
    return families
