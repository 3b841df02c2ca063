"""scripts/check_includes.py refuses each kind of fault, in small trees that have only that one."""

import subprocess
import sys

import pytest
from harness import ROOT

SOUND = {
    "include/feedline/device.h": "struct _cl_event; /* what cl_event points to */",
    "src/core/pool.h": "#include <feedline/device.h>",
    "src/core/pool.c": '#include "core/pool.h"\nchar quote = \'"\', *text = "clFinish(CL_TRUE)";',
    "src/device/opencl.h": "#include <CL/cl.h>",
    "src/device/context.h": '#include "device/opencl.h"',
    "src/device/render.h": '#include "core/pool.h"',
    "src/device/render.c": '#include "device/render.h"\n#include "device/context.h"\ncl_mem a;',
    "src/engine/plan/plan.h": '#include "device/render.h"',
    "src/engine/run/worker.h": '#include "engine/plan/plan.h"\nint close(int), decl_count;',
    "src/formats/csv.h": '#include "formats/row.h"',
    "src/formats/row.h": "#include <csv.h> /* the system's, and not the file beside this one */",
    "cli/job.h": "#include <feedline/device.h>",
    "cli/main.c": '#include "job.h"',
    "examples/train.c": "#include <CL/cl.h>\ncl_mem images;",
}

FAULTS = {
    "later layer": (
        {"src/core/log.c": '#include "device/render.h"'},
        "src/core/log.c may not include device/render.h",
    ),
    "later subfolder": (
        {"src/engine/plan/hash.c": '#include "engine/run/worker.h"'},
        "src/engine/plan/hash.c may not include engine/run/worker.h",
    ),
    "private header": (
        {"cli/run.c": '#include "core/pool.h"'},
        "cli/run.c may not include core/pool.h",
    ),
    "relative path": (
        {"cli/run.c": '#include "../src/core/pool.h"'},
        "cli/run.c may not include ../src/core/pool.h",
    ),
    "unknown folder": ({"src/misc/a.c": ""}, "src/misc/a.c is in no layer"),
    "file cycle": (
        {"cli/a.h": '#include "b.h"', "cli/b.h": '#include "c.h"', "cli/c.h": '#include "a.h"'},
        "files include each other in a cycle: cli/a.h -> cli/b.h -> cli/c.h -> cli/a.h",
    ),
    "module cycle": (
        {"src/io/a.h": "", "src/io/a.c": '#include "io/b.h"', "src/io/b.h": '#include "io/a.h"'},
        "modules include each other in a cycle: src/io/a -> src/io/b -> src/io/a",
    ),
    "type": ({"src/ops/a.c": "cl_mem buffer;"}, "src/ops/a.c uses OpenCL outside src/device/: cl_"),
    "struct": ({"src/core/a.h": "struct _cl_event *e;"}, "outside src/device/: _cl_event"),
    "constant": ({"cli/a.c": "int a = CL_SUCCESS;"}, "outside src/device/: CL_SUCCESS"),
    "call": ({"python/native/a.c": "int a = clFinish (0);"}, "outside src/device/: clFinish"),
    "public type": ({"include/feedline/a.h": "cl_mem a();"}, "outside src/device/: cl_mem"),
    "header": ({"src/api/a.c": "#include <CL/cl.h>"}, "outside src/device/: CL/cl.h"),
    "header through another": (
        {"src/api/a.c": '#include "device/context.h"'},
        "src/device/context.h -> src/device/opencl.h -> CL/cl.h",
    ),
}


def check(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    command = [sys.executable, "-B", ROOT / "scripts/check_includes.py", root]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_a_sound_tree_passes(tmp_path):
    result = check(tmp_path, SOUND)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_refused(tmp_path, name):
    files, message = FAULTS[name]
    result = check(tmp_path, SOUND | files)
    assert result.returncode == 1
    assert message in result.stderr.splitlines()[0]
