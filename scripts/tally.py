"""Adds up JUnit result files, and fails if a test did or a file is missing."""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    return "failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"


def main(paths: list[Path]) -> bool:
    counts = Counter(failed=sum(not path.exists() for path in paths))
    for path in filter(Path.exists, paths):
        counts.update(outcome(case) for case in ElementTree.parse(path).iter("testcase"))
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")
    return counts["failed"] == 0


if __name__ == "__main__":
    sys.exit(not main([Path(argument) for argument in sys.argv[1:]]))
