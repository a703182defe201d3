"""Disparity with its deviation, between two images whose rows correspond: matched, checked, polished and pooled."""

import math

import cv2
import numpy as np

from dronenav.depth.matching import Matcher
from dronenav.depth.rectification import OVERSAMPLING
from dronenav.geometry.arrays import Array

_MIN_DISPARITY = 0.15
_MIN_TEXTURE = 0.15  # Squared grey levels per pixel, across.
_MAX_SPECK, _SUBPIXELS = 60, 16
# A disparity's variance has a floor, a part for how ill the images fit where they have little slope,
# and a part that grows with the scatter of its neighbours.
_FLOOR, _FLOOR_SHARE, _MISFIT_SHARE, _SCATTER_SHARE = 0.05, 0.008, 0.2, 0.5
_MAX_MISFIT_SHARE, _NOISE_MISFIT = 0.9, 10.0


class Correspondence:
    """The matcher finds partners even in unrelated images, and in rows that are out of line, so check those first."""

    def __init__(self, matcher: Matcher, left: Array, right: Array, unseen: Array) -> None:
        whole = (cv2.patchNaNs(matcher(left, right), -1) * _SUBPIXELS).astype(np.int16)
        cv2.filterSpeckles(whole, -_SUBPIXELS, _MAX_SPECK, _SUBPIXELS)
        self._matched = matched = ((whole >= 0) & ~unseen).astype(np.float32)
        self._disparity = whole * matched / _SUBPIXELS
        self._ours = _detail(left)
        partners = matcher.columns - self._disparity, matcher.rows
        self._theirs = cv2.remap(_detail(right), *partners, cv2.INTER_LINEAR) * matched

    @property
    def agreement(self) -> float:
        """The correlation of the matched images."""
        ours, theirs = self._ours, self._theirs
        return float(np.vdot(ours, theirs) / math.sqrt(np.vdot(ours, ours) * np.vdot(theirs, theirs) + 1e-9))

    @property
    def row_offset(self) -> float:
        slope = cv2.Sobel(self._ours, cv2.CV_32F, 0, 1, scale=1 / 8) * self._matched
        return float(abs(np.vdot(slope, self._ours - self._theirs)) / (np.vdot(slope, slope) + 1e-9))

    def pooled(self) -> tuple[Array, Array]:
        """The disparity and its deviation, in the images' pixels, for each block of `OVERSAMPLING`. NaN is unknown."""
        matched, disparity, ours, theirs = self._matched, self._disparity, self._ours * self._matched, self._theirs
        slope, difference = cv2.Sobel(ours + theirs, cv2.CV_32F, 1, 0, ksize=1, scale=1 / 4) * matched, theirs - ours
        share, total, squares, common = map(_pool, (matched, disparity, disparity * disparity, ours * theirs))
        texture, pull, misfit = (
            cv2.blur(_pool(values), (3, 3))
            for values in (slope * slope, slope * (slope * disparity + difference), difference * difference)
        )
        # With no texture the matcher says zero too, and that is unknown, not far.
        textured = cv2.blur(texture, (7, 7)) > _MIN_TEXTURE
        # What is too near to be searched for finds false partners, which look little alike.
        alike = cv2.blur(misfit - _MAX_MISFIT_SHARE * common, (5, 5)) < _NOISE_MISFIT * cv2.blur(share, (5, 5))
        weight = np.maximum(cv2.blur(share, (3, 3)), 1e-3)
        coarse = total / np.where((share > 0) & (share + weight >= 0.7) & textured & alike, share, np.float32(np.nan))
        polish = ((pull - texture * coarse) / (texture + 0.1 * misfit + 0.1)).clip(-0.5, 0.5)
        fine = np.maximum(coarse + polish, _MIN_DISPARITY)

        total, squares = (cv2.blur(sums, (3, 3)) for sums in (total, squares))
        scatter = np.maximum(squares / weight - (total / weight) ** 2, 0)
        variance = (
            (_FLOOR + _FLOOR_SHARE * fine) ** 2
            + _MISFIT_SHARE**2 * misfit / (texture + 0.1)
            + _SCATTER_SHARE**2 * scatter
        )
        return fine, np.sqrt(variance) / weight


def _pool(values: Array) -> Array:
    return cv2.resize(values, None, fx=1 / OVERSAMPLING, fy=1 / OVERSAMPLING, interpolation=cv2.INTER_AREA)


def _detail(image: Array) -> Array:
    """Less its local mean, in which two exposures differ."""
    return cv2.subtract(image, cv2.blur(image, (9, 9)), dtype=cv2.CV_32F)
