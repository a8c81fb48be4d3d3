"""A colour for each method of an experiment. Comparisons share runs, so it cannot go by the place in one's list."""

import colorsys

from ..reports.canvas import COLOURS
from .tracker import COLOUR, Tracker, safe_key

_GOLDEN_TURN = 0.381966


def colour_tags(tracker: Tracker, experiment_id: str, series: str) -> dict[str, str]:
    """For a new run: the colour that `series` has in the experiment, or else the next that none has."""

    def highest(condition: str) -> int:
        order = ["tags.`nik.colour` DESC"]
        runs = tracker.store.call(tracker.client.search_runs, [experiment_id], condition, max_results=1, order_by=order)
        return int(runs[0].data.tags["nik.colour"]) if runs else 0

    key = safe_key(series)
    number = highest(f"tags.`nik.series` = '{key}'") or highest("tags.`nik.colour` != ''") + 1
    return {"nik.series": key, "nik.colour": f"{number:06}", COLOUR: _colour(number - 1)}


def _colour(place: int) -> str:
    """After the palette, each hue lies in the widest gap that those before it have left."""
    if place < len(COLOURS):
        return COLOURS[place]
    shares = colorsys.hls_to_rgb(place * _GOLDEN_TURN % 1, (0.3, 0.7, 0.5)[place % 3], 0.75)
    return "#" + "".join(f"{round(255 * share):02X}" for share in shares)
