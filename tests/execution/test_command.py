import json
import math
import os
import signal
import sys
import threading

import psutil
import pytest

import locum
from locum.execution import supervisor
from locum.execution.printout import read_outputs

posix = pytest.mark.skipif(os.name != "posix", reason="uses signals and sessions")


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
    assert command.run({"x": 0.1 + 0.2, "load case": label}, 7, tmp_path).y == {"y": 1.0}
    folder = tmp_path / "run-0007"
    assert json.loads((folder / "seen").read_text()) == [label, "--x=0.30000000000000004", "7", label]
    filled = b"\xb5m {\r\n a 3.00e-01; b " + label.encode() + b"; {other} ${HOME}\r\n}"
    assert (folder / "deck").read_bytes() == filled
    assert (folder / "mesh.msh").read_text() == "{x}"
    assert not list(tmp_path.rglob("made"))


@pytest.mark.parametrize(
    "text",
    [
        '{"cd": 0.02, "cl": 1.5, "note": "cl = 7"}',
        "[1.5, 0.02]",
        'Solving\n{"cl": 1.5, "cd": 2e-2}\n',
        "step 1\ncl = 1.1\ncd = 0.5\nstep 2\ncl = 1.5\ncd = 0.02\n",
        "Result: cl=1.1, cd=0.5\nResult: cl=1.5, cd=0.02\n",
        "Final cl = 1.5\nFinal cd = 0.02\n",
        "\ufeffCL: 1.5D+00\r\nCD: 0.2000D-01 [-]\r\n",
        "cl 1.5\ncd\t0.02\n",
        "cl = 1,5\ncd = 0,02\n",
        "Mesh of 400 cells\n1.5 0.02\n\n",
        "1.5\n0.02\n",
        "cd,cl\n0.02,1.5\n",
        "# Time\tcd\tcl\n1\t0.5\t1.1\n2\t0.02\t1.5\n",
    ],
)
def test_outputs_are_read_as_solvers_print_them(text):
    assert read_outputs(text.encode(), "out", ["cl", "cd"]) == {"cl": 1.5, "cd": 0.02}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cl = 1.1\ncd = 1\ncl = ******\n", r"'\*+' for 'cl'"),
        ("cl = 1,234\ncd = 1\n", "not plainly one real number"),
        ("cl = 1.1\ndcd = 1\n", "no value for 'cd'"),
        ("step,cl\n3,1.5\n", "no value for"),
        ("1 2 3\n", "no value for 'cl', 'cd'"),
        ("", "It is empty"),
    ],
)
def test_doubtful_outputs_are_never_guessed(text, message):
    with pytest.raises(locum.LocumError, match=message):
        read_outputs(text.encode(), "out", ["cl", "cd"])


def test_a_label_within_a_longer_one_is_doubtful_unless_the_pattern_says():
    text = b"stress = 80\nyield stress = 250\n"
    with pytest.raises(locum.LocumError, match="'yield stress'"):
        read_outputs(text, "out", ["stress"])
    assert read_outputs(text, "out", ["stress", "yield stress"]) == {"stress": 80, "yield stress": 250}
    assert read_outputs(text, "out", {"s": r"^stress = (\S+)"}) == {"s": 80}
    assert math.isnan(read_outputs(b"s = 1\ns = -nan", "out", ["s"])["s"])


def test_a_failure_is_retried_in_a_fresh_folder_and_keeps_its_standard_error(python_command, tmp_path):
    source = "import os, sys; open('out', 'w').write('2'); 'retry' in os.getcwd()[-9:] or sys.exit('no licence')"
    failed = python_command(source, output_file="out").run({}, 0, tmp_path)
    assert failed.y is None and "exit status 1" in failed.error and "no licence" in failed.error
    retried = python_command(source, output_file="out", retries=3).run({}, 0, tmp_path)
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
    outcome = python_command(source, timeout=1.5).run({}, 0, tmp_path)
    pids = [int(word) for word in (tmp_path / "run-0000" / "pids").read_text().split()]
    assert "timed out after 1.5 s" in outcome.error
    assert len(pids) == 3 and not any(map(alive, pids))


@posix
@pytest.mark.parametrize("how", ["stop", "kill the supervisor", "terminate both"])
def test_an_interrupted_attempt_is_made_again_and_is_no_failure(python_command, tmp_path, until, how):
    command = python_command(
        "import os, time; print(1, flush=True); os.path.exists('../go') or time.sleep(60); print(2)"
    )
    start, errors = supervisor.state_file(tmp_path / "run-0000", "start"), []

    def first_attempt():
        with pytest.raises(locum.LocumError) as caught:
            command.run({}, 0, tmp_path)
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
        for process in (solver, solver.parent()):
            process.send_signal(signal.SIGTERM)
    thread.join()
    assert "was stopped" in errors[0]
    (tmp_path / "go").touch()
    assert command.run({}, 0, tmp_path).y == {"y": 2.0}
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
