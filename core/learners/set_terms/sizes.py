"""How many items are picked, and each item's probability once that number is known.

If items were picked independently with log-odds ℓ, the probability of k picks would be proportional
to e_k, the k-th elementary symmetric polynomial of exp(ℓ). A size rule reshapes that:

    log P(k) = (log e_k + k (offset − anchor(ℓ))) / temperature − precision (k − target)² + constant
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtr, expit, log_softmax, softmax

from subsetlab.core import lazy
from subsetlab.core.types import FloatArray, IndexArray

OUTLIER_RATE = 0.02  # the share of sets whose size follows no rule
FIRM = 1e4  # the precision of a target that is always met


@dataclass(frozen=True)
class SizeRule:
    """``kind`` is "standard", "above mean", "near best", "count", "share" or "at most"."""

    kind: str
    offset: float = 0.0
    temperature: float = 1.0
    target: float = 0.0
    precision: float = 0.0

    def log_probabilities(
        self, log_odds: FloatArray, polynomials: FloatArray, taken: int = 0
    ) -> FloatArray:
        """log P of picking 0, 1, 2... more than ``taken``. Leading axes are sets of one size."""
        more = np.arange(polynomials.shape[-1])
        level = (self.offset - _anchor(self.kind, log_odds))[..., None]
        target = np.floor(self.target * (log_odds.shape[-1] if self.kind == "share" else 1) + 0.5)
        excess = more + taken - target
        if self.kind == "at most":
            excess = np.maximum(excess, 0)
        scores = (polynomials + level * more) / self.temperature - self.precision * excess**2
        scores -= scores.max(axis=-1, keepdims=True)
        return scores - np.log(np.exp(scores).sum(axis=-1, keepdims=True))

    def count(self, log_odds: FloatArray) -> int:
        """The size of the most probable subset."""
        return int(self.log_probabilities(log_odds, largest_terms(log_odds)).argmax())


def _anchor(kind: str, log_odds: FloatArray) -> FloatArray:
    if kind == "above mean":
        return log_odds.mean(axis=-1)
    return log_odds.max(axis=-1) if kind == "near best" else np.zeros(log_odds.shape[:-1])


def log_polynomials(log_odds: FloatArray) -> FloatArray:
    """log e_0 to log e_n."""
    logs = np.full(len(log_odds) + 1, -np.inf)
    logs[0] = 0.0
    for done, value in enumerate(log_odds, 1):
        logs[1 : done + 1] = np.logaddexp(logs[1 : done + 1], logs[:done] + value)
    return logs


def largest_terms(log_odds: FloatArray) -> FloatArray:
    """The log of the largest term in each of e_0 to e_n: the total of the k best log-odds."""
    return np.append(0, np.sort(log_odds)[::-1].cumsum())


def inclusion_probabilities(log_odds: FloatArray, polynomials: FloatArray) -> FloatArray:
    """Row k holds each item's probability of being picked, given that k are.

    The recursion in k loses precision as a probability nears 1, so it runs inwards from both ends.
    """
    count = len(log_odds)
    probabilities = np.zeros((count + 1, count))
    probabilities[count] = 1.0
    steps = log_odds + (polynomials[:-1] - polynomials[1:])[:, None]
    rising, factors = steps < 0, np.exp(-np.abs(steps))
    for k in range(count - 1, 0, -1):
        probabilities[k] = 1 - probabilities[k + 1] * factors[k]
    for k in range(1, count):
        forward = factors[k - 1] * (1 - probabilities[k - 1])
        np.copyto(probabilities[k], forward, where=rising[k - 1])
    return probabilities


def fit_level(log_odds: FloatArray, picked: np.ndarray) -> float:
    """What to add to the log-odds for as many picks to be expected as there were."""
    wanted, reach = np.clip(picked.sum(), 0.1, len(picked) - 0.1), np.abs(log_odds).max() + 30
    brentq = lazy.load("scipy.optimize").brentq
    return float(brentq(lambda level: expit(log_odds + level).sum() - wanted, -reach, reach))


def fit_size_rules(
    log_odds: Sequence[FloatArray],
    counts: IndexArray,
    person: IndexArray,
    totals: Callable[[FloatArray], FloatArray] = log_polynomials,
) -> tuple[SizeRule, ...]:
    """The most probable rule for anyone, then for each person, from held-out log-odds.

    ``totals`` gives log e_k. Pass `largest_terms` for a rule that `SizeRule.count` will apply.
    """
    sizes = np.array([len(one) for one in log_odds])
    polynomials = [totals(one) for one in log_odds]
    rules, log_prior = _candidates(log_odds, polynomials, counts, sizes)
    probabilities = np.empty((len(sizes), len(rules)))
    for size in np.unique(sizes):
        sets = np.flatnonzero(sizes == size).tolist()
        stacked = np.array([log_odds[i] for i in sets]), np.array([polynomials[i] for i in sets])
        for column, rule in enumerate(rules):
            probabilities[sets, column] = rule.log_probabilities(*stacked)[
                np.arange(len(sets)), counts[sets]
            ]
    fits = np.log((1 - OUTLIER_RATE) * np.exp(probabilities) + OUTLIER_RATE / (sizes[:, None] + 1))
    by_person = np.array([fits[person == one].sum(axis=0) for one in range(person.max() + 1)])
    # Each person's prior is what the others turned out to do.
    beliefs = softmax(log_prior + by_person, axis=1)
    priors = np.log(np.exp(log_prior) + np.maximum(beliefs.sum(axis=0) - beliefs, 0))
    best = [(log_prior + fits.sum(axis=0)).argmax(), *(priors + by_person).argmax(axis=1)]
    return tuple(rules[index] for index in best)


def _candidates(
    log_odds: Sequence[FloatArray],
    polynomials: Sequence[FloatArray],
    counts: IndexArray,
    sizes: IndexArray,
) -> tuple[list[SizeRule], FloatArray]:
    """The rules to try, and their log prior."""
    levels = np.linspace(0.1, 0.9, 7)
    # The offset at which each set's own count is the likeliest.
    edges = np.array(
        [
            (logs[max(k - 1, 0)] - logs[min(k + 1, n)]) / (2 if 0 < k < n else 1)
            for logs, k, n in zip(polynomials, counts, sizes, strict=True)
        ]
    )

    def thresholds(kind: str) -> list[SizeRule]:
        anchors = np.array([_anchor(kind, one) for one in log_odds])
        offsets = np.quantile(edges + anchors, levels).tolist()
        return [
            SizeRule(kind, offset, temperature) for offset in offsets for temperature in (1.0, 3.0)
        ]

    def targets(kind: str, values: FloatArray | IndexArray) -> list[SizeRule]:
        tried = np.unique(np.quantile(values, levels, method="nearest")).tolist()
        shapes = ((1.0, FIRM), (1.0, 1.0), (1.0, 0.25))
        return [
            SizeRule(kind, 0.0, temperature, target, precision)
            for target in tried
            for temperature, precision in shapes
        ]

    families = [
        (0.8, [SizeRule("standard")]),
        (0.05, thresholds("standard")),
        (0.002, thresholds("above mean")),
        (0.002, thresholds("near best")),
        (0.05, targets("count", counts)),
        (0.01, targets("share", counts / sizes)),
        (0.002, [SizeRule("at most", target=float(counts.max()), precision=FIRM)]),
    ]
    weights = [mass / len(rules) for mass, rules in families for _ in rules]
    return [rule for _, rules in families for rule in rules], log_softmax(np.log(weights))


def counts_are_steady(counts: IndexArray, sizes: IndexArray) -> bool:
    """Whether the number picked varies far less than it would if items were judged alone."""
    usual = np.minimum(np.median(counts), sizes), np.round(counts.sum() / sizes.sum() * sizes)
    return any(counts_follow(expected, counts, sizes) for expected in usual)


def counts_follow(expected: FloatArray | IndexArray, counts: IndexArray, sizes: IndexArray) -> bool:
    """Whether the number picked stays far nearer to ``expected`` than chance would keep it."""
    share, freedom = counts.sum() / sizes.sum(), len(counts) - 1
    if freedom < 2 or share in (0, 1):
        return False
    by_chance = sizes * share * (1 - share)
    rounding = 1 / 12
    ratio = (((counts - expected) ** 2 + rounding) / by_chance).mean()
    return bool(ratio < 0.35 and chdtr(freedom, ratio * len(counts)) < 0.005)
