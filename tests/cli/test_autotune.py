"""The switches, the tuning file, the report and the trace. The simulator tests the policy."""

import json
import os
import pty
import subprocess

import pytest
from harness import BUILD, execute, failure, feedline, noise, plan, save, summary

WAITING = """[range: {count: 600}, shuffle, delay: {wait_us: 20000}, delay: {work_us: 100},
    batch: {size: 8}]"""
LOW = ["--workers", 1, "--connector", 1]
INFO = {"FEEDLINE_LOG": "info"}


def test_tuning_widens_a_waiting_stage_says_why_and_changes_no_byte():
    tuned = summary(WAITING, *LOW, "--autotune")
    assert tuned["digest"] == summary(WAITING, "--workers", 60)["digest"]
    widened = [made for made in tuned["decisions"] if made["stage"] == 1 and made["workers"] > 4]
    assert "stage 1 (delay): workers" in widened[0]["text"] and "waits" in widened[0]["text"]


def test_pinned_values_stay():
    tuned = summary(WAITING.replace("20000", "20000, workers: 30, connector: 2"), "--autotune")
    assert (tuned["stages"][1]["workers"], tuned["stages"][1]["connector"]) == (30, 2)


def test_the_environment_tunes_any_program_and_logs_only_when_asked(tmp_path):
    save(tmp_path / "photos/a/a.png", noise(4, 4))
    (tmp_path / "pipeline").write_text(
        "[image_folder: {path: $data}, repeat: {count: 200}, delay: {wait_us: 20000},"
        " decode_image, batch: {size: 8}]"
    )
    command = [BUILD / "examples/loop", tmp_path / "pipeline", tmp_path / "photos"]
    assert "info: autotune at" in execute(*command, env={"FEEDLINE_AUTOTUNE": "1", **INFO}).stderr
    assert execute(*command, env={"FEEDLINE_AUTOTUNE": "1"}).stderr == ""
    assert summary(WAITING, "--workers", 60, env={"FEEDLINE_AUTOTUNE": "0"})["decisions"] == []
    assert "runs inline" in feedline("plan", WAITING, "--autotune", "--workers", 0, env=INFO).stderr
    for name in ("FEEDLINE_AUTOTUNE", "FEEDLINE_LOG"):
        assert f"{name} is 'much', not" in failure(WAITING, status=2, env={name: "much"})


def start(pipeline, file, *arguments):
    result = feedline(
        "plan",
        pipeline,
        "--json",
        *LOW,
        "--autotune",
        *arguments,
        env={"FEEDLINE_AUTOTUNE_FILE": str(file), **INFO},
    )
    return json.loads(result.stdout)["stages"][1]["workers"], result.stderr


def test_a_tuning_file_starts_each_pipeline_where_it_ended(tmp_path):
    file, other = tmp_path / "tuning", WAITING.replace("20000", "10000")
    env = {"FEEDLINE_AUTOTUNE_FILE": str(file)}
    learnt = summary(WAITING, *LOW, "--autotune", env=env)["stages"][1]["workers"]
    assert start(WAITING, file)[0] == learnt > 1
    for workers, log in [start(other, file), start(WAITING, file, "--memory", "1M")]:
        assert workers == 1 and "another pipeline or machine" in log
    summary(other, *LOW, "--autotune", env=env)
    file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert start(WAITING, file)[0] == learnt and start(other, file)[0] > 1


ENTRY = {"pipeline": "", "machine": "", "stages": [{"workers": 0, "connector": 1}]}


@pytest.mark.parametrize(
    "text,moved",
    [
        ("my notes", False),
        ("[]", False),
        ('{"feedline_tuning": 2}', False),
        ('{"feedline_tuning": 1, "entr', True),
        (json.dumps({"feedline_tuning": 1, "entries": [ENTRY]}), True),
    ],
)
def test_a_damaged_tuning_file_is_moved_and_any_other_is_left_alone(tmp_path, text, moved):
    (tmp_path / "tuning").write_text(text)
    result = feedline(
        "run",
        WAITING,
        "--autotune",
        "--steps",
        9,
        env={"FEEDLINE_AUTOTUNE_FILE": str(tmp_path / "tuning")},
    )
    assert "is set aside" in result.stderr
    assert (tmp_path / ("tuning.aside" if moved else "tuning")).read_text() == text


