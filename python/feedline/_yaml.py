"""Converts steps to and from YAML. The library parses YAML. Writing it is done here, and needs only
lists, mappings and strings."""

import json
import re
from collections.abc import Collection, Mapping
from typing import Any
from urllib.parse import quote

from . import _native
from ._native import UsageError
from ._steps import Step, Words, to_param_text
from ._values import encode

PLAIN = re.compile(r"(-?\d|[A-Za-z_/]|\.+/)[\w./+-]*", re.ASCII)
NOT_STRINGS = {"null", "Null", "NULL"}


def _quoted(text: str) -> str:
    if PLAIN.fullmatch(text) and text not in NOT_STRINGS:
        return text
    if re.search("[\ud800-\udfff]", text):
        raise UsageError(f"{text!r} is not UTF-8, so YAML cannot hold it")
    escaped = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}" for c in text)
    return '"' + "".join(escaped).replace("\\U00000022", '\\"') + '"'


def _flow_style(value: Words) -> str:
    if isinstance(value, str):
        return _quoted("$" + value if value.startswith("$") else value)
    if isinstance(value, list):
        return f"[{', '.join(map(_flow_style, value))}]"
    return (
        "{" + ", ".join(f"{_quoted(key)}: {_flow_style(item)}" for key, item in value.items()) + "}"
    )


def _without_secrets(value: Words) -> list[str]:
    """Those of the URLs that have a password or a query, with the secrets hidden."""
    texts = (
        [value] if isinstance(value, str) else value.values() if isinstance(value, dict) else value
    )
    # Quote each URL, because the library ends a URL at a space, and a password may contain one.
    urls = (quote(encode(text), ":/?#@[]{},*=&%").encode() for text in texts if "://" in text)
    return [shown.decode() for url in urls if (shown := _native.hide_secrets(url)) != url]


def _pairs(step: Step, secrets: dict[str, str]) -> list[str]:
    """A parameter that holds a secret becomes a variable, which is added to `secrets`."""
    pairs = []
    for key, value in step.params.items():
        if urls := _without_secrets(value):
            variable = f"url{len(secrets) + 1}" if secrets else "url"
            secrets[variable] = urls[0] + (f" and {len(urls) - 1} more" if urls[1:] else "")
            pairs.append(f"{key}: ${variable}")
        elif key != "inputs":
            pairs.append(f"{key}: {_flow_style(value)}")
    return pairs


def dump(steps: tuple[Step, ...]) -> str:
    chains: list[list[str]] = []
    secrets: dict[str, str] = {}
    for step in steps:
        if step.attachment:
            raise UsageError(f"{step.name} holds Python objects, which YAML cannot")
        pairs = _pairs(step, secrets)
        if "inputs" in step.params:
            lines = [f"- {step.name}:", *(f"    {pair}" for pair in pairs), "    inputs:"]
            for first, *rest in chains[-step.inputs :]:
                lines += [f"      - {first}", *(f"        {line}" for line in rest)]
            chains[-step.inputs :] = [lines]
            continue
        line = f"- {step.name}: {{{', '.join(pairs)}}}" if pairs else f"- {step.name}"
        if step.inputs == 0 or not chains:
            chains.append([])
        chains[-1].append(line)
    notes = [
        f"# Give {name}= for {url}, with its password or query." for name, url in secrets.items()
    ]
    return "".join(f"{line}\n" for chain in (notes, *chains) for line in chain)


def read(
    builder: _native.Builder, variables: Mapping[str, Any], starts: Collection[str]
) -> tuple[Step, ...]:
    """`starts` has the names of the operators that start a chain: the sources and joins."""
    operators = json.loads(builder.describe())
    values = {**builder.defaults([name.encode() for name in variables]), **variables}

    def resolve(raw: Any, is_whole_value: bool = False) -> Any:
        if isinstance(raw, list):
            return [resolve(item) for item in raw]
        if isinstance(raw, dict):
            return {key: resolve(item) for key, item in raw.items()}
        if not raw.startswith("$") or raw.startswith("$$"):
            return raw.removeprefix("$")
        name, slash, rest = raw[1:].partition("/")
        if values[name] is None:  # None is often a missing setting, so do not use the default
            raise UsageError(f"the variable '{name}' is None; give it a value")
        value = to_param_text(values[name])
        if isinstance(value, str):
            return f"{value.removesuffix('/')}/{rest}" if slash and value else value
        if slash or not is_whole_value:
            where = "begins a path" if slash else "is in a list"
            raise UsageError(f"the variable '{name}' {where}, so it takes one value")
        return value

    steps = []
    for name, raw_params in operators:
        params = {key: resolve(raw, is_whole_value=True) for key, raw in raw_params.items()}
        inputs = int(params.get("inputs", name not in starts))
        steps.append(Step(name, params, inputs=inputs))
    return tuple(steps)
