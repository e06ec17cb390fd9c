"""Linear contrast stretch: maps raster values of any depth to 8 bits, as a GIS viewer does."""

import math

import numpy as np
from numpy.typing import NDArray

type Values = NDArray[np.float64]

MAX_SAMPLE_PIXELS = 2**16
CORE_PERCENTILES = (2, 98)
CLIP_PERCENTILES = (0.05, 99.95)
MAX_TAIL_GAP = 0.1  # of the core range
# The core range of Gaussian noise is about 4.3 times its median difference between adjacent pixels.
MAX_NOISE_RANGE_RATIO = 6
MAX_LINKED_RANGE_RATIO = 10
MAX_FILL_VALUES = 4
CHUNK_PIXELS = 2**20


def stretch_to_uint8(bands: np.ma.MaskedArray) -> NDArray[np.uint8]:
    """Return `bands` (H, W, 1 or 3) in 8 bits. Masked and NaN values become 0."""
    stride = math.ceil(math.sqrt(bands[..., 0].size / MAX_SAMPLE_PIXELS))
    black, white = find_display_range(_to_float(bands[::stride, ::stride]))
    gain = 255 / np.where(white > black, white - black, np.inf)
    chunks = np.array_split(bands, min(len(bands), math.ceil(bands.size / CHUNK_PIXELS)))
    with np.errstate(over="ignore", invalid="ignore"):  # fill values can be near the float64 limit
        scaled = ((_to_float(chunk) - black) * gain for chunk in chunks)
        return np.concatenate(
            [np.nan_to_num(chunk).clip(0, 255).round().astype(np.uint8) for chunk in scaled]
        )


def find_display_range(sample: Values) -> tuple[Values, Values]:
    """Return the values (bands,) that map to black and to white. `sample` is (H, W, bands)."""
    band_count = sample.shape[2]
    lows, highs = np.array([_find_value_range(sample[..., band]) for band in range(band_count)]).T
    spans = highs - lows
    if band_count == 1 or spans.max() > MAX_LINKED_RANGE_RATIO * spans.min() > 0:
        return lows, highs  # bands in different units, such as radar polarisations
    # One range for all bands preserves hue, and zero as black preserves saturation, unless zero is far off.
    low, high = lows.min(), highs.max()
    return np.full(band_count, 0 if 0 <= low <= high / 2 else low), np.full(band_count, high)


def _find_value_range(band: Values) -> tuple[float, float]:
    """Return the range of `band` (H, W) without fill values and outliers."""
    values = _drop_fill_values(band[np.isfinite(band)])
    if not values.size:
        return 0.0, 0.0
    low, high = np.percentile(values, CORE_PERCENTILES, method="nearest")
    # If the core range is only background noise, as in fluorescence images, the rare values are the signal.
    if high - low > MAX_NOISE_RANGE_RATIO * _estimate_noise(band):
        values = _drop_outliers(np.sort(values), low, high)
    low, high = np.percentile(values, CLIP_PERCENTILES)
    return (low, high) if low < high else (values.min(), values.max())


def _drop_outliers(sorted_values: Values, low: float, high: float) -> Values:
    """Keep the core range `low` to `high`, and its tails up to the first gap or one core range away."""
    values = sorted_values[(2 * low - high <= sorted_values) & (sorted_values <= 2 * high - low)]
    clusters = np.split(values, np.flatnonzero(np.diff(values) > MAX_TAIL_GAP * (high - low)) + 1)
    retained = [cluster for cluster in clusters if cluster[-1] >= low and cluster[0] <= high]
    return np.concatenate(retained)


def _drop_fill_values(values: Values) -> Values:
    """Remove undeclared no-data values such as -9999: extremes farther from the rest than its whole range."""
    levels = np.unique(values)
    for dropped_count in range(min(MAX_FILL_VALUES, len(levels) - 3), 0, -1):
        for low_count in range(dropped_count + 1):
            retained = levels[low_count : len(levels) - dropped_count + low_count]
            gaps = np.concatenate(
                [retained[0] - levels[levels < retained[0]], levels[levels > retained[-1]] - retained[-1]]
            )
            if gaps.min() > retained[-1] - retained[0]:
                return values[(retained[0] <= values) & (values <= retained[-1])]
    return values


def _estimate_noise(band: Values) -> float:
    with np.errstate(over="ignore", invalid="ignore"):
        differences = np.abs(np.diff(band.ravel()))
    differences = differences[np.isfinite(differences)]
    return float(np.median(differences)) if differences.size else 0.0


def _to_float(bands: np.ma.MaskedArray) -> Values:
    return np.ma.filled(bands.astype(np.float64), np.nan)
