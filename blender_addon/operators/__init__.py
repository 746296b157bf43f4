from . import backend, files, morphs, shapes

CLASSES = (*shapes.CLASSES, *morphs.CLASSES, *files.CLASSES, *backend.CLASSES)
