"""Families of random functions. Each takes rows of standardised covariates."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.stats import ortho_group

Function = Callable[[np.ndarray], np.ndarray]


def log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _relevance(p: int, rng: np.random.Generator) -> np.ndarray:
    """Shares of the covariates in a function: on average, a few of them hold most."""
    return rng.dirichlet(np.full(p, log_uniform(1, 10, rng) / p))


def linear(x: np.ndarray, rng: np.random.Generator) -> Function:
    slopes = np.sqrt(_relevance(x.shape[1], rng)) * rng.choice([-1, 1], x.shape[1])
    return lambda rows: rows @ slopes


def additive(x: np.ndarray, rng: np.random.Generator) -> Function:
    """A slope and a slow wave in each covariate."""
    p = x.shape[1]
    sizes, slopes = np.sqrt(_relevance(p, rng)), rng.normal(0, 0.5, p)
    frequencies, phases = rng.uniform(0.5, 2, p), rng.uniform(0, 2 * np.pi, p)
    return lambda rows: (slopes * rows + np.sin(frequencies * rows + phases)) @ sizes


def network(x: np.ndarray, rng: np.random.Generator, *, sparse: bool) -> Function:
    """One hidden layer: a few units of up to three covariates, or many units of all."""
    p, units = x.shape[1], rng.integers(2, 7) if sparse else rng.integers(8, 33)
    weights = rng.normal(size=(p, units))
    if sparse:
        relevance = _relevance(p, rng)
        inputs = [rng.multinomial(rng.integers(1, 4), relevance) > 0 for _ in range(units)]
        weights *= np.column_stack(inputs)
    weights *= rng.uniform(0.7, 2) / np.linalg.norm(weights, axis=0)
    offsets, sizes = rng.normal(0, 0.7, units), rng.normal(size=units)
    activation = np.tanh if rng.random() < 0.5 else partial(np.maximum, 0)
    return lambda rows: activation(rows @ weights + offsets) @ sizes


def gaussian_process(x: np.ndarray, rng: np.random.Generator, features: int = 200) -> Function:
    """A Matern 5/2 process with a length scale a covariate, by random Fourier features."""
    p = x.shape[1]
    inverse_lengths = np.sqrt(_relevance(p, rng)) / log_uniform(1, 3, rng)
    spectrum = rng.normal(size=(p, features)) / np.sqrt(rng.chisquare(5, features) / 5)
    frequencies = inverse_lengths[:, None] * spectrum
    phases, sizes = rng.uniform(0, 2 * np.pi, features), rng.normal(size=features)
    return lambda rows: np.cos(rows @ frequencies + phases) @ sizes


def trees(x: np.ndarray, rng: np.random.Generator) -> Function:
    """A sum of 1 to 20 trees of depth 1 to 3, each of which cuts between two rows of `x`."""
    relevance = _relevance(x.shape[1], rng)

    def grow(reaching: np.ndarray, depth: int) -> Function:
        column = rng.choice(x.shape[1], p=relevance)
        values = reaching[:, column]
        if depth == 0 or np.ptp(values) == 0:
            leaf = rng.normal()
            return lambda rows: np.full(len(rows), leaf)
        first = rng.choice(values)
        cut = (first + rng.choice(values[values != first])) / 2
        low, high = (grow(reaching[side], depth - 1) for side in (values < cut, values >= cut))
        return lambda rows: np.where(rows[:, column] < cut, low(rows), high(rows))

    forest = [grow(x, int(rng.integers(1, 4))) for _ in range(round(log_uniform(1, 20, rng)))]
    return lambda rows: np.sum([tree(rows) for tree in forest], axis=0)


FAMILIES: dict[str, Callable[[np.ndarray, np.random.Generator], Function]] = {
    "linear": linear,
    "additive": additive,
    "sparse network": partial(network, sparse=True),
    "dense network": partial(network, sparse=False),
    "Gaussian process": gaussian_process,
    "trees": trees,
}


def draw_function(family: str, rotated: bool, x: np.ndarray, rng: np.random.Generator) -> Function:
    """A function with mean 0 and SD 1 on the rows `x`. Rotated, it follows no column's axis."""
    axes = ortho_group.rvs(x.shape[1], random_state=rng) if rotated else np.eye(x.shape[1])
    function = FAMILIES[family](x @ axes, rng)
    values = function(x @ axes)
    # A function that is flat on most rows would, once scaled, be a spike on the others.
    if np.abs(values - values.mean()).max() >= 6 * values.std():
        return draw_function(family, rotated, x, rng)
    mean, sd = values.mean(), values.std()
    return lambda rows: (function(rows @ axes) - mean) / sd