@pytest.mark.parametrize(
    "operator,arguments,bottleneck,advice",
    [
        ("delay: {wait_us: 9000}", [], "stage 1 (delay, batch)", "FEEDLINE_AUTOTUNE=1"),
        ("delay: {wait_us: 9000, workers: 1}", [], "on 1 worker.", "pinned"),
        ("delay: {work_us: 3000}", [], "goes to delay", "give delay less to do"),
        ("delay: {wait_us: 3000}", ["--autotune", "--memory", 100], "memory budget", "Raise"),
        ("delay", ["--step-ms", 30], "The trainer is the slow side", "training step"),
        ("delay: {work_us: 3000}", ["--workers", 0], "inline", "workers"),
    ],
)
def test_the_report_names_the_bottleneck_and_what_would_lift_it(
    operator, arguments, bottleneck, advice
):
    cores = plan("[range: {count: 1}]")["stages"][0]["workers"]
    run = summary(
        f"[range: {{count: 1e6}}, {operator}, batch: {{size: {4 * cores}}}]",
        "--steps",
        25,
        *arguments,
    )
    assert bottleneck in run["bottleneck"] and advice in run["advice"]


def test_a_trace_has_spans_fills_and_decisions(tmp_path):
    feedline("run", WAITING, "--workers", 99, "--trace", tmp_path / "trace")
    run = summary(WAITING, *LOW, "--autotune", "--trace", tmp_path / "trace")
    events = json.loads((tmp_path / "trace").read_text())
    spans = [event for event in events if event["name"] == "stage 1 (delay)"]
    assert sum(span["args"]["samples"] for span in spans) == 600
    assert len({span["tid"] for span in spans}) > 4 and max(span["dur"] for span in spans) >= 20000
    assert max(event["args"]["filled"] for event in events if event["ph"] == "C") > 0
    texts = [event["args"]["text"] for event in events if event["name"] == "decision"]
    assert texts[:1] == [run["decisions"][0]["text"]]
    assert "No such file" in failure(WAITING, "--trace", tmp_path / "none/trace")


def test_a_trace_replaces_only_a_trace_and_only_once_it_runs(tmp_path):
    file = tmp_path / "file"
    file.write_text("my notes")
    assert "is not a trace" in failure(WAITING, "--trace", file, status=2)
    assert file.read_text() == "my notes"
    file.unlink()
    feedline("run", WAITING, "--steps", 1, "--trace", file)
    before = file.read_text()
    plan(WAITING, "--trace", file)
    assert file.read_text() == before


def test_ranks_that_run_together_share_a_trace(tmp_path):
    (tmp_path / "pipeline").write_text("[range: {count: 1e9}, partition, batch: {size: 100}]")
    command = [BUILD / "feedline", "dump", tmp_path / "pipeline", "--steps", "999", "--world", "2"]
    env = {**os.environ, "FEEDLINE_TRACE": str(tmp_path / "trace")}
    jobs = [
        subprocess.Popen([*command, "--rank", rank], stdout=subprocess.PIPE, env=env)
        for rank in "01"
    ]
    assert all(job.stdout.readline() for job in jobs)  # and each now waits for its pipe
    for job in jobs:
        job.communicate()
    events = json.loads((tmp_path / "trace").read_text())
    names = {event["args"]["name"] for event in events if event["name"] == "process_name"}
    assert names == {"feedline, rank 0", "feedline, rank 1"}


def test_a_terminal_shows_each_stage_live(tmp_path):
    (tmp_path / "pipeline").write_text(WAITING)
    ours, theirs = pty.openpty()
    command = [BUILD / "feedline", "run", tmp_path / "pipeline", "--workers", "30"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=theirs) as job:
        os.close(theirs)  # so that reading fails, and does not wait, once the job has ended
        screen = b""
        while b"delay batch" not in screen:
            screen += os.read(ours, 4096)
        job.kill()
    os.close(ours)
    assert b"stage workers" in screen and b"range shuffle" in screen
