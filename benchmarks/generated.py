"""Problems drawn at random from families like those that engineers meet. Problem k is the same on every machine.

Constants are chosen on some numbers and checked on others, so that no rule is tuned to the cases that judge it.
"""

import numpy as np
from cases import Case
from scipy import stats
from scipy.stats import qmc

TEST_POINTS = 2000


def _weights(random, inputs):
    """Signed weights of unit length, of which a few usually dominate."""
    weights = random.normal(size=inputs) * random.uniform(0.4, 1) ** random.permutation(inputs)
    return weights / np.linalg.norm(weights)


def waves(random, inputs):
    terms = [(_weights(random, inputs) * random.uniform(1.5, 7), random.uniform(0, 6), 0.5**k) for k in range(3)]
    return lambda u: sum(size * np.sin(u @ direction + phase) for direction, phase, size in terms)


def formula(random, inputs):
    """Products of powers in a sum and a ratio, as in a handbook."""
    low, powers = random.uniform(0.1, 2, inputs), random.choice([-2, -1, -0.5, 0, 0, 0, 0.5, 1, 1, 2, 3], (3, inputs))
    powers[0, 0], shares, outer = 1, random.uniform(0.1, 1, 2), random.choice([0.5, 1, 1, 2])

    def function(u):
        first, second, third = np.exp(np.log((abs(u) + low) / (0.5 + low)) @ powers.T).T
        return (first + shares[0] * second) / (1 + shares[1] * third) ** outer

    return function


def sums(random, inputs):
    """A function of each input, and a few products of two."""
    shapes = [np.square, np.exp, lambda t: np.sin(4 * t), lambda t: np.log(abs(t) + 0.2), lambda t: t, np.tanh]
    chosen, sizes = random.integers(len(shapes), size=inputs), _weights(random, inputs)
    pairs, strengths = random.integers(inputs, size=(2, 2)), random.normal(0, 0.5, 2)
    return lambda u: (
        sum(size * shapes[k](column) for size, k, column in zip(sizes, chosen, u.T, strict=True))
        + strengths[0] * np.sin(3 * u[:, pairs[0]].prod(axis=1))
        + strengths[1] * u[:, pairs[1]].prod(axis=1)
    )


def hills(random, inputs):
    count = random.integers(1, 5)
    centres, heights = random.random((count, inputs)), random.uniform(-0.5, 1, count) + np.eye(count)[0]
    rates = random.uniform(2, 6, (count, 1)) * abs(np.array([_weights(random, inputs) for _ in range(count)]))
    shape = [lambda q: np.exp(-q), lambda q: 1 / (1 + q)][random.integers(2)]
    return lambda u: shape((((u[:, None] - centres) * rates) ** 2).sum(axis=2)) @ heights


def corner(random, inputs):
    """A steep rise towards one corner of the box."""
    weights, power = abs(_weights(random, inputs)) * random.uniform(0.5, 2), random.uniform(2, 5)
    bend = random.uniform(0, 0.3)
    return lambda u: (1 + abs(u) @ weights + bend * np.sin(3 * u[:, 0]) ** 2) ** -power


def kink(random, inputs):
    first, second, direction = waves(random, inputs), sums(random, inputs), _weights(random, inputs)
    offset = random.uniform(-0.2, 0.2)
    if random.random() < 0.5:
        return lambda u: 0.3 * first(u) + 3 * abs((u - 0.5) @ direction + offset)
    level = np.median(first(probes := random.random((99, inputs))) - second(probes))
    return lambda u: np.maximum(first(u) - level, second(u))


def step(random, inputs):
    smooth, direction, height = sums(random, inputs), _weights(random, inputs), random.uniform(0.3, 2)
    offset, bend = random.uniform(-0.2, 0.2), random.normal(0, 0.7)
    return lambda u: smooth(u) + height * ((u - 0.5) @ direction + bend * (u[:, 0] - 0.5) ** 2 > offset)


def front(random, inputs):
    smooth, direction, rate = sums(random, inputs), _weights(random, inputs), random.uniform(8, 25)
    return lambda u: 0.5 * smooth(u) + np.tanh(rate * ((u - 0.5) @ direction + 0.3 * (u[:, -1] - 0.5) ** 2))


SMOOTH, ROUGH = (waves, formula, formula, sums, hills, corner), (kink, step, front)
GROUPS = ("smooth", "smooth", "smooth", "tails", "rough", "rough", "noisy", "noisy", "few", "layout")


def _laid_out(random, inputs):
    """A grid, or sweeps of one input for some designs."""
    if inputs <= 3:
        axes = [np.linspace(0, 1, count) for count in random.integers(4, (12, 7)[inputs - 2], inputs)]
        return np.stack(np.meshgrid(*axes), -1).reshape(-1, inputs)
    designs, steps = random.integers(8, 22), random.integers(4, 8)
    chosen = qmc.LatinHypercube(inputs - 1, rng=random).random(designs).repeat(steps, axis=0)
    return np.column_stack([chosen, np.tile(np.linspace(0, 1, steps), designs)])


def problem(number, wider=0.0, rows=None):
    """One case. Its test points come from a box that is `wider` than the runs' by that share.

    `rows` replaces its usual number of runs.
    """
    random, group = np.random.default_rng([7, number]), GROUPS[number % len(GROUPS)]
    families = ROUGH if group == "rough" else SMOOTH + ROUGH * (group in ("noisy", "few", "layout"))
    family = families[random.integers(len(families))]
    inputs = int(
        random.choice({"rough": [1, 2, 2, 3, 4], "layout": [2, 2, 3, 4, 5]}.get(group, [1, 2, 2, 3, 4, 5, 6, 8, 10]))
    )
    function = family(random, inputs)
    usual = int(random.integers(6, 15) if group == "few" else np.clip(inputs * 7 * 5 ** random.random(), 14, 150))
    rows, kind, noise = rows or usual, random.integers(5), 10 ** random.uniform(-1.8, -0.4)
    shift = random.choice([0, 0.3, 2], inputs) * (group != "tails")  # so that logs of the inputs may help or mislead
    law = [stats.norm(0.5, 0.17), stats.lognorm(0.5, scale=0.35), stats.gumbel_r(0.35, 0.13)][random.integers(3)]
    u = qmc.LatinHypercube(inputs, rng=random).random(rows) if random.random() < 0.7 else random.random((rows, inputs))
    x = _laid_out(random, inputs) if group == "layout" else u
    x_test = (random.random((TEST_POINTS, inputs)) - 0.5) * (1 + wider) + 0.5
    if group == "tails":
        x, x_test = law.ppf(u), law.ppf(random.random((TEST_POINTS, inputs)))
    y, y_test = function(x), function(x_test)
    if group == "noisy":
        sizes = np.full(len(y), noise)
        sizes *= [1, 1, 1, 0.2 + 2 * x[:, 0] ** 2, np.where(random.random(len(y)) < 0.05, 20, 0.5)][kind]
        y = y + y_test.std() * sizes * random.normal(size=len(y))
    return Case(
        f"{group}-{family.__name__}{inputs}.{number}-{len(y)}", x + shift, y, x_test + shift, y_test, group == "noisy"
    )
