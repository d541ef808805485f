import pytest

from tollgraph.experiments.judges import contains, exact_match
from tollgraph.experiments.tasks import read_tasks
from tollgraph.model.errors import TollgraphError

CSV = 'id,input,expected\n1,"Café, or tea?",tea\n2,2+2,4\n'
LINES = '{"id": 1, "input": "Café, or tea?", "expected": "tea"}\n{"id": 2, "input": "2+2", "expected": "4"}\n'


def read(tmp_path, content):
    (path := tmp_path / "tasks").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_tasks(path)


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        CSV.replace("\n", "\r\n").encode("utf-16"),
        CSV.replace("\n", "\r").encode("cp1252"),
        "My tasks;;\n\nTask ID;Question;Answer\n1;Café, or tea?;tea\n;;\n2;2+2;4",
        LINES.encode("utf-8-sig"),
        "# tasks\n\n" + LINES.replace('"input"', '"Prompt"'),
        "[\n" + LINES.replace("}\n{", "},\n{") + "]",
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    tasks = read(tmp_path, content)
    assert [(t.id, t.input, t.expected) for t in tasks] == [("1", "Café, or tea?", "tea"), ("2", "2+2", "4")]


def test_a_task_without_an_id_gets_one_that_holds_no_text_and_survives_reordering(tmp_path):
    first, second = read(tmp_path, "task\nWhy, oh why?\nHow?\n")
    assert first.input == "Why, oh why?" and "Why" not in first.id
    assert [task.id for task in read_tasks(["How?", "Why, oh why?"])] == [second.id, first.id]


def test_without_an_input_column_a_variant_gets_the_others_but_never_the_answer():
    (task,) = read_tasks([{"task": "t", "country": "Norway", "Answer": "Oslo"}])
    assert (task.id, task.input, task.expected) == ("t", {"country": "Norway"}, "Oslo")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "has no tasks"),
        ("a,b\n1,2\n", "has no header"),
        (b"PK\x03\x04\x14\x00\x00\x00\x08", "is not text"),
        (CSV + "1,again,x\n", "line 4: the task 1 is already at .*line 2"),
        (CSV + "3,one,two,three\n", "line 4: this row has 4 cells"),
        (CSV + "3,,x\n", "line 4: this task has no input"),
        ("id,input,Input\n1,a,b\n", "two columns are named input"),
        (LINES + '{"id": 3, "input": ', "line 3"),
        (LINES + "id: 3\n", "line 3"),
        pytest.param(b" " * (64 << 20) + b"x", "over 64 MiB", id="huge"),
    ],
)
def test_bad_files_are_refused_with_the_place(tmp_path, content, words):
    with pytest.raises(TollgraphError, match=words):
        read(tmp_path, content)


def test_judges():
    assert [exact_match(" New  York\n", "new york"), exact_match(4, ["four", "4"])] == [True, True]
    assert [exact_match("It is 4", 4), exact_match(None, "None"), exact_match("", "")] == [False, False, None]
    assert [contains(answer, 4) for answer in ("It is 4.", "42", "3.4", "4,000")] == [
        True,
        False,
        False,
        False,
    ]
    assert (contains("REFUNDED", "refund"), contains("anything", None)) == (True, None)
