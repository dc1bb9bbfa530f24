import threading
import time

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import locum

GP = {"technique": "gp", "effort": 1, "transform": None}
QUICK = {"technique": locum.PCE(degree=2), "cv": 2}
SQUARE = [(0, 1), (0, 1)]


def front(x):
    return np.tanh(40 * (x[..., 0] - 0.3))


def test_at_a_front_it_halves_the_error_of_a_hypercube():
    model = locum.adapt(front, [(0, 1)], "gp", vectorized=True, budget=24, cv=2)
    x, test = locum.design([(0, 1)], 24), np.linspace(0, 1, 500)[:, None]
    errors = [each.validate(test, front(test)).rrms for each in (model, locum.fit(x, front(x), "gp", cv=None))]
    assert errors[0] < errors[1] / 2
    study = model.details["study"]
    counts = [entry["runs"] for entry in study["history"]]
    assert study["stopped"] == "budget" and counts == [*range(8, 15), 16, 18, 20, 23, 24]
    assert study["history"][-1]["rrms"] == {"y": model.errors.rrms}


def test_a_claimed_tolerance_holds_and_resuming_makes_no_run(tmp_path):
    def wave(x):
        return np.sin(6 * x[..., 0])

    call = {"tolerance": 1e-3, "budget": 60, "journal": tmp_path / "runs.jsonl", **GP}
    model = locum.adapt(wave, [(0, 1)], **call)
    test = np.linspace(0, 1, 500)[:, None]
    assert model.details["study"]["stopped"] == "tolerance" and len(model.runs) < 30
    assert model.errors.rrms <= 1e-3 and model.validate(test, wave(test)).rrms < 2e-3
    model.save(tmp_path / "wave.locum")
    assert locum.adapt(wave, [(0, 1)], **call).details["study"] == locum.load(tmp_path / "wave.locum").details["study"]


@pytest.mark.parametrize("simulator", [lambda x: np.sin(1e6 * x[0]), lambda x: 1.0], ids=["noise", "constant"])
def test_noise_and_constant_outputs_never_meet_a_tolerance(simulator):
    with pytest.warns(locum.LocumWarning) as caught:
        model = locum.adapt(simulator, [(0, 1)], tolerance=0.3, budget=18, batch=4, **QUICK)
    assert model.details["study"]["stopped"] == "budget"
    assert "before the tolerance of 0.3" in str(caught[-1].message)


def test_sparse_chaos_extends_its_hypercube():
    inputs = {"a": stats.norm(1, 2), "b": (0, 1)}
    model = locum.adapt(
        lambda x: x["a"] ** 2 * x["b"], inputs, "sparse_pce", tolerance=1e-6, initial=16, batch=16, effort=1
    )
    assert model.details["study"]["stopped"] == "tolerance" and len(model.runs) == 32
    assert sorted((32 * inputs["a"].cdf(model.runs.x[:, 0])).astype(int)) == list(range(32))
    assert locum.moments(model).mean == pytest.approx(2.5)


@pytest.mark.parametrize(
    ("simulator", "vectorized", "outputs"),
    [
        (lambda x: (lambda a, b: a + b)(**x), False, ("y",)),
        (lambda x: [x.sum(), x[0]], False, ("y0", "y1")),
        (lambda x: pd.Series({"s": np.sum(x), "t": x[0]}), False, ("s", "t")),
        (lambda x: (x[:, 0] + x["b"], x["a"]), True, ("y0", "y1")),
        (lambda x: {"s": x.sum(axis=1)}, True, ("s",)),
    ],
)
def test_functions_take_and_give_the_usual_forms(simulator, vectorized, outputs):
    model = locum.adapt(simulator, {"a": (0, 1), "b": (0, 1)}, vectorized=vectorized, budget=14, initial=14, **QUICK)
    assert model.outputs == outputs
    assert np.ravel(model.predict({"b": 0.2, "a": 0.5}))[0] == pytest.approx(0.7)


def test_a_finite_space_is_run_once_through():
    seen = []
    with pytest.warns(locum.LocumWarning, match="every point"):
        model = locum.adapt(
            lambda x: seen.append(tuple(x)) or x["blades"] * len(x["alloy"]),
            {"blades": {"values": [2, 3, 5]}, "alloy": ["steel", "al"]},
            budget=30, initial=4, cv=2, **GP,
        )  # fmt: skip
    assert model.details["study"]["stopped"] == "exhausted"
    assert sorted(map(str, seen)) == [f"({n}, '{alloy}')" for n in (2, 3, 5) for alloy in ("al", "steel")]


