from . import backend, files, morphs, naming, shapes

CLASSES = (*shapes.CLASSES, *morphs.CLASSES, *naming.CLASSES, *files.CLASSES, *backend.CLASSES)
