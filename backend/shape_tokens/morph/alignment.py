"""The turn and stretch that a morph makes as a whole, so that the matching is left with real differences."""

import numpy as np
from scipy.linalg import polar
from scipy.spatial.transform import Rotation

from ..geometry.neighbours import KDTree, nearest
from ..progress import Progress
from .ends import Points
from .frames import lerp, unit

ALIKE = 0.02  # the mean distance below which one shape counts as the other, turned or stretched
SAME = 0.005  # and below which it counts as a copy, if no part of either is left over
FINALISTS = 6
QUARTER_TURNS = Rotation.create_group("O").as_matrix()


class Alignment:
    """`matrix @ p + shift` lays a point of the first shape on the second."""

    def __init__(self, matrix: np.ndarray, shift: np.ndarray | None = None) -> None:
        self.matrix, self.shift = matrix, np.zeros(3, "f4") if shift is None else shift.astype("f4")
        turn, self.stretch = polar(matrix)
        self.turn = Rotation.from_matrix(turn).as_rotvec()

    def apply(self, points: Points, part: float = 1) -> Points:
        matrix = Rotation.from_rotvec(part * self.turn).as_matrix() @ lerp(np.eye(3), self.stretch, part)
        positions, normals = points.mapped(matrix)
        return Points(positions + part * self.shift, normals)

    def undo(self, points: Points) -> Points:
        return Points(points.positions - self.shift, points.normals).mapped(np.linalg.inv(self.matrix))

    def miss(self, landmarks: np.ndarray) -> float:
        """The mean square distance at which it leaves pairs [2, l, 3]."""
        apart = landmarks[0] @ self.matrix.T + self.shift - landmarks[1]
        return float(np.square(apart).sum()) / max(len(apart), 1)


def align(
    first: Points, second: Points, landmarks: np.ndarray, tilt: np.ndarray, progress: Progress
) -> tuple[Alignment, bool]:
    """How to lay `first` on `second`, and whether that makes them the same.

    `tilt` takes the first one's up axis to the second's. Unlike shapes are turned by that alone.
    """
    found, same = _align_upright(first, second.mapped(tilt.T), np.stack([landmarks[0], landmarks[1] @ tilt]), progress)
    return Alignment(tilt @ found.matrix, tilt @ found.shift), same


def _align_upright(first: Points, second: Points, landmarks: np.ndarray, progress: Progress) -> tuple[Alignment, bool]:
    fitter, fits = _Fitter(first, second), []
    for index, start in enumerate(starts := _promising_starts(first.positions, second.positions, landmarks)):
        progress(index / len(starts))
        alignment, error = fitter.fit(start)
        if error < ALIKE and alignment.miss(landmarks) < 0.2**2:
            fits.append((alignment, error))
    if not fits:
        return _turn_for_landmarks(first.positions, second.positions, landmarks), False
    # A symmetric shape fits in several ways, of which the least turn is the one that is meant.
    least = min(error for _, error in fits)
    good = [fit for fit in fits if fit[1] < 1.25 * least + 1e-4]
    alignment, error = min(good, key=lambda fit: np.linalg.norm(fit[0].turn))
    same = error < SAME and alignment.miss(landmarks) < 0.05**2 and _cover_each_other(alignment.apply(first), second)
    return alignment, same


