"""The pixels of sensor_msgs images, as cv_bridge reads them."""

from typing import Any

import cv2
import numpy as np

from dronenav.core.pictures import decode_picture
from dronenav.geometry.arrays import Array
from dronenav.ros.wire import MalformedMessageError

_DEPTH_HEADER = 12  # A format code, and the two numbers that quantise inverse depth.
# For each encoding: the type and number of its channels, and what turns it grey.
_ENCODINGS = {
    "mono8": ("u1", 1, None),
    "8UC1": ("u1", 1, None),
    "mono16": ("u2", 1, None),
    "16UC1": ("u2", 1, None),
    "32FC1": ("f4", 1, None),
    "rgb8": ("u1", 3, cv2.COLOR_RGB2GRAY),
    "bgr8": ("u1", 3, cv2.COLOR_BGR2GRAY),
    "8UC3": ("u1", 3, cv2.COLOR_BGR2GRAY),
    "rgba8": ("u1", 4, cv2.COLOR_RGBA2GRAY),
    "bgra8": ("u1", 4, cv2.COLOR_BGRA2GRAY),
    "rgb16": ("u2", 3, cv2.COLOR_RGB2GRAY),
    "bgr16": ("u2", 3, cv2.COLOR_BGR2GRAY),
    "yuv422": ("u1", 2, cv2.COLOR_YUV2GRAY_UYVY),
    "yuv422_yuy2": ("u1", 2, cv2.COLOR_YUV2GRAY_YUY2),
} | {
    # OpenCV names a Bayer pattern by its second row.
    f"bayer_{pattern}{8 * size}": (f"u{size}", 1, getattr(cv2, f"COLOR_Bayer{name}2GRAY"))
    for pattern, name in {"rggb": "BG", "bggr": "RG", "gbrg": "GR", "grbg": "GB"}.items()
    for size in (1, 2)
}


def pixels_of(image: Any) -> Array:
    """A view of a sensor_msgs/Image's data, with its padding and byte order honoured."""
    if image.encoding not in _ENCODINGS:
        raise MalformedMessageError(f"the image encoding '{image.encoding}' is not supported")
    code, channels, _ = _ENCODINGS[image.encoding]
    dtype = np.dtype((">" if image.is_bigendian else "<") + code)
    row = image.width * channels * dtype.itemsize
    step = image.step or row
    if not (0 < row <= step and 0 < image.height * step <= len(image.data)):
        raise MalformedMessageError(f"{len(image.data)} bytes are not a {image.width}x{image.height} image")
    strides = (step, channels * dtype.itemsize, dtype.itemsize)
    pixels: Array = np.ndarray((image.height, image.width, channels), dtype, image.data, strides=strides)
    return pixels[..., 0] if channels == 1 else pixels


def grey_of(image: Any) -> Array:
    """The 8-bit grey pixels of a sensor_msgs/Image or CompressedImage."""
    if hasattr(image, "format"):
        pixels, encoding = grey_of_file(image.data), image.format.partition(";")[0]
        encoding = encoding if encoding.startswith("bayer") and encoding in _ENCODINGS else "mono8"
    else:
        pixels, encoding = pixels_of(image), image.encoding
    if encoding == "32FC1":
        raise MalformedMessageError("a 32FC1 image holds depth, not a camera's view")
    pixels, conversion = (pixels >> 8).astype(np.uint8) if pixels.itemsize == 2 else pixels, _ENCODINGS[encoding][2]
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def metres_of(image: Any) -> Array:
    """A depth image, raw or as `compressedDepth`, with NaN for unknown. Whole numbers are millimetres (REP 118)."""
    if not hasattr(image, "format"):
        pixels = pixels_of(image)
    else:
        header = _DEPTH_HEADER if "compressedDepth" in image.format else 0
        pixels = _decoded(image.data[header:], cv2.IMREAD_UNCHANGED)
        if header and image.format.startswith("32FC1"):
            _, scale, offset = np.frombuffer(image.data[:header], "<f4")
            return scale / (np.where(pixels, pixels, np.float32(np.nan)) - offset)
    if pixels.ndim != 2 or pixels.itemsize == 1:
        raise MalformedMessageError("a depth image must be 16UC1 or 32FC1")
    if pixels.dtype.kind == "f":
        return np.ascontiguousarray(pixels, np.float32)
    return np.where((pixels > 0) & (pixels < 65535), pixels * np.float32(0.001), np.float32(np.nan))


def grey_of_file(content: Array) -> Array:
    return _decoded(content, cv2.IMREAD_GRAYSCALE)


def _decoded(content: Array, flags: int) -> Array:
    try:
        return decode_picture(content, flags)
    except ValueError as error:
        raise MalformedMessageError(str(error)) from error
