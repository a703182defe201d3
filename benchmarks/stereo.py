"""Our matcher beside OpenCV's SGBM, on a Middlebury pair with true disparity, and the stage's deviation there.

python benchmarks/stereo.py FOLDER
"""

import sys
import time
from pathlib import Path

import dronenav  # noqa: F401  It sets the maths libraries to one thread, so it comes before them.

# isort: split
import cv2
import numpy as np

from dronenav.core.pictures import read_grey
from dronenav.core.rig import Rig, RigCamera, Side
from dronenav.core.stereo_input import Frame
from dronenav.depth.matching import Matcher
from dronenav.depth.rectification import depth_camera
from dronenav.depth.stereo import StereoDepth
from dronenav.geometry.camera import Camera
from dronenav.geometry.pose import Pose

FOCAL, BASELINE, OFFSET = 994.978, 0.193001, 31.086


def sgbm(disparities):
    options = {"disp12MaxDiff": 1, "uniquenessRatio": 10, "speckleWindowSize": 100, "speckleRange": 2}
    matcher = cv2.StereoSGBM.create(0, disparities, 5, 200, 800, mode=cv2.StereoSGBM_MODE_SGBM_3WAY, **options)
    return lambda left, right: np.where((found := matcher.compute(left, right)) < 0, np.nan, found / np.float32(16))


def timed(function, *arguments):
    seconds = []
    for _ in range(15):
        started = time.thread_time()
        result = function(*arguments)
        seconds.append(time.thread_time() - started)
    return result, 1000 * np.median(seconds)


def main(folder):
    images, (truth,) = [read_grey(folder / f"{side.value}.png") for side in Side], np.load(folder / "disp.npz").values()
    for width, height, disparities in ((640, 480, 64), (320, 240, 32)):
        pair = [cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA) for image in images]
        true = cv2.resize(truth, (width, height), interpolation=cv2.INTER_NEAREST_EXACT) * width / truth.shape[1]
        for name, matcher in (("SGBM", sgbm(disparities)), ("ours", Matcher(height, width, disparities))):
            found, cost = timed(matcher, *pair)
            errors = np.abs(found - true)[np.isfinite(true + found)]
            filled = len(errors) / np.isfinite(true).sum()
            print(
                f"{width}x{height} {name}: fills {filled:.1%}, {np.mean(errors > 2):.1%} over 2 px off, {cost:.1f} ms"
            )

    height, width = truth.shape
    lenses = [Camera(width, height, FOCAL, FOCAL, (width - 1) / 2 + shift, (height - 1) / 2) for shift in (0, OFFSET)]
    places = [Pose(position=np.array([x, 0, 0])) for x in (0.0, BASELINE)]
    rig = Rig(dict(zip(Side, map(RigCamera, lenses, places), strict=True)))
    stage, frame = StereoDepth(StereoDepth.Parameters(), rig), Frame(0, dict(zip(Side, images, strict=True)), "")
    (depth, stddev, _), cost = timed(lambda: list(stage.on_frame(frame)))
    size = (depth_camera(rig).width, depth_camera(rig).height)
    true = FOCAL * BASELINE / (cv2.resize(truth, size, interpolation=cv2.INTER_NEAREST_EXACT) + OFFSET)
    known = (true > 0) & np.isfinite(depth.metres)
    errors = np.abs(depth.metres - true)[known]
    print(
        f"the stage: fills {known.sum() / (true > 0).sum():.1%}, AbsRel {np.mean(errors / true[known]):.3f}, "
        f"{np.mean(errors < 2 * stddev.metres[known]):.1%} within two deviations, {cost:.1f} ms"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
