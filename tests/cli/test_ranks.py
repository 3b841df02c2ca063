"""Ranks and saved state, as users meet them."""

import json
import os
import re
import signal
import subprocess

import numpy as np
import pytest
import xxhash
from harness import (
    BUILD,
    ROOT,
    execute,
    failure,
    feedline,
    folder,
    idx,
    noise,
    plain_build_only,
    plan,
    rows,
    save,
    values,
)


def dealt(count, size=1, **partition):
    return [
        {"range": {"count": count}},
        "shuffle",
        {"partition": partition},
        {"batch": {"size": size}},
    ]


def joined(batches):
    return [index for batch in batches for index in batch]


def by_rank(pipeline, world, *arguments):
    return [
        values(pipeline, "index", "--rank", rank, "--world", world, *arguments)
        for rank in range(world)
    ]


def test_every_epochs_union_is_each_sample_once():
    ranks = by_rank(dealt(100, 4), 8, "--epochs", 3)
    for epoch in range(3):
        steps = [batch for rank in ranks for batch in rank[4 * epoch : 4 * epoch + 4]]
        assert sorted(joined(steps)) == list(range(100))


def test_a_rank_holds_a_sample_back_for_the_last_step():
    sizes = [[len(batch) for batch in rank] for rank in by_rank(dealt(9, 2), 4)]
    assert sizes == [[2, 1], [1, 1], [1, 1], [1, 1]]


def test_the_ranks_batches_together_are_one_ranks_batch():
    together = [sorted(joined(step)) for step in zip(*by_rank(dealt(60, 4), 3), strict=True)]
    assert together == [sorted(batch) for batch in values(dealt(60, 12), "index")]


def test_a_split_after_a_shuffle_stays_fixed_and_a_take_does_not():
    def epochs(choice, *arguments):
        pipeline = [{"range": {"count": 100}}, "shuffle", choice, {"batch": {"size": 100}}]
        return values(pipeline, "index", "--epochs", 5, *arguments)

    def part(name):
        return {"split": {"parts": {"train": 0.8, "val": 0.2}, "part": name}}

    train, val = epochs(part("train")), epochs(part("val"), "--seed", 9)
    assert all(sorted(a + b) == list(range(100)) and len(b) == 20 for a in train for b in val)
    assert len(set(map(tuple, train))) == 5
    for name in ("take", "skip", "sample"):
        params = {"count": 20, "varying": True} if name == "skip" else {"count": 20}
        assert len(set(map(frozenset, epochs({name: params})))) == 5
        assert "`split`" in execute(BUILD / "feedline", "ops", name).stdout


@pytest.mark.parametrize("counts", [[23], [10, 10, 3]])
@pytest.mark.parametrize("mode", ["files", "window"])
def test_uneven_shards_give_equal_steps(tmp_path, counts, mode):
    paths = [tmp_path / str(i) for i in range(len(counts))]
    for path, count in zip(paths, counts, strict=True):
        feedline("pack", [idx(tmp_path, np.zeros((count, 2), np.uint8))], path)
    pipeline = [
        {"shards": {"path": paths}},
        {"shuffle": {"mode": mode}},
        {"partition": {"layout": "block"}},
        {"batch": {"size": 11}},
    ]
    ranks = by_rank(pipeline, 2)
    assert [len(rank) for rank in ranks] == [2, 2]
    assert sorted(joined(ranks[0] + ranks[1])) == list(range(23))


@pytest.mark.parametrize("workers", [0, 1, 3, 16])
def test_steps_do_not_depend_on_workers(workers):
    assert [len(rank) for rank in by_rank(dealt(8000, 20), 2, "--workers", workers)] == [200, 200]


@pytest.mark.parametrize(
    "env,first",
    [
        ({"RANK": "1", "WORLD_SIZE": "3"}, [1, 4]),
        ({"OMPI_COMM_WORLD_RANK": "1", "OMPI_COMM_WORLD_SIZE": "2"}, [1, 3]),
        ({"SLURM_PROCID": "3", "SLURM_STEP_NUM_TASKS": "4"}, [3, 7]),
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "4"}, [0, 1]),
        (
            {"RANK": "2", "WORLD_SIZE": "6", "SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "2"},
            [2, 8],
        ),
    ],
)
def test_the_launcher_names_the_rank_unless_options_do(env, first):
    pipeline = "[range: {count: 12}, partition, batch: {size: 2}]"
    for arguments, wanted in [([], first), (["--world", 1], [0, 1])]:
        output = feedline("dump", pipeline, "--steps", 1, *arguments, env=env).stdout
        assert json.loads(output)["index"] == wanted


