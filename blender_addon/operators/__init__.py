from . import backend, files, shapes

CLASSES = (*shapes.CLASSES, *files.CLASSES, *backend.CLASSES)
