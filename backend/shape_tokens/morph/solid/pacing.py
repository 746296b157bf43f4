"""How much a mesh is seen to change from pose to pose. The slider is dealt out by that, so that no frame jumps."""

import numpy as np
import point_cloud_utils as pcu
from scipy import ndimage

from ...geometry.transforms import Bounds, unit
from ..frames import lerp
from .patches import Pose

VIEWS = unit(np.array([[1.0, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]))  # the corners of a tetrahedron
PIXEL, BLUR = 0.04, 0.7  # at unit size; and in pixels, so that ripples count for little
MAX_PIXELS = 200  # a side; a shape with a long spike would otherwise take a picture of any size
GLANCES = 0.4, 0.6  # of the way; close together, since two pictures of a long move differ less than it shows


def visible_change(start: Pose, end: Pose) -> np.ndarray:
    """For each of the views, how much its picture of the normals changes. Hidden faces and sliding do not count."""
    bounds, normals = (
        Bounds.of(np.vstack([start.vertices, end.vertices])),
        [unit(it.vector_areas()) for it in (start, end)],
    )
    radius = max(float(np.linalg.norm(it.vertices - bounds.centre, axis=1).max()) for it in (start, end))
    pixel = max(PIXEL, 2 * radius / MAX_PIXELS)
    side, pictures = int(2 * radius / pixel) + 4, []
    origins, rays = _rays(side)
    for share in GLANCES:
        vertices = (lerp(start.vertices, end.vertices, share) - bounds.centre).astype(float) / pixel
        face, weights, depth = pcu.ray_mesh_intersection(vertices, np.ascontiguousarray(start.faces), origins, rays)
        hit, picture = np.isfinite(depth), np.zeros_like(rays)
        at_corners = lerp(normals[0], normals[1], share)[start.faces[face[hit]]]
        picture[hit] = unit(np.einsum("nc,nci->ni", weights[hit], at_corners))
        pictures.append(picture.reshape(len(VIEWS), side, side, 3))
    change = ndimage.gaussian_filter(pictures[1] - pictures[0], (0, BLUR, BLUR, 0))
    return np.linalg.norm(change, axis=3).sum((1, 2)) * pixel**2


def _rays(side: int) -> tuple[np.ndarray, np.ndarray]:
    """Origins and directions, in pixels."""
    right = unit(np.cross(VIEWS, [0, 0, 1]))
    across = np.stack([right, np.cross(VIEWS, right)], 1)
    origins = (np.indices((side, side)).reshape(2, -1).T - side / 2) @ across + side * VIEWS[:, None]
    return origins.reshape(-1, 3), -VIEWS.repeat(side**2, 0)
