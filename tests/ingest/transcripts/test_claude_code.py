import gzip
import json
from pathlib import Path

import pytest

from tests.ingest.formats.samples import stored
from tests.ingest.transcripts.made_up import (
    SECRET,
    SESSION,
    Transcript,
    answer_of,
    edges,
    imported_tokens,
    run,
    totals,
    usage,
    words,
    write,
)
from tests.support.reused_profiles import reused_profiles  # noqa: F401
from tollgraph.store.store import Store

pytestmark = pytest.mark.usefixtures("reused_profiles")
PROJECT = Path("projects", f"-home-{SECRET}")
MAIN = PROJECT / f"{SESSION}.jsonl"
SUBAGENTS = PROJECT / SESSION / "subagents"
TASK = ("t1", "Agent", {"subagent_type": "Explore", "prompt": words(50)})
# Requests, calls, input and output of `session`.
WHOLE = (2, 5, 1_000 + 1_200 + 1_300 + 500 + 700, 100 + 50 + 20 + 30 + 900)


def session():
    main = Transcript().user(words(30)).answer(1_000, 100, use=TASK)
    explore = Transcript(agent="a1", second=main.second).user(words(50)).answer(500, 30, use=("t2", "Grep"))
    explore.result("t2", 400).answer(700, 900, is_final=False)
    main.second = explore.second
    main.result("t1", 300, agentId="a1", usage=usage(700, 900)).answer(1_200, 50)
    main.user(words(20)).answer(1_300, 20)
    return main, explore


def write_session(subagent_path=SUBAGENTS / "agent-a1.jsonl"):
    main, explore = session()
    write(MAIN, main.lines)
    write(subagent_path, explore.lines)
    return main, explore


@pytest.mark.parametrize("folder", [SUBAGENTS, PROJECT, SUBAGENTS / "workflows" / "wf_1"])
def test_a_turn_is_a_request_and_a_subagent_an_agent(folder):
    write_session(folder / "agent-a1.jsonl")

    report = answer_of("report", "projects", "--by", "conversation")

    assert totals(report) == WHOLE
    assert edges(report) == {("(user)", "main"): (2, 3), ("main", "Explore"): (1, 2)}
    assert [group["name"] for group in report["grouping"]["groups"]] == [SESSION]
    assert ["not billed at list prices" in warning for warning in report["warnings"]] == [True]
    assert report["baseline"]["low"] is None


def test_a_transcript_that_is_named_alone_brings_its_subagents():
    write_session()

    assert imported_tokens(MAIN) == WHOLE


