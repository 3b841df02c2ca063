"""Writes a typed, documented function for each operator, from the library's descriptors.

    generate.py FEEDLINE METHODS.py STARTS.py

Sources and joins start a pipeline, and the rest are its methods. An operator that takes a pointer
needs Python objects, and is written by hand.
"""

import json
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

Descriptor = dict[str, Any]

PRELUDE = '''"""Generated from the operators' descriptors."""

from collections.abc import Mapping, Sequence
from typing import Literal, Self, TypedDict

from ._steps import DType, Step, Text, step_of
'''

METHODS = '''

class Common(TypedDict, total=False):
    """What every operator takes."""

{common}


class Methods:
    def _then(self, step: Step) -> Self:
        raise NotImplementedError
'''


def literal(param: Descriptor, text: str) -> object:
    if param["type"] == "float":
        return float(text)
    if param["type"] in ("int", "choice") and text.lstrip("-").isdigit():
        return int(text)
    if param["type"] in ("bool", "choice") and text in ("true", "false"):
        return text == "true"
    return text


def annotation(param: Descriptor) -> str:
    one: str = {
        "text": "Text",
        "column": "str",
        "choice": f"Literal{[literal(param, choice) for choice in param['choices']]}",
        "inputs": "Sequence[Pipeline]",
    }.get(param["type"], str(param["type"]))
    if param["name"] in ("dtype", "types"):
        one += " | DType"
    if param["names_optional"]:
        return f"{one} | Sequence[{one}] | Mapping[str, {one}]"
    if param["named"]:
        return f"Mapping[str, {one}]"
    return f"{one} | Sequence[{one}]" if param["list"] else one


def declaration(param: Descriptor) -> str:
    head = f"{param['name']}: {annotation(param)}"
    if param["required"]:
        return head
    # A column's default does not apply if there is only one column, so the library must choose.
    if param["default"] is None or param["type"] == "column":
        return f"{head} | None = None"
    texts = param["default"].split(",") if param["list"] else [param["default"]]
    values = tuple(literal(param, text.strip()) for text in texts)
    return f"{head} = {values if len(values) > 1 else values[0]!r}"


def docstring(op: Descriptor, params: list[Descriptor]) -> str:
    lines = [textwrap.fill(op["help"], 88, break_on_hyphens=False), "", "Args:"]
    for param in params:
        text = f"{param['name']}: {param['help']}"
        if param["type"] == "column" and param["default"]:
            text += f" By default `{param['default']}`."
        lines += textwrap.wrap(text, 88, initial_indent=" " * 4, subsequent_indent=" " * 8)
    return '"""' + "\n".join(lines).replace("\\", "\\\\") + '\n"""'


def function(op: Descriptor, common: list[Descriptor], starts: bool) -> str:
    name = op["name"]
    op_params = sorted(op["params"], key=lambda param: not param["required"])
    declared = [*([] if starts else ["self"]), *map(declaration, op_params), "*"]
    declared += map(declaration, common)
    if not starts:
        result = f"self._then(step_of(Methods.{name}, locals()))"
    elif op_params[0]["type"] == "inputs":
        result = f"join(step_of({name}, {{**locals(), 'inputs': None}}), inputs)"
    else:
        result = f"start(step_of({name}, locals()))"
    head = "".join(f"    {text},\n" for text in declared)
    body = textwrap.indent(f"{docstring(op, op_params + common)}\nreturn {result}\n", " " * 4)
    return f"\ndef {name}(\n{head}) -> {'Pipeline' if starts else 'Self'}:\n{body}"


def main(feedline: str, methods_path: str, starts_path: str) -> None:
    listed = json.loads(subprocess.check_output([feedline, "ops", "--json"]))
    common = listed["common"]
    fields = "\n".join(f"    {param['name']}: {annotation(param)}" for param in common)
    methods = PRELUDE + METHODS.format(common=fields)
    starts, names = "", []
    for op in listed["operators"]:
        types = {param["type"] for param in op["params"]}
        if "pointer" in types:
            continue
        if op["kind"] == "source" or "inputs" in types:
            starts += "\n" + function(op, common, starts=True)
            names.append(op["name"])
        else:
            methods += textwrap.indent(function(op, common, starts=False), " " * 4)
    Path(methods_path).write_text(methods)
    Path(starts_path).write_text(
        f"{PRELUDE}from ._pipeline import Pipeline, join, start\n\n__all__ = {names}\n{starts}"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
