"""The scans of an E57 file. pye57 opens it, but takes a pose's numbers in their stored order, and colours as bytes."""

from typing import Any

import numpy as np
from pye57 import libe57
from scipy.spatial.transform import Rotation

from ..geometry.shapes import Cloud
from ..geometry.transforms import affine
from .colors import color_attribute
from .stations import fill_colors, join_scans
from .viewpoints import viewpoint_attribute

CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
NORMAL = ("nor:normalX", "nor:normalY", "nor:normalZ")
COLOR = ("colorRed", "colorGreen", "colorBlue")
FLAGS = ("cartesianInvalidState", "sphericalInvalidState", "isColorInvalid")
SHIFT_STEP = 10  # editors move a survey to the origin by round numbers, and save those as its pose

Fields = dict[str, np.ndarray]


def read_scans(file: Any) -> Cloud:
    headers = [header for header in map(file.get_header, range(file.scan_count)) if header.point_count]
    poses = [_pose(header.node) for header in headers]
    placed = [(_read_scan(file, header).transformed(pose), pose) for header, pose in zip(headers, poses, strict=True)]
    if _are_stations(poses, [header.point_fields for header in headers]):
        for scan, pose in placed:
            scan.attributes |= viewpoint_attribute(scan.points, pose[:3, 3])
    return join_scans([scan for scan, _ in placed])


def _pose(scan: Any) -> np.ndarray:
    rotation = [_number(scan, f"pose/rotation/{name}", float(name == "w")) for name in "xyzw"]
    translation = [_number(scan, f"pose/translation/{name}", 0) for name in "xyz"]
    return affine(Rotation.from_quat(rotation).as_matrix() if any(rotation) else None, np.array(translation))


def _number(node: Any, path: str, default: float) -> float:
    for name in path.split("/"):
        if not node.isDefined(name):
            return default
        node = node[name]
    return node.scaledValue() if isinstance(node, libe57.ScaledIntegerNode) else node.value()


def _are_stations(poses: list[np.ndarray], fields: list[list[str]]) -> bool:
    """Whether the poses are where the scanner stood. A merged cloud has one too, which is only its frame."""
    if all(SPHERICAL[0] in names for names in fields):
        return True
    if len(poses) > 1:
        return bool(np.ptp(poses, axis=0).any())
    is_shift = np.array_equal(poses[0][:3, :3], np.eye(3)) and not (poses[0][:3, 3] % SHIFT_STEP).any()
    return not is_shift or "rowIndex" in fields[0]


def _read_scan(file: Any, header: Any) -> Cloud:
    """In the scanner's own frame."""
    names = [name for name in (*CARTESIAN, *SPHERICAL, *NORMAL, *COLOR, *FLAGS) if name in header.point_fields]
    fields, buffers = {name: np.zeros(header.point_count) for name in names}, libe57.VectorSourceDestBuffer()
    for name, values in fields.items():
        buffers.append(libe57.SourceDestBuffer(file.image_file, name, values, len(values), True, True))
    reader = header.points.reader(buffers)
    count = reader.read()
    reader.close()
    if count < header.point_count:
        raise ValueError("it holds fewer points than its header promises")

    system = "cartesian" if CARTESIAN[0] in fields else "spherical"
    if (state := fields.get(f"{system}InvalidState")) is not None:
        fields = {name: values[state == 0] for name, values in fields.items()}
    if (points := _columns(fields, CARTESIAN)) is None:
        distance, azimuth, elevation = (fields[name] for name in SPHERICAL)
        level = np.cos(elevation)
        points = distance[:, None] * np.c_[level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)]
    return Cloud(points, _columns(fields, NORMAL), _color(fields, points, header.node))


def _color(fields: Fields, points: np.ndarray, scan: Any) -> Fields:
    valid = fields.get("isColorInvalid", np.zeros(len(points))) == 0
    if (colors := _columns(fields, COLOR)) is None or not valid.any():
        return {}
    fill_colors(colors, points, valid)
    # Some programs give the range that their colours happen to have, or that of the field, instead of white.
    limit = _number(scan, "colorLimits/colorRedMaximum", 0)
    is_white = limit in (255, 1023, 4095, 65_535) and limit / 256 < colors.max() <= limit
    return color_attribute(colors, limit if is_white else None)


def _columns(fields: Fields, names: tuple[str, ...]) -> np.ndarray | None:
    return np.column_stack([fields[name] for name in names]) if fields.keys() >= set(names) else None
