"""Mel bands that suit any sample rate and frame."""

from scipy.optimize import brentq

from milsed.features.spectral import fast_length
from milsed.recipes.schema import LogMel

FEWEST_BANDS = 16
KNEES = (1e-3, 40)  # as shares of the highest frequency: bands nearly by ratio, and nearly even


def mel_for(rate: int, frame: int, hop: int, *, highest: float, most_bands: int = 64) -> LogMel:
    """No band is narrower than the transform can resolve, so that none is empty."""
    resolved = rate / frame
    bands = min(most_bands, max(FEWEST_BANDS, FEWEST_BANDS * round(highest / resolved / 32)))
    lowest = min(resolved / 2, highest / 2)
    return LogMel(
        kind="log-mel",
        rate=rate,
        n_fft=fast_length(frame),
        frame=frame,
        hop=hop,
        bands=bands,
        lowest=round(lowest, 1),
        highest=round(highest, 1),
        knee=knee_for(lowest, highest, bands, resolved),
        relative=False,
        mutes=True,
    )


def knee_for(lowest: float, highest: float, bands: int, resolved: float) -> float:
    """The knee that sets the lowest bands `resolved` Hz apart, if the band is wide enough."""

    def excess(knee: float) -> float:
        spacing = (knee + lowest) * (((knee + highest) / (knee + lowest)) ** (1 / (bands + 1)) - 1)
        return float(spacing - resolved)

    least, most = (highest * share for share in KNEES)
    if excess(least) * excess(most) > 0:
        return round(most if excess(most) < 0 else least, 1) or 0.1
    return round(float(brentq(excess, least, most)), 1) or 0.1