class _Fitter:
    """Affine iterative closest points, to the planes and in both directions, so that it cannot shrink to fit."""

    def __init__(self, first: Points, second: Points) -> None:
        self.first, self.second = first, second
        self.in_first, self.in_second = (KDTree(shape.positions[:16_000]) for shape in (first, second))

    def fit(self, matrix: np.ndarray) -> tuple[Alignment, float]:
        alignment, error, probes = Alignment(matrix), np.inf, np.arange(500)
        for done in range(40):
            there = self.in_second.query(alignment.apply(self.first.take(probes)).positions)[1]
            back = self.in_first.query(alignment.undo(self.second.take(probes)).positions)[1]
            source, target = self.first.positions[np.r_[probes, back]], self.second.take(np.r_[there, probes])
            apart = target.positions - source @ alignment.matrix.T - alignment.shift
            # Past the border of a sheet, only the distance along it shows the misfit.
            beyond = np.linalg.norm(apart, axis=1, keepdims=True) > 0.05
            normals = np.where(beyond, unit(apart), target.normals)
            across = np.einsum("ij,ij->i", apart, normals)
            last, error = error, float(np.abs(across).mean())
            if error > 0.98 * last and done > 3:
                break
            rows = (normals[:, :, None] * np.c_[source, np.ones(len(source))][:, None]).reshape(-1, 12)
            weighted = rows.T / (1 + (across / (3 * error + 0.01)) ** 2)
            step = np.linalg.solve(weighted @ rows + 0.5 * np.eye(12), weighted @ across).reshape(3, 4)
            matrix = alignment.matrix + step[:, :3]
            if np.linalg.det(matrix) <= 0 or np.linalg.cond(matrix) > 30:
                return alignment, np.inf
            alignment = Alignment(matrix, alignment.shift + step[:, 3])
        return alignment, error


def _promising_starts(first: np.ndarray, second: np.ndarray, landmarks: np.ndarray) -> list[np.ndarray]:
    """With its spread made equal in all directions, a stretched copy is close to a turned one."""
    (spread, axes), (other_spread, other_axes) = _principal(first), _principal(second)
    even, other_even = axes / spread @ axes.T, other_axes / other_spread @ other_axes.T
    spins = Rotation.from_rotvec(np.kron(np.radians([[0], [30], [60]]), np.eye(3))[2:]).as_matrix()
    turns = np.vstack([np.eye(3)[None], other_axes @ (spins[:, None] @ QUARTER_TURNS).reshape(-1, 3, 3) @ axes.T])
    probes, targets = first[:160] @ even, second[:4000] @ other_even
    finder = KDTree(targets)
    for _ in range(5):
        distance, index = finder.query((probes @ turns.swapaxes(1, 2)).reshape(-1, 3))
        turns = _nearest_turns(targets[index.reshape(len(turns), -1)].swapaxes(1, 2) @ probes)
    starts = np.linalg.inv(other_even) @ turns @ even
    misses = np.square(landmarks[0] @ starts.swapaxes(1, 2) - landmarks[1]).sum((1, 2))
    chosen = [0]
    for index in np.argsort(np.square(distance).reshape(len(turns), -1).mean(1) + 0.1 * misses):
        if len(chosen) < FINALISTS and np.linalg.norm(turns[chosen] - turns[index], axis=(1, 2)).min() > 0.3:
            chosen.append(int(index))
    return [np.eye(3), *starts[chosen]]


def _turn_for_landmarks(first: np.ndarray, second: np.ndarray, landmarks: np.ndarray) -> Alignment:
    """A nose that must go to the far end gets there by a turn of the whole shape, and not through its body."""
    if not landmarks.size:
        return Alignment(np.eye(3))

    def cost(alignment: Alignment) -> float:
        turned, other = first[:1000] @ alignment.matrix.T.astype("f4"), second[:1000]
        unlike = np.square(nearest(turned, other)[0]).mean() + np.square(nearest(other, turned)[0]).mean()
        return unlike + 0.2 * alignment.miss(landmarks) + 0.03 * np.linalg.norm(alignment.turn)

    fitted = _nearest_turns(landmarks[1].T @ landmarks[0] + 0.3 * QUARTER_TURNS)
    return min(map(Alignment, [*QUARTER_TURNS, *fitted]), key=cost)


def _principal(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The spread along the principal axes, and those as the columns of a rotation."""
    variances, axes = np.linalg.eigh(np.cov(positions.T))
    return np.sqrt(variances + 1e-3), axes * np.linalg.det(axes)


def _nearest_turns(matrices: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(matrices)
    left[..., 2] *= np.linalg.det(left @ right)[:, None]
    return left @ right


def _cover_each_other(first: Points, second: Points) -> bool:
    """Whether the widest gaps are those of sampling alone, give or take a stray point."""
    gaps = np.r_[nearest(first.positions, second.positions)[0], nearest(second.positions, first.positions)[0]]
    return bool((gaps > 3 * max(first.area_each(), second.area_each()) ** 0.5).sum() <= 4)
