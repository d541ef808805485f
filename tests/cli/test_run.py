import os
import signal
import subprocess
import sys
import textwrap
import tomllib
import venv
from pathlib import Path

import pytest

from examples.model_server import ModelServer
from tests.support.recording import Recording

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses signals and sh")
RUN = [sys.executable, "-m", "tollgraph", "run"]


def script(source, name="app.py"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(textwrap.dedent(source))
    return name


def finished(*command, stdin="", **env):
    return subprocess.run(
        command, input=stdin, capture_output=True, text=True, env=os.environ | env, timeout=120
    )


def test_an_untouched_app_is_traced_and_keeps_its_streams_and_status():
    pytest.importorskip("openai")
    script("import builtins; builtins.SITE = 'own site'", "site-dir/sitecustomize.py")
    script("", "agents/__init__.py")
    app = script("""
        import os, sys, agents, openai, sitecustomize
        os.chdir("agents")
        openai.OpenAI().chat.completions.create(model="m", messages=[{"role": "user", "content": input()}])
        print(SITE, "site-dir" in sitecustomize.__file__, sys.argv[1:])
        sys.exit("own error")
    """)
    with ModelServer() as server:
        done = finished(
            *RUN, "--store", "my store", sys.executable, app, "--store", "x",
            stdin="Hello", PYTHONPATH="site-dir", OPENAI_BASE_URL=f"{server.url}/v1", OPENAI_API_KEY="none",
        )  # fmt: skip

    assert (done.returncode, done.stdout) == (1, "own site True ['--store', 'x']\n")
    assert done.stderr.splitlines() == [
        "own error",
        "tollgraph: spans are in my store. Next: tollgraph report --store 'my store'",
    ]
    [call], [attempt] = Recording("my store").spans(), server.ledger
    assert attempt.prompt.last == "Hello"
    assert call.attributes["gen_ai.usage.input_tokens"] == attempt.input_tokens


def test_child_processes_join_the_request_that_started_them():
    app = script("""
        import multiprocessing, os, subprocess, sys, tollgraph

        def work(name):
            with tollgraph.agent(name):
                pass

        if __name__ == "__main__" and sys.argv[1:]:
            work(sys.argv[1])
        elif __name__ == "__main__":
            with tollgraph.request("first"), tollgraph.agent("boss"):
                subprocess.run([sys.executable, __file__, "inheriting"])
                assert subprocess.check_output(["/usr/bin/env"], env={"A": "1"}) == b"A=1\\n"
                for method in ("spawn", "fork"):
                    child = multiprocessing.get_context(method).Process(target=work, args=[method])
                    child.start()
                    child.join()
            with tollgraph.request("second"), tollgraph.agent("boss"):
                subprocess.run(f"{sys.executable} {__file__} shell", shell=True, env=dict(os.environ))
            subprocess.run([sys.executable, __file__, "outside"])
    """)
    done = finished(*RUN, "--", sys.executable, app)

    assert (done.returncode, done.stderr) == (
        0,
        "tollgraph: spans are in .tollgraph. Next: tollgraph report\n",
    )
    spans = Recording(".tollgraph").spans
    classes = {span.trace: span.attributes["tollgraph.request.class"] for span in spans("request")}
    assert [
        (span.name.split()[1], span.attributes.get("tollgraph.caller"), classes.get(span.trace))
        for span in spans("invoke_agent")
    ] == [
        ("boss", None, "first"),
        ("inheriting", "boss", "first"),
        ("spawn", "boss", "first"),
        ("fork", "boss", "first"),
        ("boss", None, "second"),
        ("shell", "boss", "second"),
        ("outside", None, None),
    ]


@pytest.mark.parametrize("name", ["INT", "TERM"])
def test_a_signal_reaches_the_app(name):
    app = f"trap 'exit 7' {name}; echo ready; while :; do sleep 0.05; done"
    with subprocess.Popen(
        [*RUN, "sh", "-c", app],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        process.stdout.readline()
        process.send_signal(getattr(signal, f"SIG{name}"))
        assert process.wait(60) == 7


def test_ctrl_c_reaches_the_app_once():
    import pty

    app = script("""
        import os, signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGUSR1])
        print("ready", flush=True)
        signal.sigwait([signal.SIGINT])
        os.kill(os.getppid(), signal.SIGUSR1)  # comes back after any second SIGINT would
        signal.sigwait([signal.SIGUSR1])
        raise SystemExit(2 if signal.sigpending() else 0)
    """)
    keyboard, terminal = pty.openpty()

    def in_terminal():
        os.login_tty(terminal)
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen([*RUN, sys.executable, "-S", app], preexec_fn=in_terminal) as process:
        assert os.read(keyboard, 5) == b"ready"
        os.write(keyboard, b"\x03")
        assert process.wait(60) == 0
    os.close(keyboard)
    os.close(terminal)


def test_an_app_that_dies_by_its_signal_is_flushed_and_mirrored():
    app = "import signal, tollgraph\nwith tollgraph.agent('a'): pass\nsignal.raise_signal(signal.SIGTERM)"
    done = finished(*RUN, sys.executable, "-c", app, OTEL_BSP_SCHEDULE_DELAY="600000")

    assert done.returncode == -signal.SIGTERM
    assert [span.name for span in Recording(".tollgraph").spans()] == ["invoke_agent a"]


def test_an_interpreter_without_tollgraph_gets_one_warning():
    venv.create("bare", symlinks=True)
    done = finished(*RUN, "sh", "-c", "bare/bin/python -c 'print(1)' && bare/bin/python -c 'print(2)'")

    warning, advice = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (0, "1\n2\n")
    assert "bare/bin/python runs untraced" in warning and "Install tollgraph" in warning
    assert "nothing was traced" in advice


def test_a_command_that_cannot_start_is_bad_input():
    done = finished(*RUN, "--", "app.py", "-v")

    assert done.returncode == 2
    assert "tollgraph run -- python app.py -v" in done.stderr and "Traceback" not in done.stderr


def test_opentelemetry_instrument_finds_the_entry_point():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    target = project["entry-points"]["opentelemetry_instrumentor"]["tollgraph"]
    # As pip writes it, since an editable install may be older than the table.
    script("Name: tollgraph\nVersion: 0\n", "tollgraph-0.dist-info/METADATA")
    script(f"[opentelemetry_instrumentor]\ntollgraph = {target}\n", "tollgraph-0.dist-info/entry_points.txt")
    launcher = Path(sys.executable).with_name("opentelemetry-instrument")
    done = finished(launcher, sys.executable, "-c", "import tollgraph\nwith tollgraph.agent('a'): pass")

    assert (done.returncode, done.stderr) == (0, "")
    assert [span.name for span in Recording(".tollgraph").spans()] == ["invoke_agent a"]


def test_start_up_loads_nothing_heavy():
    script('keep_attributes = ["tenant"]\n[models.m]\ntier = "fast"', "tollgraph.toml")
    app = "import sys, tollgraph; tollgraph.instrument(otlp_endpoint='127.0.0.1:9'); print(*sys.modules)"
    loaded = set(finished(sys.executable, "-c", app).stdout.split())

    assert "tollgraph.instrumentations.registry" in loaded
    heavy = {"pydantic", "duckdb", "pyarrow", "rich", "numpy", "click", "genai_prices", "openai", "grpc"}
    assert not loaded & {*heavy, "google.protobuf", "wrapt", "asyncio"}
