"""Compiled loops that strike copies of an image with faults. Their cost follows the strikes, not the pixels.

Row s of `out` holds a copy of the flattened `image`, and is sample `first + s` of the call.
"""

import numpy as np

from noise.faults import Faults
from tropical.runtime.checks import Array
from tropical.runtime.compiling import compiled, inlined
from tropical.runtime.streams import below, exponential, stream, uniform


@compiled
def strike_by_draws(image: Array, top: int, faults: Faults, draws: int, key: np.uint64, first: int, out: Array) -> None:
    """`draws` times, draw a fault and one of its pixels. Here `faults.chance` is cumulative."""
    for s in range(len(out)):
        state = stream(key, first + s)
        for _ in range(draws):
            state, u = uniform(state)
            fault, last = 0, len(faults.chance) - 1
            while fault < last:
                middle = (fault + last) // 2
                fault, last = (middle + 1, last) if faults.chance[middle] <= u else (fault, middle)
            state, place = below(state, faults.stop[fault] - faults.start[fault])
            _strike(image, top, faults.pixels[faults.start[fault] + place], faults.drop[fault], out, s)


@compiled
def strike_independently(image: Array, top: int, faults: Faults, key: np.uint64, first: int, out: Array) -> None:
    """Strike each pixel of each fault with its `chance`. A later fault overwrites an earlier one.

    The gap to the next strike is geometric, that is, the floor of an exponential.
    """
    mean_gaps = -1.0 / np.log1p(-faults.chance)
    for s in range(len(out)):
        state = stream(key, first + s)
        for fault in range(len(mean_gaps)):
            place, stop = faults.start[fault], faults.stop[fault]
            while True:
                state, wait = exponential(state)
                gap = wait * mean_gaps[fault]
                if not gap < stop - place:
                    break
                place += int(gap)
                _strike(image, top, faults.pixels[place], faults.drop[fault], out, s)
                place += 1


@inlined
def _strike(image: Array, top: int, pixel: int, drop: int, out: Array, s: int) -> None:
    out[s, pixel] = min(max(np.float64(image[pixel]) - drop, 0.0), top)
