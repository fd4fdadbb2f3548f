"""Ten small colour figures, in the manner of the paper's, which are not published as data."""

import numpy as np
import xarray as xr

from recognition.rnn.images import IMAGE_DIMS
from tropical.runtime import checks

_PALETTE = {
    "r": (1, 0, 0), "g": (0, 1, 0), "b": (0, 0, 1), "y": (1, 1, 0), "c": (0, 1, 1), "m": (1, 0, 1),
    "o": (1, 0.5, 0), "p": (0.5, 0, 0.5), "t": (0, 0.5, 0.5), "n": (0, 0, 0.5), "s": (0.5, 0.5, 1), "w": (1, 1, 1),
}  # fmt: skip
_NAMES = ("frame", "plus", "cross", "triangle", "diamond", "stripes", "checks", "tee", "arrow", "ell")
_DRAWINGS = """
    bbbbbb  wwrrww  gppppg  onnnnn  ttyytt  cccccc  mmggmm  bbbbbb  rrwwrr  snyyyy
    brrrrb  wwrrww  pgppgp  oonnnn  tyyyyt  rrrrrr  mmggmm  bbbbbb  rwwwwr  snyyyy
    brggrb  rrrrrr  ppggpp  ooonnn  yymmyy  cccccc  ggmmgg  oobboo  wwwwww  snyyyy
    brggrb  rrrrrr  ppggpp  oooonn  yymmyy  rrrrrr  ggmmgg  oobboo  ggwwgg  snyyyy
    brrrrb  wwrrww  pgppgp  ooooon  tyyyyt  cccccc  mmggmm  oobboo  ggwwgg  snnnnn
    bbbbbb  wwrrww  gppppg  oooooo  ttyytt  rrrrrr  mmggmm  oobboo  ggwwgg  ssssss
"""


def figures(count: int = len(_NAMES)) -> xr.DataArray:
    """Up to ten named figures of 6×6 RGB pixels, over (pattern, y, x, channel), in the levels 0, 0.5 and 1.

    Examples
    --------
    >>> from recognition import rnn
    >>> rnn.figures(3).pattern.values.tolist()
    ['frame', 'plus', 'cross']
    """
    count = checks.integer("count", count, least=1, most=len(_NAMES))
    drawings = zip(*(line.split() for line in _DRAWINGS.strip().splitlines()), strict=True)
    pixels = np.array([[[_PALETTE[letter] for letter in row] for row in drawing] for drawing in drawings])
    return xr.DataArray(pixels[:count], {"pattern": list(_NAMES[:count])}, ("pattern", *IMAGE_DIMS))
