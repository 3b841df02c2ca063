"""Each launcher's variables give a process its share of the data, or an error with the choices."""

import json
import os
import pty
import shlex
import shutil
import subprocess

import pytest
from harness import BUILD, SANITIZERS, execute, failure, feedline

PIPELINE = "[range: {count: 12}, partition, batch: {size: 12}]"
ALL = list(range(12))
STEP = "SLURM_PROCID=0 SLURM_LOCALID=0 SLURM_STEP_NUM_TASKS=4 SLURM_STEP_TASKS_PER_NODE=4"
PTY = f"{STEP} SLURM_PTY_PORT=40000"
HYDRA = "MPI_LOCALRANKID=0 MPI_LOCALNRANKS=2"


def variables(text):
    return dict(word.split("=") for word in text.split())


def delivered(text, *arguments):
    return json.loads(feedline("dump", PIPELINE, *arguments, env=variables(text)).stdout)["index"]


@pytest.mark.parametrize(
    "text,rank,world",
    [
        (f"PMI_RANK=1 PMI_SIZE=3 {HYDRA}", 1, 3),
        ("PMI_RANK=1 PMI_SIZE=3", 1, 3),
        ("MV2_COMM_WORLD_RANK=2 MV2_COMM_WORLD_SIZE=4", 2, 4),
        ("PALS_RANKID=1 PALS_LOCAL_RANKID=1 PMI_RANK=1 PMI_SIZE=2", 1, 2),
        ("SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=4 PMIX_RANK=1", 1, 4),
        (f"{STEP} PMI_RANK=0 PMI_SIZE=4 SLURM_GTIDS=0,1,2,3", 0, 4),
        # mpiexec in a batch script starts one helper on each node with srun.
        ("SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 PMI_RANK=3 PMI_SIZE=4", 3, 4),
        # Launchers that are started from an interactive shell.
        (f"{PTY} PMI_RANK=0 PMI_SIZE=4 {HYDRA}", 0, 4),
        (f"{PTY} RANK=1 WORLD_SIZE=2 LOCAL_RANK=1", 1, 2),
        (f"{PTY} RANK=1 WORLD_SIZE=2", 1, 2),
        # salloc's interactive step, and a batch script that was submitted from within a step.
        ("SLURM_PROCID=0 SLURM_NTASKS=4 SLURM_STEP_NUM_TASKS=1 SLURM_PTY_PORT=40000", 0, 1),
        (f"{STEP} SLURM_GTIDS=0", 0, 1),
        # MPI_Init without mpirun, and a variable of the user's own.
        ("PMIX_RANK=0 OMPI_MCA_ess=singleton", 0, 1),
        ("RANK=8", 0, 1),
    ],
)
def test_a_process_gets_its_share(text, rank, world):
    assert delivered(text) == ALL[rank::world]


@pytest.mark.parametrize(
    "text,cause",
    [
        ("PMIX_RANK=0", "PMIX_RANK is set"),
        ("PALS_RANKID=3 PALS_LOCAL_SIZE=4", "PALS_RANKID is set"),
        (f"PMI_ID=1 {HYDRA}", "PMI_ID is set"),
        ("SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2 PMIX_RANK=1", "PMIX_RANK is set"),
        (PTY, "srun --pty"),
        (f"{PTY} PMI_RANK=0 PMI_SIZE=4", "srun --pty"),
        (f"{STEP} RANK=0 WORLD_SIZE=1", "SLURM_STEP_NUM_TASKS is 4"),
        ("RANK=0 WORLD_SIZE=2 OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8", "WORLD_SIZE is 2"),
    ],
)
def test_an_unclear_environment_is_refused_until_the_ranks_are_given(text, cause):
    message = failure(PIPELINE, status=2, env=variables(text))
    assert cause in message and "rank and world" in message and "a world of 1" in message
    assert delivered(text, "--world", 1) == ALL
    assert delivered(text, "--rank", 1, "--world", 2) == ALL[1::2]


@pytest.fixture
def dump(tmp_path):
    (tmp_path / "pipeline.yaml").write_text(PIPELINE)
    return [str(BUILD / "feedline"), "dump", str(tmp_path / "pipeline.yaml")]


def run_as_task_zero(dump, terminal, interactive):
    """Runs the command from a shell that is set up as Slurm sets up a step's first task."""
    script = f"SLURM_TASK_PID=$$ {shlex.join(dump)}; exit $?\n"
    ours, theirs = pty.openpty()
    with open(ours, "wb", buffering=0) as keyboard, open(theirs, "rb") as screen:
        keyboard.write(script.encode())
        return subprocess.run(
            ["setsid", "--wait", *["--ctty"] * terminal, "sh", *["-c", script] * (not interactive)],
            stdin=screen,
            capture_output=True,
            text=True,
            env={**os.environ, **SANITIZERS, **variables(PTY)},
            timeout=600,
        )


def test_a_process_in_the_shell_of_srun_pty_gets_all_the_data(dump):
    result = run_as_task_zero(dump, terminal=True, interactive=True)
    assert json.loads(result.stdout)["index"] == ALL


def test_a_script_under_srun_pty_is_refused(dump):
    result = run_as_task_zero(dump, terminal=True, interactive=False)
    assert result.returncode == 2 and "srun --pty" in result.stderr


def test_an_srun_from_an_interactive_shell_has_all_its_ranks(dump):
    result = run_as_task_zero(dump, terminal=False, interactive=False)
    assert json.loads(result.stdout)["index"] == ALL[::4]


@pytest.mark.parametrize("step,wanted", [("batch", ALL), ("0", ALL[::4])])
def test_a_batch_script_is_not_a_task_of_the_step_that_submitted_it(dump, step, wanted):
    task = shlex.quote(f"SLURM_TASK_PID=$$ {shlex.join(dump)}; exit")
    daemon = (f"slurmstepd: [42.{step}]", "-c", f"sh -c {task}; exit")
    env = variables(f"{STEP} SLURM_STEP_TASKS_PER_NODE=1(x4) SLURM_GTIDS=0")
    assert json.loads(execute(*daemon, executable="sh", env=env).stdout)["index"] == wanted


@pytest.mark.skipif(not shutil.which("mpiexec.hydra"), reason="MPICH is not installed")
def test_mpich_deals_each_sample_once(dump):
    lines = execute("mpiexec.hydra", "-n", 3, *dump).stdout.splitlines()
    assert sorted(json.loads(line)["index"] for line in lines) == [ALL[r::3] for r in range(3)]
