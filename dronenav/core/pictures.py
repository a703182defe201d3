"""Users' image files."""

from pathlib import Path

import cv2
import numpy as np

from dronenav.core.errors import InputError
from dronenav.geometry.arrays import Array


def read_grey(path: Path) -> Array:
    try:
        content = np.fromfile(path, np.uint8)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    image = cv2.imdecode(content, cv2.IMREAD_GRAYSCALE) if content.size else None
    if image is None:
        raise InputError(f"{path}: not an image that can be decoded")
    return image
