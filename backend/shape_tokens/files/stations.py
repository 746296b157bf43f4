"""What the formats with a scan from each of several stations share."""

from dataclasses import replace

import numpy as np

from ..geometry.neighbours import nearest
from ..geometry.shapes import Cloud


def join_scans(scans: list[Cloud]) -> Cloud:
    scans = [scan for scan in scans if len(scan)]
    if not all("color" in scan.attributes for scan in scans):  # or the others would be given one
        scans = [replace(scan, attributes={k: v for k, v in scan.attributes.items() if k != "color"}) for scan in scans]
    return Cloud.join(scans) if scans else Cloud(np.empty((0, 3)))


def fill_colors(colors: np.ndarray, points: np.ndarray, seen: np.ndarray) -> None:
    """Points out of the camera's sight are stored as black. Each takes the colour of the nearest that was `seen`."""
    if seen.any() and not seen.all():
        colors[~seen] = colors[seen][nearest(points[~seen], points[seen])[1][:, 0]]
