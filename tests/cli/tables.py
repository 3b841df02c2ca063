"""What the tests of tables share."""

from harness import plan, rows


def table(folder, content, kind="csv", name=None, **params):
    path = folder / (name or f"table.{'txt' if kind == 'text' else kind}")
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return {kind: {"path": path, **params}}


def records(*pipeline):
    found = rows(list(pipeline))
    assert [row.pop("index") for row in found] == list(range(len(found)))
    return found


def columns(*pipeline):
    return {column["name"]: column for column in plan(list(pipeline))["columns"]}


def dtypes(*pipeline):
    return {name: column["dtype"] for name, column in columns(*pipeline).items() if name != "index"}
