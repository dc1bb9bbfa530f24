"""Side-by-side timing that the benchmarks share. Machines are noisy, so results are ratios."""

import time
import warnings

import numpy as np


def seconds(job, repeats=5, budget=3.0):
    """The best time of `job()`. It runs twice at least, so that warm-up does not count, unless one run
    takes over `budget` seconds."""
    times = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        while len(times) < repeats and sum(times) < budget:
            start = time.perf_counter()
            job()
            times.append(time.perf_counter() - start)
    return min(times)


def rrms(predicted, true):
    return float(np.sqrt(np.mean((np.ravel(predicted) - np.ravel(true)) ** 2)) / np.std(true))


def show(task, ours, peer, theirs, note=""):
    """Print one row of a Markdown table: task, locum's time, the peer and its time, and the ratio."""
    print(f"| {task} | {ours:.3g} s | {peer} | {theirs:.3g} s | {theirs / ours:.1f}x | {note} |", flush=True)
