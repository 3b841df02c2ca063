"""bench/everything has a case for every operator. Nothing is timed here."""

import json
import sys

from harness import BUILD, ROOT, execute


def test_the_cases_are_named_after_exactly_the_operators():
    listing = execute(sys.executable, "-B", ROOT / "bench/everything.py", "--list", check=True)
    timed = {line.split()[1].split("/")[0] for line in listing.stdout.splitlines()}
    operators = json.loads(execute(BUILD / "feedline", "ops", "--json").stdout)["operators"]
    assert timed == {operator["name"] for operator in operators}
