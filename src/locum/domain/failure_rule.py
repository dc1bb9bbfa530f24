"""Where runs fail, as a rule short enough to read: a few thresholds, or one linear inequality."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from locum.inputs import Input
from locum.numerics.arrays import Mask, Vector
from locum.training import Runs
from locum.training.classifier import logistic

_TERMS = 4
_TERM_COST = 0.01  # the share of runs that a further term must put right


@dataclass(frozen=True, eq=False)
class _Rule:
    text: str
    holds: Mask
    terms: int


def failure_rule(runs: Runs, failed: Mask) -> tuple[str, float]:
    """The best short rule, and the share of these runs that it gets right."""
    rules = [
        _Rule("no short rule tells failed runs from the rest", np.full(len(runs), failed.mean() > 0.5), 0),
        *_thresholds(runs, failed, either=False),
        *_thresholds(runs, failed, either=True),
        *_inequalities(runs, failed),
    ]
    cost = _TERM_COST * min(1.0, 4 * failed.mean())
    best = max(rules, key=lambda rule: (rule.holds == failed).mean() - cost * rule.terms)
    return best.text, float((best.holds == failed).mean())


def _conditions(each: Input, column: Vector) -> Iterator[tuple[str, Mask]]:
    for code, label in enumerate(each.categories):
        yield f"{each.name} is {label}", column == code
        yield f"{each.name} is not {label}", column != code
    levels = np.unique(column[np.isfinite(column)])
    for k in [] if each.categories else np.unique(np.linspace(0, len(levels) - 2, 200).astype(int)):
        if len(levels) > 1:
            text = _between(levels[k], levels[k + 1])
            yield f"{each.name} > {text}", column > float(text)
            yield f"{each.name} < {text}", column < float(text)


def _between(low: float, high: float) -> str:
    """The shortest number strictly between two others."""
    texts = (f"{float(f'{low / 2 + high / 2:.{digits}g}'):.15g}" for digits in range(1, 16))
    return next((text for text in texts if low < float(text) < high), repr(float(low)))


def _thresholds(runs: Runs, failed: Mask, either: bool) -> Iterator[_Rule]:
    """Conditions joined by "or" or by "and", added one at a time."""
    found = [pair for j, each in enumerate(runs.inputs) for pair in _conditions(each, runs.x[:, j])]
    if not found:
        return
    masks = np.array([mask for _, mask in found])
    holds = np.full(len(runs), not either)
    texts: list[str] = []
    for terms in range(1, _TERMS + 1):
        trials = masks | holds if either else masks & holds
        # Keeping every failure in an "and", and every success out of an "or", leaves room for later terms.
        cautious = np.where(failed != either, 3.0, 1.0)
        for weights in (np.ones(len(runs)), cautious):
            best = int(((trials == failed) @ weights).argmax())
            yield _Rule((" or " if either else " and ").join([*texts, found[best][0]]), trials[best], terms)
        holds, texts = trials[best], [*texts, found[best][0]]


def _inequalities(runs: Runs, failed: Mask) -> Iterator[_Rule]:
    """Logistic fits on the two, three and four inputs that weigh most."""
    spread = runs.x.std(axis=0)
    numeric = np.flatnonzero((spread > 0) & [not each.categories for each in runs.inputs])
    z = (runs.x[:, numeric] - runs.x[:, numeric].mean(axis=0)) / spread[numeric]

    def slopes(columns: np.ndarray) -> Vector:
        return logistic(np.column_stack([z[:, columns], np.ones(len(z))]), failed, 100.0)[0][:-1]

    order = np.argsort(-abs(slopes(np.arange(len(numeric)))))
    for terms in range(2, min(_TERMS, len(numeric)) + 1):
        used = numeric[order[:terms]]
        factors = slopes(order[:terms]) / spread[used]
        factors = np.array([float(f"{factor:.3g}") for factor in factors / (abs(factors[0]) or 1.0)])
        text = " + ".join(f"{f:g}·{runs.inputs[j].name}" for f, j in zip(factors, used, strict=True))
        text = f" {text}".replace(" 1·", " ").replace(" -1·", " -").replace("+ -", "- ").strip()
        options = list(_conditions(Input(text, 0, 0), runs.x[:, used] @ factors))
        if options:
            yield _Rule(*max(options, key=lambda option: (option[1] == failed).sum()), terms)
