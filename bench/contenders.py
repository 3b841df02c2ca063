"""Who takes part in each workload, with which settings, and how one measurement is made."""

import contextlib
import itertools
import json
import os
import re
import signal
import subprocess
import tempfile
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Any

import environments

ROOT = Path(__file__).resolve().parent.parent
FEEDLINE = ROOT / "build" / "feedline"
DECODE_FLOOR = ROOT / "build" / "bench" / "decode_floor"
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
CORES = len(os.sched_getaffinity(0))
# Room for the slowest start, FFCV's, which packs the photos and compiles its pipeline.
START_SECONDS = 180
# `feedline run` would otherwise make images on a GPU, which only bench/gpu is meant to measure.
os.environ["FEEDLINE_DEVICE"] = "host"

PIPELINES = {
    "photos": ROOT / "examples" / "pipelines" / "photos.yaml",
    "small": ROOT / "bench" / "pipelines" / "small.yaml",
    "overhead": ROOT / "bench" / "pipelines" / "overhead.yaml",
}

# Words of the form name=value, for the command line.
Setting = tuple[str, ...]


def grid(**choices: list[int] | list[str]) -> list[Setting]:
    words = ([f"{name}={value}" for value in values] for name, values in choices.items())
    return list(itertools.product(*words))


@dataclass(frozen=True)
class Peer:
    """`name` is that of its requirements file, and what --peers takes."""

    name: str
    title: str
    script: str
    settings: dict[str, list[Setting]]


WORKERS = [CORES, 2 * CORES]
TF_CALLS = grid(calls=["autotune", "serial"])

# tf.data and TurboLoader do not antialias by default, so each is listed both with and without.
PEERS = [
    Peer(
        "pytorch",
        "PyTorch",
        "torch_loader.py",
        {
            "photos": grid(
                decoder=["pillow", "torchvision.io"], workers=WORKERS, normalize=["sample", "batch"]
            ),
            "small": grid(workers=[0, *WORKERS]),
        },
    ),
    Peer(
        "tensorflow",
        "tf.data",
        "tf_data.py",
        {"photos": grid(quality=["full"]), "small": TF_CALLS, "overhead": TF_CALLS},
    ),
    Peer("tensorflow", "tf.data", "tf_data.py", {"photos": grid(quality=["fast"])}),
    Peer("dali", "DALI", "dali_cpu.py", {"photos": grid(threads=WORKERS)}),
    Peer("ffcv", "FFCV", "ffcv_loader.py", {"photos": grid(threads=[CORES])}),
    Peer("spdl", "SPDL", "spdl_pipeline.py", {"photos": grid(threads=WORKERS)}),
    Peer("turboloader", "TurboLoader", "turbo_loader.py", {"photos": grid(quality=["full"])}),
    Peer("turboloader", "TurboLoader", "turbo_loader.py", {"photos": grid(quality=["fast"])}),
    Peer("mlx-data", "mlx-data", "mlx_data.py", {"photos": grid(threads=WORKERS)}),
    Peer(
        "grain",
        "Grain",
        "grain_dataset.py",
        {"photos": grid(threads=WORKERS) + grid(processes=[CORES])},
    ),
    Peer("mindspore", "MindSpore", "mindspore_dataset.py", {"photos": grid(threads=[CORES])}),
]


class Role(Enum):
    FEEDLINE = auto()
    FLOOR = auto()
    PEER = auto()


class Failure(Exception):
    """A contender gave no figure."""


@dataclass
class Contender:
    """One row of a workload's table. `command` lacks the setting and the number of seconds."""

    name: str
    title: str
    role: Role
    command: list[str | Path]
    settings: list[Setting] = field(default_factory=lambda: [()])
    uses_gpu: bool = False

    def measure(self, setting: Setting, seconds: float) -> dict[str, Any]:
        duration = [f"{seconds:g}"] if self.role is Role.FLOOR else ["--seconds", f"{seconds:g}"]
        command = [*self.command, *setting, *duration]
        return run_for_json(command, START_SECONDS + seconds, self.uses_gpu)


def inputs(workload: str, photos: Path) -> dict[str, Path]:
    """Feedline's variables, which the peer scripts take under the same names."""
    if workload == "photos":
        return {"data": photos}
    if workload == "small":
        return {
            "data": FASHION_MNIST / "train-images-idx3-ubyte.gz",
            "labels": FASHION_MNIST / "train-labels-idx1-ubyte.gz",
        }
    return {}


def variables(workload: str, photos: Path) -> list[str]:
    return [f"{name}={path}" for name, path in inputs(workload, photos).items()]


def feedline(title: str, pipeline: Path, *arguments: str) -> Contender:
    command: list[str | Path] = [FEEDLINE, "run", pipeline, *arguments, "--json"]
    return Contender("feedline", title, Role.FEEDLINE, command)


def peer_command(name: str, script: str, *arguments: str) -> list[str | Path]:
    return [environments.python(name), ROOT / "bench" / "peers" / script, *arguments]


def line_up(workload: str, photos: Path, peer_names: list[str]) -> list[Contender]:
    arguments = variables(workload, photos)
    contenders = [feedline("Feedline", PIPELINES[workload], *arguments)]
    if workload == "photos":
        contenders.append(Contender("floor", "libjpeg-turbo", Role.FLOOR, [DECODE_FLOOR, photos]))
    for peer in PEERS:
        if peer.name in peer_names and workload in peer.settings:
            command = peer_command(peer.name, peer.script, workload, *arguments)
            settings = peer.settings[workload]
            contenders.append(Contender(peer.name, peer.title, Role.PEER, command, settings))
    return contenders


def find_result(output: str) -> dict[str, Any] | None:
    """Some peers chatter on their standard output, around the JSON object."""
    for brace in re.finditer(r"^\{", output, re.MULTILINE):
        with contextlib.suppress(json.JSONDecodeError):
            result: dict[str, Any] = json.JSONDecoder().raw_decode(output, brace.start())[0]
            if result.get("samples_per_second"):
                return result
    return None


def run_for_json(command: list[str | Path], timeout: float, gpu: bool = False) -> dict[str, Any]:
    hidden = {} if gpu else {"CUDA_VISIBLE_DEVICES": ""}
    with tempfile.TemporaryDirectory() as scratch:
        # Files, not pipes: reading a pipe would wait for every stray worker that holds it open.
        output, errors = Path(scratch, "stdout"), Path(scratch, "stderr")
        with output.open("w") as stdout, errors.open("w") as stderr:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                env=os.environ | {"TMPDIR": scratch} | hidden,
                start_new_session=True,
            )
        try:
            status = process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise Failure(f"no result within {timeout:g} s") from None
        finally:
            # A worker left running would take a core from the next contender.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        result = find_result(output.read_text(errors="replace"))
        if status == 0 and result:
            return result
        last_words = errors.read_text(errors="replace").strip().rpartition("\n")[2]
        raise Failure(f"exit status {status} and no result: {last_words}")
