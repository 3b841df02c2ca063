"""Detects that a loader's relative paths would name different files after a chdir()."""

import os
from collections.abc import Iterator
from contextlib import suppress

from ._native import UsageError
from ._steps import Step

PATHS = ("path", "root", "allow", "images")  # parameters whose values are always paths or URLs
PATHS_OR_NAMES = ("labels", "classes")  # parameters whose value is a path if that path exists


def working_folder() -> str | None:
    with suppress(FileNotFoundError):  # a program may run in a folder that was deleted
        return os.getcwd()
    return None


def require_same_folder(folder: str | None, steps: tuple[Step, ...]) -> None:
    """`folder` was the working folder when the steps were first opened. It may not exist if the
    loader was copied to another machine."""
    if not folder or not os.path.isdir(folder) or os.path.samefile(folder, "."):
        return
    for path in _relative_paths(folder, steps):
        raise UsageError(
            f"the loader must open '{path}' again, but the working folder is no longer {folder}; "
            "give the pipeline absolute paths"
        )


def _relative_paths(folder: str, steps: tuple[Step, ...]) -> Iterator[str]:
    for step in steps:
        for name, value in step.params.items():
            for text in [value] if isinstance(value, str) else value:
                if os.path.isabs(text) or "://" in text:
                    continue
                if name in PATHS or (
                    name in PATHS_OR_NAMES
                    and isinstance(value, str)
                    and os.path.exists(os.path.join(folder, text))
                ):
                    yield text
