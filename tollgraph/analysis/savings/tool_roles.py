"""What a tool is for, as far as its name tells. Advice leaves these tools alone."""

import re

_HANDOFF = re.compile(r"^(task|agent)$|transfer|hand_?off|delegate|escalat|coworker|human", re.IGNORECASE)
_READER = re.compile(
    r"(read|view|open|cat)(_?file)?|(load_)?skill|str_replace_(based_)?edit(or|_tool)|text_editor",
    re.IGNORECASE,
)
_ENDING = re.compile(r"^(final_|finish|submit|exit_loop|set_model_response)|complete$", re.IGNORECASE)
# An agent harness adds these itself, and its own prompt refers to them.
_BUILT_IN = frozenset((
    "ls", "read_file", "write_file", "edit_file", "delete", "glob", "grep", "execute", "write_todos", "read_todos",
    "compact_conversation", "start_async_task", "check_async_task", "update_async_task", "cancel_async_task",
    "list_async_tasks",
))  # fmt: skip


def gives_the_work(name: str) -> bool:
    """Whether its result is another agent's answer, or a file or instructions that the agent asked for whole."""
    return bool(_HANDOFF.search(name) or _READER.fullmatch(name))


def must_stay_on_offer(name: str) -> bool:
    """A way out is needed however seldom it is taken, and a harness's own tools are not the app's choice."""
    return bool(name in _BUILT_IN or _HANDOFF.search(name) or _ENDING.search(name))