def test_wrong_ranks_are_refused():
    assert "add partition" in failure(
        "[range: {count: 4}]", status=2, env={"RANK": "0", "WORLD_SIZE": "2"}
    )
    assert "RANK is '2'" in failure(dealt(4), status=2, env={"RANK": "2", "WORLD_SIZE": "2"})
    assert "together" in failure(dealt(4), "--world", 2, status=2)
    assert "rank 2 needs" in failure(dealt(4), "--rank", 2, "--world", 2, status=2)


BUFFERED = "[range: {count: 40}, shuffle_buffer: {size: 9}, batch: {size: 4}]"


@pytest.mark.parametrize("steps", [0, 3, 10, 14, 30])
def test_a_new_process_goes_on_exactly(tmp_path, steps):
    state = tmp_path / "state"
    before = rows(BUFFERED, "--steps", steps, "--save-state", state)
    some = rows(BUFFERED, "--resume", state, "--steps", 2, "--epochs", 3, "--save-state", state)
    rest = rows(BUFFERED, "--resume", state, "--epochs", 3, "--workers", 5)
    assert before + some + rest == rows(BUFFERED, "--epochs", 3)
    assert os.listdir(tmp_path) == ["state"]


def test_ranks_with_states_of_their_own_may_be_given_one_path(tmp_path):
    pipeline = "[range: {count: 40}, partition, shuffle_buffer: {size: 9}, batch: {size: 4}]"
    before = by_rank(pipeline, 2, "--steps", 2, "--save-state", tmp_path / "state")
    after = by_rank(pipeline, 2, "--resume", tmp_path / "state")
    assert [a + b for a, b in zip(before, after, strict=True)] == by_rank(pipeline, 2)


def test_a_terminated_job_saves_where_it_stopped(tmp_path):
    pipeline, state = tmp_path / "pipeline", tmp_path / "state"
    pipeline.write_text("[range: {count: 1e12}, shuffle, batch: {size: 50}]")
    command = [BUILD / "feedline", "dump", pipeline, "--save-state", state]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as job:
        lines = [job.stdout.readline()]
        job.send_signal(signal.SIGTERM)
        lines += job.stdout.readlines()
    got = [json.loads(line) for line in lines] + rows(pipeline, "--resume", state, "--steps", 2)
    assert got == rows(pipeline, "--steps", len(got))


def test_a_run_that_failed_goes_on_once_the_data_is_mended_or_moved(tmp_path):
    files = [save(tmp_path / "here" / "a" / f"{i}.png", noise(4, 4, seed=i)) for i in range(5)]
    pipeline, state = [folder("$data"), "decode_image"], tmp_path / "state"
    whole = values(pipeline, "image", f"data={tmp_path}/here")
    good = files[3].read_bytes()
    files[3].write_bytes(good[:40])
    assert "3.png" in failure(pipeline, f"data={tmp_path}/here", "--save-state", state)
    files[3].write_bytes(good)
    (tmp_path / "here").rename(tmp_path / "there")
    assert values(pipeline, "image", f"data={tmp_path}/there", "--resume", state) == whole[3:]

    (tmp_path / "there/a/4.png").rename(tmp_path / "there/a/5.png")
    assert "other data" in failure(pipeline, f"data={tmp_path}/there", "--resume", state, status=2)


def test_a_state_that_cannot_be_read_or_written_is_named(tmp_path):
    assert "No such file" in failure(BUFFERED, "--resume", tmp_path / "none")
    assert "No such file" in failure(BUFFERED, "--save-state", tmp_path / "none" / "state")
    assert "not JSON" in failure(BUFFERED, "--resume", ROOT / "README.md")
    assert "not a saved state" in failure(BUFFERED, "--resume", ROOT / "tests/data/states.json")


def test_a_state_may_be_saved_again_by_an_editor(tmp_path):
    state = tmp_path / "state"
    feedline("run", BUFFERED, "--steps", 3, "--save-state", state)
    text = json.dumps(json.loads(state.read_text()), indent=2, sort_keys=True) + "\n"
    state.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert rows(BUFFERED, "--resume", state) == rows(BUFFERED)[3:]


