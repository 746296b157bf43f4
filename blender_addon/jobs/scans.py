"""Import Scan. The backend reads the files, since Blender's Python lacks the libraries for their formats."""

from pathlib import Path

from shape_tokens.errors import ShapeTokensError, Unreachable
from shape_tokens.files.uploads import upload_of
from shape_tokens.geometry.shapes import Cloud, Mesh
from shape_tokens.geometry.transforms import affine
from shape_tokens.wording import counted

from ..backend.manager import Backend
from ..scene import display, survey, writing
from ..scene.space import upright_frame
from ..tasks import Outcome, Step, Task, stage


def import_scans(backend: Backend, paths: list[Path], columns: str) -> Task[Outcome]:
    yield from backend.connect()
    shapes: dict[Path, Mesh | Cloud] = {}
    warnings = []
    for index, path in enumerate(paths):
        try:
            reading = backend.call(f"Reading {path.name}", "read", path.name, upload_of(path), columns or None)
            shapes[path] = yield from stage(reading, index / len(paths), (index + 1) / len(paths))
        except Unreachable:
            raise
        except ShapeTokensError as error:
            warnings.append(str(error))
    if not shapes:
        raise ShapeTokensError(warnings[0])
    yield Step("Adding to the scene", 1)

    writing.leave_edit_mode()
    made, total = [], sum(len(shape.positions) for shape in shapes.values())
    message = f"Imported {counted(len(shapes), 'scan')}, {counted(total, 'point')}"
    for path, shape in shapes.items():
        frame = upright_frame(shape.up)
        offset = survey.offset_for(shape.bounds.centre @ frame[:3, :3].T, shape.bounds.diagonal)
        made.append(writing.add_shape(path.stem, shape.transformed(affine(shift=-offset @ frame[:3, :3])), None, frame))
        survey.store(made[-1], offset)
    writing.select_only(made)
    if any(survey.KEY in obj for obj in made):
        message += ", moved to the origin. Export PLY restores the survey coordinates"
    if any(shape.attributes.get("color") is not None or getattr(shape, "paint", None) for shape in shapes.values()):
        display.preview_materials()
    return Outcome(message, warnings)
