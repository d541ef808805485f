import pytest

from tests.support.paired_traces import Call, Run, Tool, Traces


def one(units=1):
    """A call that costs `units` thousandths of a dollar."""
    return Call("large", 50 * units, 25 * units)


def add_baselines(traces):
    for task, baselines, graphs in [
        ("a", [1, 3], [8]),
        ("b", [4], [3, 4, 5]),
        ("c", [], [99]),
        ("d", [99], []),
    ]:
        for variant, sizes in (("baseline", baselines), ("graph", graphs)):
            for size in sizes:
                traces.request("paired", variant, task, Run("writer", one(size)))
    for variant, sizes in (("baseline", [1, 3]), (None, [5, 6, 7])):
        for size in sizes:
            traces.request("unpaired", variant, None, Run("writer", one(size)))
    traces.request("estimated", None, None, Run("writer", one(1), one(2)))
    for task in range(3):
        traces.request(None, "baseline", f"bare-{task}", one())
        traces.request(None, "bare", f"bare-{task}", Run("supervisor", one(5)))


def add_fairness(traces):
    def agent(name, offered, *steps):
        return Run(name, Call("large", 50, 25, offered=offered), *steps)

    both = ["search", "sql"]
    graphs = {
        "same": agent("lead", ["search", "ask_expert"], agent("expert", ["sql"], Tool("sql"))),
        "expert-not-needed": agent("lead", ["search", "ask_expert"], Tool("search")),
        "expert-lacks-sql": agent("lead", ["search", "ask_expert"], agent("expert", ["transfer_to_lead"])),
        "extra-tool": agent("lead", ["search", "ask_expert"], agent("expert", ["sql", "shell"])),
        "tools-without-usage": Run("lead", Call("large", None, None), Tool("search")),
        "unpriced": Run("lead", Call("mystery", 50, 25)),
    }
    for task, graph in graphs.items():
        traces.request("fairness", "baseline", task, agent("solo", both, Tool("search")))
        traces.request("fairness", "graph", task, graph)
    for task, used in enumerate(both):
        traces.request("unseen offers", "baseline", str(task), Run("solo", one(), Tool(used)))
        traces.request("unseen offers", "graph", str(task), Run("lead", one(), Tool(both[1 - task])))
    for task in map(str, range(3)):
        traces.request("no prices", "baseline", task, Call("mystery", 50, 25))
        traces.request("no prices", "graph", task, Call("mystery", 100, 50))
        traces.request("free", "baseline", task, Call("local", 50, 25))
        traces.request("free", "graph", task, one())


def add_quality(traces):
    for task in range(20):
        traces.request("quality", "baseline", f"q{task}", one(10), passed=task < 16)
        traces.request("quality", "cheap", f"q{task}", one(1), judged=task < 8 or task == 19)
        traces.request(
            "quality", "routed", f"q{task}", Run("router", one(3)), Run("solver", one(9)), passed=task < 12
        )
    traces.late = [
        traces.request("late", name, task, one(), passed=True)
        for name in ("baseline", "graph")
        for task in "xy"
    ]


def add_timing(traces):
    for task in map(str, range(12)):
        traces.request("timing", "baseline", task, Call("large", 10, 100, seconds=10))
        overlapping = Call("small", 10, 100, seconds=3), Call("small", 10, 100, seconds=3, at=1)
        worker = Run("worker", *overlapping, Tool("sleep", 2), idle=0.5)
        traces.request("timing", "graph", task, Run("lead", Call("large", 10, 100, seconds=10), worker))
        traces.request("timing", "slow", task, Run("lead", Call("large", 10, 150, seconds=15)))

        traces.request("escalating", "baseline", task, Call("large", 10, 100))
        redo = [Call("large", 10, 200)] * (int(task) < 3)
        traces.request("escalating", "graph", task, Run("fixer", Call("small", 10, 200), *redo))
        handed_up = [Run("senior", *redo, purpose="escalation")] * len(redo)
        traces.request("escalating", "declared", task, Run("junior", Call("small", 10, 200), *handed_up))

        size = int(task) + 1
        traces.request("noisy", "baseline", task, Run("drafter", Call("large", 0, 100 * size)))
        written = 1_000 * size + 300 * (-1) ** size * size
        traces.request("noisy", "graph", task, Run("drafter", Call("small", 0, written)))
    for task in range(12, 40):
        traces.request("noisy", "graph", str(task), Run("drafter", Call("small", 0, 1)))


@pytest.fixture(scope="session")
def cases(tmp_path_factory):
    """One store for many tests, since a profile takes a second to build. Each case is a class."""
    traces = Traces()
    for add in (add_baselines, add_fairness, add_quality, add_timing):
        add(traces)
    traces.whole = traces.profile(tmp_path_factory.mktemp("store"))
    traces.of = lambda name, **more: traces.whole.narrowed(request_class=name, **more)
    return traces
