"""A real Dask scheduler with two worker processes, on loopback."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from unittest import mock

import numpy as np
import pytest

import locum

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses SIGKILL")

STUDY = {"technique": locum.PCE(degree=2), "cv": 2, "initial": 6, "batch": 2, "budget": 10}


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    with (
        # Dask sets thread counts there, which later tests' processes would inherit.
        mock.patch.dict(os.environ, environment | {"MKL_NUM_THREADS": "1"}, clear=True),
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def kill_once(tmp_path):
    """A function that kills the first worker to call it. Being local, it travels to workers by value."""
    mark, parent = tmp_path / "killed", os.getpid()

    def kill():
        if os.getpid() != parent and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)

    yield kill
    assert mark.exists()


def test_a_fit_equals_the_local_one_when_a_worker_is_killed(client, kill_once):
    @dataclass(frozen=True, kw_only=True)
    class Fatal(locum.GP):
        def candidates(self, sample, job):
            kill_once()
            return locum.GP().candidates(sample, job)

    x = locum.design([(0, 1)] * 2, 30)
    y = np.column_stack([np.sin(4 * x[:, 0]) * x[:, 1], x.sum(axis=1) ** 2])
    local, remote = (locum.fit(x, y, Fatal(), effort=1, cv=3, executor=each) for each in (None, client))
    np.testing.assert_allclose(remote.predict(x / 2), local.predict(x / 2), rtol=1e-9)
    np.testing.assert_allclose(remote.held_out, local.held_out, rtol=1e-9)


def test_a_study_equals_the_local_one_when_a_worker_is_killed(client, kill_once, tmp_path):
    def solver(x):
        if x[0] > 0.5:
            kill_once()
        return np.exp(x[0])

    local = locum.adapt(solver, [(0, 1)], **STUDY)
    remote = locum.adapt(solver, [(0, 1)], executor=client, journal=tmp_path / "runs.jsonl", **STUDY)
    np.testing.assert_array_equal(remote.runs.x, local.runs.x)
    np.testing.assert_allclose(remote.predict([0.3]), local.predict([0.3]), rtol=1e-9)


def test_a_command_outlives_its_worker_and_is_not_run_again(client, squaring, tmp_path, until):
    client.wait_for_workers(2)
    pids = list(client.run(os.getpid).values())
    with ThreadPoolExecutor(1) as background:
        options = STUDY | {"budget": 6, "executor": client, "journal": tmp_path / "runs.jsonl"}
        study = background.submit(locum.adapt, squaring(0.5), {"x": (0, 1)}, **options)
        until(lambda: len(list(tmp_path.glob("runs/.locum/*.start"))) >= 2)
        os.kill(pids[0], signal.SIGKILL)
        model = study.result()
    assert sorted(map(float, (tmp_path / "finished.txt").read_text().split())) == sorted(model.runs.x[:, 0])


def test_dask_does_not_hold_solvers_to_one_thread(client, python_command, tmp_path):
    """The fixture's user has set MKL's limit, and not the other two."""

    def limits(_):
        return {name: float(os.environ.get(f"{name}_NUM_THREADS", 0)) for name in ("OMP", "OPENBLAS", "MKL")}

    source = "import os\nfor n in ('OMP', 'OPENBLAS', 'MKL'): print(n, '=', os.environ.get(n + '_NUM_THREADS', 0))"
    command = python_command(source, "{x}", outputs=["OMP", "OPENBLAS", "MKL"])
    for simulator in (command, limits):
        with pytest.warns(locum.LocumWarning):
            model = locum.adapt(simulator, {"x": (0, 1)}, "pce", budget=2, cv=None, executor=client)
        assert model.runs.y.tolist() == [[0, 0, 1]] * 2
    assert set(client.run(lambda: os.environ["OMP_NUM_THREADS"]).values()) == {"1"}


def test_a_result_that_never_reached_the_journal_is_collected(tmp_path):
    path, calls = tmp_path / "runs.jsonl", []
    with ThreadPoolExecutor(2) as pool:
        for _ in range(2):
            locum.adapt(lambda x: calls.append(x) or x[0], [(0, 1)], executor=pool, journal=path, **STUDY)
            lines = path.read_text().splitlines(keepends=True)
            path.write_text("".join(line for line in lines if '"end"' not in line))
    assert len(calls) == 10


def test_a_script_needs_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(
        "import locum, loky\n"
        "print('top')\n"
        "pool = loky.get_reusable_executor(1)\n"
        "model = locum.adapt(lambda x: x**2, [(0, 1)], 'pce', budget=8, initial=8, cv=2, executor=pool)\n"
        "print(round(model.predict([0.5])[0], 6))\n"
    )
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["top", "0.25"]
