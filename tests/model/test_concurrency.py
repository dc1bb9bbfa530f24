"""Executors, threads and forks change nothing; long queries take little memory."""

import multiprocessing
import os
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from samples import smooth
from threadpoolctl import threadpool_info
from toy_techniques import uniform

import locum
from locum.numerics.threads import serial_blas

X, QUERIES = uniform(30, 2), uniform(20_000, 2, 1)
Y = np.column_stack([smooth(X), np.exp(X[:, 0] * X[:, 1])])


def fitted(**options):
    return locum.fit(X, Y, "gp", effort=1, cv=3, **options)


def answers(model):
    return np.concatenate([model.predict(QUERIES), model.std(QUERIES), model.gradient(QUERIES)[:, 0]])


@pytest.fixture(scope="module")
def alone():
    return fitted()


class Counting(ThreadPoolExecutor):
    submitted = 0

    def submit(self, *arguments):
        self.submitted += 1
        return super().submit(*arguments)


def test_an_executor_gets_every_fit_and_fold_and_progress_counts_them(alone):
    steps = []
    with Counting(3) as executor:
        model = fitted(executor=executor, progress=lambda *step: steps.append(step))
    assert executor.submitted == 8
    assert steps == [(done, 8) for done in range(9)]
    np.testing.assert_array_equal(answers(model), answers(alone))
    np.testing.assert_array_equal(model.held_out, alone.held_out)


def test_all_that_surrounds_a_technique_travels_to_another_process(alone):
    import loky

    def make(executor):
        y = np.where(X[:, :1] > 0.8, np.nan, 2 * Y + X)
        options = {"base": alone, "bounds": (0, None), "failed": "predict", "output_mode": "joint", "cv": 2}
        with pytest.warns(locum.LocumWarning):
            model = locum.fit(X, y, "response_surface", executor=executor, **options)
        return model.smooth(0.3, executor=executor)

    with loky.ProcessPoolExecutor(1) as executor:
        np.testing.assert_allclose(answers(make(executor)), answers(make(None)), atol=1e-6)


def test_threads_share_a_fresh_model_and_fit_at_once(alone, monkeypatch):
    expected, fresh = answers(alone), fitted()
    with ThreadPoolExecutor(4) as pool:
        models = list(pool.map(lambda _: fitted(), range(2)))
        monkeypatch.setenv("LOCUM_WORKERS", "2")
        for result in pool.map(answers, [fresh] * 4 + models):
            np.testing.assert_allclose(result, expected, atol=1e-9)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
def test_a_fork_predicts_and_fits_as_its_parent_does(alone, monkeypatch):
    monkeypatch.setenv("LOCUM_WORKERS", "2")
    expected = answers(alone)

    def child():
        for model in (alone, fitted()):
            np.testing.assert_allclose(answers(model), expected, atol=1e-9)

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # Python warns of any fork beside threads
        process.start()
    process.join(300)
    assert process.exitcode == 0


@pytest.mark.parametrize("method", ["predict", "std", "interval", "gradient", "inside"])
def test_only_the_result_grows_with_the_number_of_queries(method):
    ask = getattr(locum.fit(X, Y[:, 0], locum.PCE(degree=2), cv=None), method)
    ask(QUERIES)
    spare = []
    for rows in (800_000, 1_600_000):
        x = np.asfortranarray(uniform(rows, 2))
        tracemalloc.start()
        result = ask(x)
        held, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        spare.append(peak - held)
    assert spare[1] < spare[0] + 2**20
    np.testing.assert_allclose(np.asarray(result, float).ravel()[-1], np.asarray(ask(x[-1:]), float).ravel()[-1])


def test_any_thread_can_hold_blas_to_one_thread_and_gives_it_back():
    def counts():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    def held():
        with serial_blas():
            return counts()

    held()
    before = counts()
    with ThreadPoolExecutor(1) as pool:
        assert [pool.submit(held).result(), held(), pool.submit(held).result()] == [{1}] * 3
    assert counts() == before