def test_failures_are_recorded_and_then_avoided():
    def fragile(x):
        if x[0] > 0.65:
            raise RuntimeError("the mesh folded")
        return np.sin(5 * x[0]) * np.cos(4 * x[1])

    with pytest.warns(locum.LocumWarning, match="failed run"):
        model = locum.adapt(fragile, SQUARE, budget=40, initial=16, batch=8, **GP)
    failed = model.details["study"]["failed"]
    assert [each["row"] for each in failed] == np.flatnonzero(model.runs.x[:, 0] > 0.65).tolist()
    assert "RuntimeError: the mesh folded" in failed[0]["error"]
    assert sum(each["row"] >= 16 for each in failed) <= 3  # of 24, where chance would give 8


def test_one_bad_point_does_not_fail_a_vectorized_batch():
    def fragile(x):
        assert (x < 0.9).all()
        return x[:, 0]

    with pytest.warns(locum.LocumWarning, match="Left out 1 failed"):
        locum.adapt(fragile, [(0, 1)], vectorized=True, budget=10, initial=10, **QUICK)


@pytest.mark.filterwarnings("ignore::locum.LocumWarning")
@pytest.mark.parametrize("working", [0, 8])
def test_a_broken_simulator_stops_the_study_and_its_points_are_not_blamed(tmp_path, working):
    calls, licences = [], [working]

    def solver(x):
        calls.append(x)
        if len(calls) > licences[0]:
            raise SystemExit("no licence")
        return x[0]

    call = {"budget": 30, "initial": 30, "journal": tmp_path / "runs.jsonl", **QUICK}
    if working:
        model = locum.adapt(solver, [(0, 1)], **call)
        assert model.details["study"]["stopped"] == "failures" and "no licence" in model.details["notices"][-1]
    else:
        with pytest.raises(locum.LocumError, match=r"(?s)8 runs in a row.*no licence"):
            locum.adapt(solver, [(0, 1)], **call)
    assert len(calls) <= 20
    licences[0] = 1000
    model = locum.adapt(solver, [(0, 1)], **call)
    assert model.details["study"]["failed"] == [] and len(model.runs) == 30


def test_every_kind_of_start_gives_the_same_study(tmp_path):
    def cubic(x):
        return {"lift": x["x"] ** 3}

    inputs = {"x": (0, 1)}
    earlier = locum.adapt(cubic, inputs, budget=8, initial=8, journal=tmp_path / "a.jsonl", **QUICK)
    table = pd.DataFrame({"lift": earlier.runs.y[:, 0], "run": range(8), "x": earlier.runs.x[:, 0]})
    table.to_csv(tmp_path / "a.csv", index=False)
    earlier.save(tmp_path / "a.locum")
    starts = [
        earlier,
        table,
        (table[["x"]], table["lift"]),
        *(tmp_path / f"a.{end}" for end in ("csv", "jsonl", "locum")),
    ]
    models = [locum.adapt(cubic, inputs, start=start, budget=2, initial=8, outputs="lift", **QUICK) for start in starts]
    for model in models:
        np.testing.assert_array_equal(model.runs.x[:8], earlier.runs.x)
        np.testing.assert_allclose(model.runs.x, models[0].runs.x)
        assert len(model.runs) == 10
    with pytest.raises(locum.LocumError, match=r"outside 0 to 0\.5"):
        locum.adapt(cubic, {"x": (0, 0.5)}, start=table)


def test_runs_go_one_at_a_time_in_the_callers_thread_and_workers_change_nothing():
    threads = set()

    def uneven(x):
        threads.add(threading.current_thread())
        time.sleep(0.01 * x[0])
        return np.exp(x[0] * x[1])

    alone = locum.adapt(uneven, SQUARE, budget=20, batch=3, initial=14, **QUICK)
    assert threads == {threading.current_thread()}
    together = locum.adapt(uneven, SQUARE, budget=20, batch=3, initial=14, workers=3, **QUICK)
    np.testing.assert_array_equal(alone.runs.x, together.runs.x)


def test_a_slow_run_holds_up_no_other_worker():
    lock, begun, running, most, others_done = threading.Lock(), [], [0], [0], threading.Event()

    def solver(x):
        with lock:
            begun.append(x[0])
            place, running[0] = len(begun), running[0] + 1
            most[0] = max(most[0], running[0])
        if place == 20:
            others_done.set()
        assert others_done.wait(60) if place == 1 else not time.sleep(0.005)
        with lock:
            running[0] -= 1
        return np.exp(x[0])

    model = locum.adapt(solver, [(0, 1)], budget=20, initial=8, workers=3, **QUICK)
    assert len(set(begun)) == len(model.runs) == 20 and most[0] == 3