def test_a_compressed_session_is_read_together_too():
    write_session()
    for path in list(PROJECT.rglob("*.jsonl")):
        path.with_suffix(".jsonl.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()

    assert imported_tokens("projects") == WHOLE


def test_early_versions_keep_subagents_in_the_main_file():
    main, explore = session()
    inline = [{key: value for key, value in line.items() if key != "agentId"} for line in explore.lines]
    del main.lines[3]["toolUseResult"]["agentId"]
    write(MAIN, main.lines[:3] + inline + main.lines[3:])

    report = answer_of("report", MAIN)

    assert (totals(report), edges(report)["main", "Explore"]) == (WHOLE, (1, 2))


def test_a_meta_file_names_a_subagent_and_its_caller():
    _, explore = write_session()
    explore.lines[2]["message"]["content"][0] |= {"name": "Agent"}
    write(SUBAGENTS / "agent-a1.jsonl", explore.lines)
    write(SUBAGENTS / "agent-a2.jsonl", Transcript(agent="a2", second=6).user("x").answer(10, 1).lines)
    write(SUBAGENTS / "agent-a2.meta.json", [{"agentType": "reviewer", "toolUseId": "t2"}])

    assert edges(answer_of("report", "projects"))["Explore", "reviewer"] == (1, 1)


def test_other_files_and_lines_are_no_calls():
    main, _ = write_session()
    made_up = {"id": "e1", "model": "<synthetic>", "usage": usage(0, 0), "content": []}
    main.add("assistant", message=made_up, isApiErrorMessage=True).add(
        "assistant", message=made_up | {"id": "e2"}
    )
    main.add("progress", data={"message": main.lines[1]}).user("<command-name>/exit</command-name>")
    opening = [{"type": "permission-mode", "sessionId": SESSION}, {"type": "summary", "leafUuid": "m-0"}]
    write(MAIN, [*opening, *main.lines, {"type": "of a later version"}])
    write(PROJECT / "empty.jsonl", Transcript("e", session="empty").user("hello").lines)
    write(
        PROJECT / SESSION / "tool-results" / "t9.txt",
        [{"model": "gpt-4o", "input_tokens": 5, "output_tokens": 5}],
    )
    write(PROJECT / "sessions-index.json", [{"entries": []}])
    write(PROJECT / "memory" / "MEMORY.md", ["notes"])

    report = answer_of("report", "projects", "--strict")

    assert (totals(report), report["totals"]["failed_attempts"]) == (WHOLE, 1)
    assert report["warnings"][:-1] == [f"Left out 1 file with no traces: {PROJECT / 'memory' / 'MEMORY.md'}"]


@pytest.mark.parametrize("from_line", [0, 4])
def test_a_fork_adds_only_its_own_calls(from_line):
    main, _ = write_session()
    main.common["sessionId"] = "0-fork"
    main.user(words(10)).answer(2_000, 7)
    copy = [line | {"sessionId": "0-fork", "uuid": f"new-{n}"} for n, line in enumerate(main.lines)]
    write(PROJECT / "0-fork.jsonl", copy[from_line:])

    report = answer_of("report", "projects")

    assert totals(report) == (3, 6, WHOLE[2] + 2_000, WHOLE[3] + 7)
    assert len(report["warnings"]) == 1


def test_a_helper_that_copies_the_conversation_adds_only_its_own_call():
    main, _ = write_session()
    aside = Transcript(agent="aside_question-0a", second=main.second)
    aside.lines = [line | aside.common for line in main.lines]
    write(SUBAGENTS / "agent-aside_question-0a.jsonl", aside.user("why?").answer(1_400, 9).lines)

    report = answer_of("report", "projects")

    assert totals(report) == (2, 6, WHOLE[2] + 1_400, WHOLE[3] + 9)
    assert edges(report)["main", "side_question"] == (1, 1)


def test_a_missing_subagent_is_said_to_be_missing():
    write(MAIN, session()[0].lines)

    assert "1 subagent has no transcript" in run("report", MAIN).stdout


def test_a_placeholder_makes_the_cost_a_lower_bound():
    write(MAIN, Transcript().user("hi").answer(1_000, 500, is_final=False).lines)

    assert answer_of("report", MAIN)["totals"]["calls_without_output"] == 1
    assert "costs at least" in run("report", MAIN).stdout
    assert answer_of("doctor", MAIN)["priced_share"] == 0


@pytest.mark.parametrize("is_final", [True, False])
def test_content_is_split_without_the_system_prompt(is_final):
    """At four characters a token, with a system prompt of 10,000 tokens that no line shows."""
    main = (
        Transcript().user(words(400)).answer(10_100, 1_000, chars=4_000, use=("t", "Bash"), is_final=is_final)
    )
    write(MAIN, main.result("t", 8_000).answer(13_100, 10).lines)

    content = {(row["kind"], row["name"]): row["tokens"] for row in answer_of("report", MAIN)["content"]}

    expected = {("unknown", None): 20_000, ("input", None): 200, ("history", None): 1_000}
    expected |= {("tool_result", "Bash"): 2_000, ("output", None): 1_010 if is_final else 11}
    assert content == pytest.approx(expected, abs=12)


def test_importing_again_adds_only_what_is_new():
    main, explore = session()
    # The first answer has only its first line, and then the subagent has no result yet.
    for lines_of_main, lines_of_subagent in ((2, 0), (3, 5), (99, 99)):
        write(MAIN, main.lines[:lines_of_main])
        if lines_of_subagent:
            write(SUBAGENTS / "agent-a1.jsonl", explore.lines[:lines_of_subagent])
        assert answer_of("import", "projects")["spans"]
    files = Store().files()

    assert (answer_of("import", "projects")["spans"], Store().files()) == (0, files)
    for _ in range(2):
        report = answer_of("report")
        assert (totals(report), report["totals"]["calls_without_output"]) == (WHOLE, 0)
        assert edges(report) == {("(user)", "main"): (2, 3), ("main", "Explore"): (1, 2)}
        run("compact")


def test_a_subagent_that_outlives_its_session_is_not_counted_again():
    write_session()
    run("import", "projects")
    MAIN.unlink()
    run("import", "projects")

    assert totals(answer_of("report")) == WHOLE


def test_no_text_or_path_is_stored():
    write_session()
    run("import", "projects")

    assert len(stored(Store())) == 10
    assert SECRET not in json.dumps(stored(Store()))


def test_a_damaged_line_is_named_in_its_own_file():
    _, explore = write_session()
    write(
        SUBAGENTS / "agent-a1.jsonl", [*explore.lines, explore.lines[-1] | {"uuid": "x", "timestamp": "soon"}]
    )

    assert "agent-a1.jsonl, line 6: this line" in answer_of("report", "projects")["warnings"][0]


def long_session():
    """Twelve turns, ten minutes apart. Each writes the cache anew, and gets 10,000 tokens from Bash and from Read."""
    main, size = Transcript(), 20_000
    for turn in range(12):
        main.user(words(400)).answer(0, 100, write=size, chars=400, use=(f"t{turn}", "Bash", {"n": turn}))
        main.result(f"t{turn}", 40_000).answer(
            0, 100, read=size, write=10_100, chars=400, use=(f"r{turn}", "Read")
        )
        main.result(f"r{turn}", 40_000).answer(0, 100, read=size + 10_100, write=10_100, chars=400)
        main.second, size = main.second + 600, size + 20_400
    return write(MAIN, main.lines)


def test_a_long_session_keeps_its_unseen_start_and_shows_its_expired_cache():
    report = answer_of("report", long_session())

    assert [row["tokens"] for row in report["content"] if row["kind"] == "unknown"] == [36 * 19_900]
    misses = {miss["reason"]: miss for miss in report["cache_misses"]}
    assert misses.keys() == {"expired", "first_use"}
    assert misses["expired"]["tokens"] == sum(40_200 + 20_400 * turn for turn in range(11))


def test_advice_names_only_what_a_user_can_set():
    path = long_session()

    assert {fix["kind"]: fix["setting"] for fix in answer_of("advise", path)["fixes"]} == {
        "cache": '"promptCacheTtl": "1h" in settings.json',
        "session": "/clear, /compact",
        "tool_result": "BASH_MAX_OUTPUT_LENGTH=8000, which is in characters",
    }
    assert "tollgraph try" not in run("advise", path).stdout


@pytest.mark.parametrize(
    "command",
    [["whatif", "--move", "main=claude-haiku-4-5"], ["request"],
     ["sql", "SELECT count(*) FROM calls"]],
)  # fmt: skip
def test_a_bare_path_and_the_option_are_the_same(command):
    write_session()

    assert answer_of(*command, "projects") == answer_of(*command, "--traces", "projects")


def test_a_snapshot_does_not_overwrite_a_trace_file():
    write_session()
    before = MAIN.read_bytes()

    with pytest.raises(AssertionError, match="is not a snapshot"):
        run("snapshot", MAIN, SUBAGENTS)
    assert MAIN.read_bytes() == before
