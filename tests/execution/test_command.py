import json
import os
import signal
import sys
import threading

import psutil
import pytest

import locum
from locum.execution import supervisor
from locum.execution.simulator import Run

posix = pytest.mark.skipif(os.name != "posix", reason="uses signals and sessions")


def run_once(command, home, number=0, **inputs):
    return command.run([Run(number, inputs, key="same")], home)[0]


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_values_stay_text_in_arguments_templates_and_environment(python_command, tmp_path):
    label = 'two words; $(touch made) "{x}" \\1 é'
    (tmp_path / "deck.template").write_bytes(b"\xb5m {\r\n a {x:.2e}; b {load case}; {other} ${HOME}\r\n}")
    (tmp_path / "mesh.msh").write_text("{x}")
    command = python_command(
        "import json, os, sys; json.dump([*sys.argv[1:], os.environ['CASE']], open('seen', 'w')); print(1)",
        *("{load case}", "--x={x}", "{run}"),
        templates="deck.template",
        files=["mesh.msh"],
        environment={"CASE": "{load case}"},
    )
    assert run_once(command, tmp_path, 7, **{"x": 0.1 + 0.2, "load case": label}).y == {"y": 1.0}
    folder = tmp_path / "run-0007"
    assert json.loads((folder / "seen").read_text()) == [label, "--x=0.30000000000000004", "7", label]
    filled = b"\xb5m {\r\n a 3.00e-01; b " + label.encode() + b"; {other} ${HOME}\r\n}"
    assert (folder / "deck").read_bytes() == filled
    assert (folder / "mesh.msh").read_text() == "{x}"
    assert not list(tmp_path.rglob("made"))


def test_a_failure_is_retried_in_a_fresh_folder_and_keeps_its_standard_error(python_command, tmp_path):
    source = "import os, sys; open('out', 'w').write('2'); 'retry' in os.getcwd()[-9:] or sys.exit('no licence')"
    failed = run_once(python_command(source, output_file="out"), tmp_path)
    assert failed.y is None and "exit status 1" in failed.error and "no licence" in failed.error
    retried = run_once(python_command(source, output_file="out", retries=3), tmp_path)
    assert (retried.y, retried.folder) == ({"y": 2.0}, "run-0000.retry-1")
    assert sorted(path.name for path in tmp_path.glob("run-*")) == ["run-0000", "run-0000.retry-1"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands a daemon to its supervisor")
def test_a_time_out_ends_children_and_daemons(python_command, tmp_path):
    source = """
import os, time
if not os.fork() and not os.fork():
    os.setsid()
    os.fork() and os._exit(0)
with open("pids", "a") as stream:
    print(os.getpid(), file=stream)
time.sleep(60)
"""
    outcome = run_once(python_command(source, timeout=1.5), tmp_path)
    pids = [int(word) for word in (tmp_path / "run-0000" / "pids").read_text().split()]
    assert "timed out after 1.5 s" in outcome.error
    assert len(pids) == 3 and not any(map(alive, pids))


@posix
@pytest.mark.parametrize("how", ["stop", "kill the supervisor", "terminate both", "terminate in good order"])
def test_an_interrupted_attempt_is_made_again_and_is_no_failure(python_command, tmp_path, until, how):
    orderly = "import signal, sys; signal.signal(15, lambda *_: sys.exit(0)); " * how.endswith("order")
    command = python_command(
        orderly + "import os, time; print(1, flush=True); os.path.exists('../go') or time.sleep(60); print(2)"
    )
    start, errors = supervisor.state_file(tmp_path / "run-0000", "start"), []

    def first_attempt():
        with pytest.raises(locum.LocumError) as caught:
            run_once(command, tmp_path)
        errors.append(str(caught.value))

    thread = threading.Thread(target=first_attempt)
    thread.start()
    until(lambda: supervisor.read_record(start) and (tmp_path / "run-0000" / "stdout.txt").read_text())
    solver = psutil.Process(supervisor.read_record(start)["pid"])
    if how == "stop":
        assert supervisor.stop(tmp_path) == 1
    elif how == "kill the supervisor":
        solver.parent().kill()
    else:
        for process in (solver, solver.parent())[:: -1 if orderly else 1]:
            process.send_signal(signal.SIGTERM)
    thread.join()
    assert "was stopped" in errors[0]
    (tmp_path / "go").touch()
    assert run_once(command, tmp_path).y == {"y": 2.0}
    assert not alive(solver.pid)
    assert (tmp_path / "run-0000.interrupted-1" / "stdout.txt").read_text() == "1\n"


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ("solver {x} > out", {}, "without a shell"),
        ([], {}, "a program and its arguments"),
        (["solver", "{x}"], {"outputs": {"y": "y = .*"}}, "one group"),
        (["solver", "{x}"], {"output_file": "../out"}, "in the run's folder"),
        (["solver", "{x}"], {"templates": ["absent"]}, "Cannot read the template"),
        (["solver", "{x}"], {"timeout": 0}, "above 0"),
        ([sys.executable, "{xx}"], {}, r"never receives 'x'.*\{xx\}"),
        ([sys.executable, "{x:d}"], {}, "cannot show the value"),
        (["no-such-solver", "{x}"], {}, "not on the PATH"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(tmp_path, arguments, options, message):
    with pytest.raises(locum.LocumError, match=message):
        locum.adapt(locum.Command(arguments, here=tmp_path, **options), {"x": (0, 1)})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("pass", None),
        ("open('case/history', 'a').close()", None),
        ("print('restarting', file=open('case/history', 'a'))", None),
        ("print('3 0.9', file=open('case/history', 'a'))", 0.9),
        ("print('y = 0.8', file=open('case/history', 'w'))", 0.8),
        ("text = open('case/history').read(); open('case/history', 'w').write(text)", 0.7),
    ],
)
def test_an_output_file_that_came_with_the_case_counts_only_where_the_run_wrote(
    python_command, tmp_path, source, expected
):
    (tmp_path / "case").mkdir()
    (tmp_path / "case/history").write_text("step y\n1 0.5\n2 0.7\n")
    outcome = run_once(python_command(source, files="case", output_file="case/history"), tmp_path)
    assert outcome.y == (expected and {"y": expected}) and bool(outcome.error) == (expected is None)


def test_an_echo_of_the_input_deck_is_no_result(python_command, tmp_path):
    (tmp_path / "deck.template").write_text("load = {x}\ny = 0.0\n")
    source = "import sys; print(open('deck').read()); float(sys.argv[1]) > 1 and print('y = 0.0')"
    command = python_command(source, "{x}", templates="deck.template")
    assert "no value for 'y'" in run_once(command, tmp_path, 0, x=0.5).error
    assert run_once(command, tmp_path, 1, x=1.5).y == {"y": 0.0}


def test_the_journal_and_the_runs_may_not_lie_in_a_copied_folder(python_command, tmp_path):
    with pytest.raises(locum.LocumError, match="must lie outside"):
        locum.adapt(python_command("print(1)", "{x}", files="."), {"x": (0, 1)}, journal=tmp_path / "a.jsonl")