def test_an_objective_and_a_limit_lead_to_the_constrained_optimum():
    model = locum.adapt(
        lambda x: {"gain": x[0] + x[1], "load": x[0] ** 2 + x[1] ** 2},
        SQUARE, maximize="gain", limits={"load": (None, 0.5)}, budget=16, transform=None, cv=2,
    )  # fmt: skip
    best = model.details["study"]["best"]
    assert best["outputs"]["load"] <= 0.5 and best["outputs"]["gain"] == pytest.approx(1, abs=1e-3)
    assert list(best["inputs"].values()) == model.runs.x[best["row"]].tolist()


def test_limits_that_no_run_meets_are_reported():
    with pytest.warns(locum.LocumWarning, match="No run met y1 <= -1"):
        model = locum.adapt(lambda x: [x[0], x[0] ** 2], [(0, 1)], minimize=0, limits={1: (None, -1)}, budget=6, cv=2)
    assert model.details["study"]["best"] is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tolerance": -1}, "tolerance must be"),
        ({"budget": 2.5}, "budget must be"),
        ({"budget": 1}, "Raise the budget"),
        ({"workers": 0}, "workers must be"),
        ({"efort": 2}, "Did you mean 'effort'"),
        ({"effort": 9}, "effort must be"),
        ({"technique": "gpp"}, "Did you mean 'gp'"),
        ({"technique": "tensor"}, "grid"),
        ({"technique": "boosted_trees", "exact": True}, "cannot honour"),
        ({"tolerance": 0.1, "cv": None}, "Only a validated error"),
        ({"maximize": "a", "minimize": "b"}, "either"),
        ({"maximize": "lfit", "outputs": ["lift"]}, "Did you mean 'lift'"),
        ({"bounds": {"lfit": (0, None)}, "outputs": ["lift"]}, "Did you mean 'lift'"),
        ({"limits": {"y": (2, 1)}}, "No point can meet"),
        ({"executor": 4}, "executor must be"),
    ],
)
def test_mistakes_cost_no_run(options, message):
    calls = []
    with pytest.raises(locum.LocumError, match=message):
        locum.adapt(calls.append, SQUARE, **options)
    assert not calls


def test_a_search_does_not_stall_where_an_overconfident_model_sends_it():
    def branin(u):
        a, b = 15 * u[0] - 5, 15 * u[1]
        return (b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6) ** 2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10

    x = stats.qmc.LatinHypercube(2, rng=15).random(6)  # these runs look like a plane that falls to a corner
    model = locum.adapt(branin, [(0, 1)] * 2, start=(x, branin(x.T)), budget=24, minimize=0, technique="gp", seed=15)
    assert model.runs.y.min() < 0.397888 + 0.01


@pytest.mark.parametrize(("marker", "options"), [(-999, {}), (-2, {"failed_value": -2})])
def test_a_failure_marker_is_never_the_best_run(marker, options):
    with pytest.warns(locum.LocumWarning, match="failed run"):
        model = locum.adapt(
            lambda x: x[0] if x[0] > 0.3 else marker, [(0, 1)], minimize=0, budget=12, initial=9, **options
        )
    study = model.details["study"]
    assert 0.3 < study["best"]["outputs"]["y"] < 0.45
    assert [each["row"] for each in study["failed"]] == np.flatnonzero(model.runs.x <= 0.3).tolist()


@pytest.mark.filterwarnings("ignore:.*matched by their index")
def test_earlier_runs_are_matched_by_name_and_index():
    def solver(x):
        return {"sum": x["a"] + x["b"], "gap": x["b"] - x["a"]}

    inputs = {"a": (0, 1), "b": (0, 1)}
    x = locum.design(inputs, 12)
    y = pd.DataFrame(solver(x))
    table = pd.concat([y[["gap", "sum"]], x[["b", "a"]]], axis=1)
    for start in [
        (x[["b", "a"]], y[["gap", "sum"]].sort_values("gap")),
        table.to_dict("records"),
        table.to_records(False),
    ]:
        runs = locum.adapt(solver, inputs, start=start, budget=1, **QUICK).runs
        np.testing.assert_allclose(runs.y, runs.x @ [[1, -1], [1, 1]])
    with pytest.raises(locum.LocumError, match="index"):
        locum.adapt(solver, inputs, start=(x.drop(2), y.drop(7)))