@pytest.mark.parametrize("case", json.loads((ROOT / "tests/data/states.json").read_text()))
def test_states_of_version_1_go_on_as_they_did(tmp_path, case):
    (tmp_path / "state").write_text(json.dumps(case["state"]))
    arguments = [*case["arguments"], "--resume", tmp_path / "state", "--steps", len(case["next"])]
    assert values(case["pipeline"], "index", *arguments) == case["next"]


def write_state(file, state):
    """With the checksum that its other fields call for."""
    fields = {name: value for name, value in state.items() if name != "checksum"}
    spelt = json.dumps(fields, sort_keys=True, separators=(",", ":"))
    file.write_text(json.dumps(fields | {"checksum": xxhash.xxh3_64_hexdigest(spelt)}))


def test_ten_billion_records_resume_at_their_last_step(tmp_path):
    """The state is moved there by its documented format."""
    pipeline, file, ranks = dealt(10**10, 100), tmp_path / "state", ["--rank", 3, "--world", 8]
    feedline("run", pipeline, *ranks, "--steps", 1, "--save-state", file)
    state, steps = json.loads(file.read_text()), 10**10 // 800 - 1
    state |= {"progress": [0, steps, steps, [[0, steps * 100, 0]], []], "dealt": [0, steps * 800]}
    write_state(file, state)
    tail = [*pipeline[:2], {"skip": {"count": steps * 800, "varying": True}}]
    assert values(pipeline, "index", *ranks, "--resume", file) == [values(tail, "index")[3::8]]


def test_plan_shows_the_passes_over_each_input_of_a_mix():
    inputs = [[{"range": {"count": 100}}], [{"range": {"count": 10}}, "shuffle"]]
    pipeline = [{"mix": {"inputs": inputs, "weights": [3, 1], "count": 200}}]
    assert [op.get("passes") for op in plan(pipeline)["operators"]] == [1.5, None, 5, None]
    assert "1.5 passes" in feedline("plan", pipeline).stdout
    assert plan([*pipeline, "repeat"])["length"] == "endless"


def losses_by_numpy(images, labels, ranks):
    weights, losses = np.zeros((images.shape[1], 10)), []
    for step in zip(*ranks, strict=True):
        chosen = joined(step)
        odds, wanted = np.exp(images[chosen] @ weights), np.eye(10)[labels[chosen]]
        chances = odds / odds.sum(1, keepdims=True)
        losses.append(-np.log((chances * wanted).sum(1)).sum())
        weights -= 0.01 * images[chosen].T @ (chances - wanted) / len(chosen)
    return np.reshape(losses, (3, -1)).sum(1) / len(images)


@plain_build_only
@pytest.mark.skipif(not (BUILD / "examples/train_mpi").exists(), reason="Open MPI is missing")
@pytest.mark.parametrize("world", [2, 3])
def test_ranks_train_together_under_mpirun(tmp_path, world):
    labels = (np.arange(49) % 10).astype(np.uint8)
    images = (noise(49, 10, 1)[..., 0] / 255 + 4 * np.eye(10)[labels]).astype(np.float32)
    pipeline = [idx(tmp_path, images, labels), "shuffle", "partition", {"batch": {"size": 4}}]
    (tmp_path / "pipeline").write_text(json.dumps(pipeline, default=str))
    local = "--allow-run-as-root --oversubscribe --mca btl self,vader --mca oob_tcp_if_include lo"
    result = execute(
        "mpirun", *local.split(), "-n", world, BUILD / "examples/train_mpi", tmp_path / "pipeline"
    )
    assert result.returncode == 0, result.stderr
    losses = [float(loss) for loss in re.findall(r"49 samples, loss ([\d.]+)", result.stdout)]
    wanted = losses_by_numpy(images, labels, by_rank(pipeline, world, "--epochs", 3))
    assert losses == pytest.approx(wanted, abs=1e-5) and losses[2] < losses[0]


@pytest.mark.parametrize("workers", [0, 2])
def test_a_state_that_contradicts_itself_gives_an_error_and_no_hang(tmp_path, workers):
    pipeline = "[range: {count: 9}, shuffle_buffer: {size: 3}, batch: {size: 2}]"
    feedline("run", pipeline, "--steps", 1, "--save-state", tmp_path / "state")
    state = json.loads((tmp_path / "state").read_text())
    state["progress"][3][0][0] += 1  # the buffer is now an epoch ahead of its batches
    write_state(tmp_path / "state", state)
    assert "will never come" in failure(
        pipeline, "--resume", tmp_path / "state", "--workers", workers
    )
