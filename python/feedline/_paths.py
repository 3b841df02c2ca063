"""Keeping a loader's relative paths on the same files after the program has called chdir()."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace

from ._run import Options
from ._steps import Step, Words

PATHS = ("path", "root", "images")  # parameters whose values are always paths or URLs
PATHS_OR_NAMES = ("labels", "classes")  # and those whose value is a path if it exists


@dataclass(frozen=True)
class WorkingFolder:
    """The folder that relative paths start from. None follows the program's."""

    path: str | None = None

    def fixed(self) -> "WorkingFolder":
        with suppress(FileNotFoundError):  # a program may run in a folder that was deleted
            return self if self.path else WorkingFolder(os.getcwd())
        return self

    def steps(self, steps: tuple[Step, ...]) -> tuple[Step, ...]:
        if not (folder := self._left()):
            return steps
        return tuple(
            replace(step, params={k: _rooted(folder, k, v) for k, v in step.params.items()})
            for step in steps
        )

    def options(self, options: Options) -> Options:
        if not (folder := self._left()):
            return options
        return replace(
            options,
            autotune_file=options.autotune_file and os.path.join(folder, options.autotune_file),
            trace_file=options.trace_file and os.path.join(folder, options.trace_file),
        )

    def _left(self) -> str | None:
        """The folder, if the program has left it. A copy on another machine may not have it."""
        if self.path and os.path.isdir(self.path) and not os.path.samefile(self.path, "."):
            return self.path
        return None


def _rooted(folder: str, parameter: str, words: Words) -> Words:
    if isinstance(words, list) and parameter in PATHS:
        return [word if "://" in word else os.path.join(folder, word) for word in words]
    if not isinstance(words, str) or "://" in words:
        return words
    path = os.path.join(folder, words)
    is_path = parameter in PATHS or (parameter in PATHS_OR_NAMES and os.path.exists(path))
    return path if is_path else words
