"""Running a program that must succeed, and timing it."""

import subprocess
import sys
import time


def run(*command: object, text: str | None = None) -> str:
    words = [str(word) for word in command]
    result = subprocess.run(words, input=text, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"{' '.join(words)}: {result.stderr.strip()}")
    return result.stdout


def seconds_of(*command: object, text: str | None = None) -> float:
    start = time.perf_counter()
    run(*command, text=text)
    return time.perf_counter() - start
