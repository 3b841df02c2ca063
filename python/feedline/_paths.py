"""Noticing that a loader's relative paths would name other files, after a chdir()."""

import os
from collections.abc import Iterator
from contextlib import suppress

from ._native import UsageError
from ._steps import Step

PATHS = ("path", "root", "allow", "images")  # parameters whose values are always paths or URLs
PATHS_OR_NAMES = ("labels", "classes")  # and those whose value is a path if it exists


def working_folder() -> str | None:
    with suppress(FileNotFoundError):  # a program may run in a folder that was deleted
        return os.getcwd()
    return None


def require_same_folder(folder: str | None, steps: tuple[Step, ...]) -> None:
    """`folder` is where the steps were first opened. A copy on another machine may not have it."""
    if not folder or not os.path.isdir(folder) or os.path.samefile(folder, "."):
        return
    for path in _relative_paths(folder, steps):
        raise UsageError(
            f"the loader must open '{path}' again, but the working folder is no longer {folder}; "
            "give the pipeline absolute paths"
        )


def _relative_paths(folder: str, steps: tuple[Step, ...]) -> Iterator[str]:
    for step in steps:
        for name, words in step.params.items():
            for word in [words] if isinstance(words, str) else words:
                if os.path.isabs(word) or "://" in word:
                    continue
                if name in PATHS or (
                    name in PATHS_OR_NAMES
                    and isinstance(words, str)
                    and os.path.exists(os.path.join(folder, word))
                ):
                    yield word
