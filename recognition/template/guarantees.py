"""How much noise a template memory provably withstands.

Let x be stored pattern μ, and ν a rival. μ leads by g = score_ν(x) − score_μ(x), and flipping pixel j
lowers that lead by a_j = (w_j^μ − w_j^ν)·(2x_j − 1), a whole number from −1 to 4.
"""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from noise.faults import faults_of, setting_attrs
from recognition.template.memory import DEEPEST, Templates, read_templates
from tropical.runtime import threads
from tropical.runtime.checks import Array
from tropical.runtime.compiling import compiled

_LOSSES = np.arange(1 - DEEPEST, 2 * DEEPEST + 1)  # every value that a_j can take
_NEGLIGIBLE = 1e-30


def certify(memory: xr.Dataset, *, workers: int | None = None) -> xr.Dataset:
    """For each stored pattern, find the most flips, placed anywhere, under which it still wins strictly.

    The memory must hold one pattern for each label.

    Returns
    -------
    Dataset over `pattern`
        `radius` is −1 where even the clean pattern ties with another, and the number of pixels where
        there is no other. `rival` is the label that takes the fewest flips to catch up.

    Examples
    --------
    >>> result = template.certify(template.learn(recognition.render("EFO")))
    >>> result.rival.values.tolist()[:2], bool((result.radius > 20).all())
    (['F', 'E'], True)
    """
    templates = read_templates(memory)
    weights = _single_weights(templates)

    def fewest_flips(mu: int) -> Array:
        """For each rival, the flips that bring μ's lead down to 0, the most harmful first."""
        flips = np.full(len(weights), weights.shape[1] + 1)
        for nu, lead, losses in _contests(weights, mu):
            flips[nu] = 0
            for loss in _LOSSES[_LOSSES > 0][::-1]:
                taken = min(np.count_nonzero(losses == loss), max(-(-lead // loss), 0))
                flips[nu], lead = flips[nu] + taken, lead - taken * loss
        return flips

    parts = threads.run_ranges(
        lambda a, b: [fewest_flips(mu) for mu in range(a, b)], len(weights), weights.size, workers
    )
    flips = np.array([row for part in parts for row in part])
    variables = {"radius": flips.min(axis=1) - 1, "rival": templates.labels[flips.argmin(axis=1)]}
    return xr.Dataset(
        {name: ("pattern", each) for name, each in variables.items()}, {"label": ("pattern", templates.labels)}
    )


def error_rate(memory: xr.Dataset, profile: xr.Dataset, *, peak_rate: float | None = None) -> xr.DataArray:
    """Bound the probability that each stored pattern is misread after `noise.simulate` with this setting.

    It is the sum, over the rivals, of the exact probability that the rival ties or wins, so it is tight
    when errors are rare. The memory must hold one pattern for each label.

    Examples
    --------
    >>> memory = template.learn(recognition.render("EFO"))
    >>> bool((template.error_rate(memory, noise.published_profile(), peak_rate=0.3) < 1e-9).all())
    True
    """
    templates = read_templates(memory)
    weights = _single_weights(templates)
    rates = np.zeros(len(weights))
    for mu, pattern in enumerate(templates.weight_sum.values > 0):
        faults = faults_of(pattern, profile, None, peak_rate)
        ring = np.full(pattern.size, len(faults.chance))  # the last stands for pixels that never flip
        for fault, (start, stop) in enumerate(zip(faults.start, faults.stop, strict=True)):
            ring[faults.pixels[start:stop]] = fault
        for _, lead, losses in _contests(weights, mu):
            cells = ring * len(_LOSSES) + (losses - _LOSSES[0])
            counts = np.bincount(cells, minlength=(len(faults.chance) + 1) * len(_LOSSES)).reshape(-1, len(_LOSSES))
            rates[mu] += _chance_of_losing(lead, counts[:-1], faults.chance)
    attrs = setting_attrs(None, peak_rate)
    return xr.DataArray(rates.clip(max=1), {"label": ("pattern", templates.labels)}, "pattern", "error_rate", attrs)


def _single_weights(templates: Templates) -> Array:
    weights = templates.weight_sum.values.reshape(len(templates.labels), -1)
    if (averaged := (templates.examples > 1) | ~np.isin(abs(weights), range(1, DEEPEST + 1)).all(axis=1)).any():
        raise ValueError(
            f"memory's template for {templates.labels[averaged][0].item()!r} is averaged or edited; guarantees "
            "need exactly one pattern for each label"
        )
    return weights.astype(np.int8)


def _contests(weights: Array, mu: int) -> Iterator[tuple[int, int, Array]]:
    """Each rival ν, with μ's lead g over it and the losses a_j."""
    side = np.sign(weights[mu])
    for nu in range(len(weights)):
        if nu != mu:
            agreement = weights[nu] * side
            yield nu, -int(np.minimum(agreement, 0).sum()), abs(weights[mu]) - agreement


@compiled
def _chance_of_losing(lead: int, counts: Array, chance: Array) -> float:
    """P(total loss ≥ lead), when `counts[r, k]` pixels each lose `_LOSSES[k]` with probability `chance[r]`.

    `mass[i]` is the probability of the total `least + i`. Binomial terms too small to matter are left
    out, and totals that can no longer fall below the lead leave early.
    """
    mass, least, lost = np.ones(1), 0, 0.0
    for k in range(len(_LOSSES)):  # gains come first
        loss = _LOSSES[k]
        for r in range(len(chance) if loss else 0):
            fewest, flips = _binomial(counts[r, k], chance[r])
            least += loss * (fewest if loss > 0 else fewest + len(flips) - 1)
            wider = np.zeros(len(mass) + abs(loss) * (len(flips) - 1))
            for f in range(len(flips)):
                shifted = wider[abs(loss) * (f if loss > 0 else len(flips) - 1 - f) :]
                for i in range(len(mass)):
                    shifted[i] += flips[f] * mass[i]
            stop = min(len(wider), max(lead - least, 0)) if loss > 0 else len(wider)
            lost += wider[stop:].sum()
            start = 0
            while start < stop and wider[start] < _NEGLIGIBLE:
                start += 1
            while stop > start and wider[stop - 1] < _NEGLIGIBLE:
                stop -= 1
            mass, least = wider[start:stop], least + start
    return lost + mass[max(lead - least, 0) :].sum()


@compiled
def _binomial(count: int, p: float) -> tuple[int, Array]:
    """The least number of successes worth counting, and the probabilities from there on."""
    if count == 0 or p == 1:
        return count, np.ones(1)
    mode, odds = min(int((count + 1) * p), count), p / (1 - p)
    terms = np.empty(count + 1)
    terms[mode], low, high = 1.0, mode, mode
    while low > 0 and terms[low] > _NEGLIGIBLE:
        terms[low - 1] = terms[low] * low / ((count - low + 1) * odds)
        low -= 1
    while high < count and terms[high] > _NEGLIGIBLE:
        terms[high + 1] = terms[high] * (count - high) * odds / (high + 1)
        high += 1
    return low, terms[low : high + 1] / terms[low : high + 1].sum()
