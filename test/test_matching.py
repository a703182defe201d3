import cv2
import numba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from dronenav.depth.lanes import LANES, aligned, count_bits, lanes_of, load, store
from dronenav.depth.matching import MAX_DISPARITIES, Matcher


@numba.njit
def combined(rows, start, out):
    a, b = load(rows, (0, start)), load(rows, (1, 0))
    for row, value in enumerate((a + b, a - b, a ^ b, a | 5, a << 3, a >> 1, min(a, b), count_bits(a))):
        store(out, (row, 0), value)
    store(out, (8, 0), lanes_of(np.uint16, a) + b)


@given(arrays(np.uint8, (2, 2 * LANES)), st.integers(0, LANES))
def test_lanes_compute_as_numpy_does(rows, start):
    a, b, out = rows[0, start : start + LANES], rows[1, :LANES], aligned((9, LANES), np.uint16)
    combined(rows, start, out)
    bits = np.unpackbits(a[None], axis=0).sum(axis=0)
    assert (out == [a + b, a - b, a ^ b, a | 5, a << 3, a >> 1, np.minimum(a, b), bits, a.astype(int) + b]).all()
    assert out.ctypes.data % LANES == 0


@given(st.integers(40, 4 * LANES + 1), st.integers(4, MAX_DISPARITIES), st.floats(0, 1))
def test_the_matcher_finds_a_shift_at_any_width_and_forgets_the_last_pair(width, disparities, share):
    shift, rng = round(share * min(disparities - 3, width // 3)), np.random.default_rng(width)
    scene, matcher = rng.integers(0, 256, (24, width + shift), np.uint8), Matcher(24, width, disparities)
    left, right = scene[:, :width], scene[:, shift:]
    found = matcher(left, right)
    assert np.mean(np.abs(found[:, shift + 4 : -4] - shift) < 0.5) > 0.95
    assert not (found > np.arange(width)).any()
    matcher(right, left[::-1])
    assert np.array_equal(matcher(left, right), found, equal_nan=True)


def test_the_matcher_beats_sgbm_on_a_real_pair(data):
    left, right = (cv2.imread(str(data / "middlebury" / f"{side}.png"), 0) for side in ("left", "right"))
    (truth,) = np.load(data / "middlebury" / "disp.npz").values()
    theirs = cv2.StereoSGBM.create(0, 64, 5, 200, 800, 1, 0, 10, 100, 2, cv2.StereoSGBM_MODE_SGBM_3WAY).compute(
        left, right
    )
    ours, theirs = (
        np.abs(d - truth)[np.isfinite(truth) & (d >= 0)] for d in (Matcher(500, 741, 64)(left, right), theirs / 16)
    )
    assert len(ours) > len(theirs)
    assert np.mean(ours > 2) < np.mean(theirs > 2)
