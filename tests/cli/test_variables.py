"""A pipeline's variables, and their defaults."""

import json

import pytest
from harness import BUILD, execute, failure, feedline, noise, save, values

COUNTED = "- variables: {n: 3, first: 1}\n- range: {count: $n}\n- skip: {count: $first}\n"


def test_each_default_that_is_used_is_printed(tmp_path):
    assert values(COUNTED, "index") == [1, 2] and values(COUNTED, "index", "n=4") == [1, 2, 3]
    first, both = "feedline: using the default first=1\n", "feedline: using the default n=3\n"
    for command in "run", "dump", "plan":
        assert feedline(command, COUNTED).stderr == both + first
    assert feedline("pack", COUNTED, tmp_path / "out", "n=5").stderr == first
    assert feedline("run", COUNTED, "n=5", "first=0").stderr == ""


def test_a_default_that_nothing_uses_is_not_printed_and_takes_no_value():
    text = "[variables: {n: 3}, range: {count: 2}]"
    assert feedline("run", text).stderr == ""
    assert "no variable 'n'" in failure(text, "n=4", status=2)


def test_a_default_may_be_a_list_or_a_mapping():
    text = "[variables: {keep: [4, 0]}, range: {count: 5}, sample: {indices: $keep}]"
    assert values(text, "index") == [4, 0]
    text = "- variables: {parts: {a: 0.8, b: 0.2}}\n- range: {count: 10}\n"
    text += "- split: {parts: $parts, part: b}"
    assert len(values(text, "index")) == 2
    assert "default parts=a=0.8,b=0.2" in feedline("run", text).stderr


@pytest.fixture
def project(tmp_path):
    """Files named a.txt hold the name of their folder."""
    for name in "project", "project/pipelines", "project/more", "elsewhere":
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.txt").write_text(f"{name}\n")
    return tmp_path


def lines_read(project, default, *arguments, path="$data", piped=False):
    text = f"- variables:\n    data: {default}\n- text:\n    path: {path}\n"
    (project / "project/pipelines/p.yaml").write_text(text)
    file = "-" if piped else "../project/pipelines/p.yaml"
    result = execute(
        BUILD / "feedline", "dump", file, *arguments, text=text, cwd=project / "elsewhere"
    )
    assert result.returncode == 0, result.stderr
    return [json.loads(line)["text"] for line in result.stdout.splitlines()]


def test_a_default_that_begins_with_a_dot_starts_from_the_files_folder(project):
    assert lines_read(project, "./a.txt") == ["project/pipelines"]
    assert lines_read(project, ".././/a.txt") == ["project"]
    assert lines_read(project, "[../a.txt, ../more/*.txt]") == ["project", "project/more"]
    assert lines_read(project, "..", path="$data/more/a.txt") == ["project/more"]
    assert lines_read(project, "../" * 99 + f"{project}/project/a.txt") == ["project"]


def test_all_other_paths_start_from_the_working_folder(project):
    assert lines_read(project, "a.txt") == ["elsewhere"]
    assert lines_read(project, "../a.txt", "data=./a.txt") == ["elsewhere"]
    assert lines_read(project, "./a.txt", piped=True) == ["elsewhere"]


def test_a_variable_may_begin_a_path(tmp_path):
    folder = tmp_path / "a: {b, $c}"
    image = save(folder / "train/1.png", noise(4, 4))
    text = "[image_folder: {path: $data/train}]"
    for value in folder, f"{folder}/":
        assert values(text, "path", f"data={value}") == [str(image)]
    assert "path: it is empty" in failure(text, "data=", status=2)


def test_all_missing_variables_are_named_at_once():
    text = "- variables: {b: 1, c: }\n- range: {count: $a}\n- sample: {indices: [$b, $c, $a, $d]}"
    assert failure(text, status=2).endswith(
        "<stdin>:2:18: the variables 'a', 'c', 'd' have no value (give a=VALUE c=VALUE d=VALUE)\n"
    )


def test_a_suggestion_never_names_a_variable_that_was_given():
    text = "- range: {count: $count}\n- take: {count: $amount}"
    assert "did you mean" not in failure(text, "count=3", status=2)
    assert "did you mean" not in failure(text, "count=3", "amount=1", "cuont=4", status=2)
    message = failure(text, "count=3", "cuont=4", status=2)
    assert "'amount' has no value" in message and "'cuont'; did you mean 'amount'?" in message


def test_a_pattern_that_the_shell_has_expanded_is_refused():
    message = failure("[text: {path: $data}]", "data=a.txt", "data=b.txt", status=2)
    assert "'data' is given twice" in message and "quotes" in message


def test_a_misspelt_variable_does_not_leave_the_default_in_place():
    assert "no variable 'frist'; did you mean 'first'?" in failure(COUNTED, "frist=2", status=2)


@pytest.mark.parametrize(
    "text,advice",
    [
        ("[range: {count: 1}, variables: {a: 1}]", "1:21: `variables` must be the file's first"),
        ("[concat: {inputs: [[variables: {a: 1}]]}]", "must be the file's first item"),
        ("[variables: [a, b], range: {count: 1}]", "1:13: defaults are given by name"),
        ("[variables: {$n: 1}, range: {count: $n}]", "1:14: write 'name: default'"),
        ("[variables: {n=1}, range: {count: $n}]", "write 'name: default'"),
        ("[variables: {a: 1, n: $a}, range: {count: $n}]", "1:23: a default cannot use a variable"),
        ("[variables: {n: 1, n: 2}, range: {count: $n}]", "'n' has two defaults"),
        ("[variables: {p: './a, ./b'}, text: {path: $p}]", "several paths as a list"),
        ("[variables: {p: ['a,b', c]}, text: {path: $p}]", "cannot hold a comma"),
        ("[text: {path: $a/$b}]", "stands for a whole value"),
        ("[text: {path: $a.txt}]", "as in $data/train"),
        ("[variables: {a: 1}]", "no operators"),
    ],
)
def test_a_slip_is_reported_with_the_fix(text, advice):
    assert advice in failure(text, status=2)


def test_a_state_resumes_whether_a_value_was_given_or_is_the_default(tmp_path):
    feedline("run", COUNTED, "n=3", "--steps", 1, "--save-state", tmp_path / "state")
    assert values(COUNTED, "index", "--resume", tmp_path / "state") == [2]
