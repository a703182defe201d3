"""What `dronenav train depth --bags` gains on a real recording, from its depth camera and from poses alone.

python benchmarks/adaptation.py KITCHEN

It learns from the first 60% of the frames. Each member is then scored alone, against the depth camera, on the rest.
"""

import sys
import tempfile
import time
from pathlib import Path

import dronenav  # noqa: F401  It sets the maths libraries to one thread, so it comes before them.

# isort: split
from dronenav.core.files import MODELS
from dronenav.training.depth.examples import recorded
from dronenav.training.depth.train import adapt, lessons_in, score
from dronenav.training.loop import seeded


def main(kitchen):
    frames = recorded([kitchen], None)[0]
    lessons, tests = frames[: len(frames) * 6 // 10], frames[len(frames) * 6 // 10 :]
    print(f"shipped: {score(MODELS / 'depth.onnx', tests)}")
    for label, examples in (("poses alone", [one._replace(log_depth=None) for one in lessons]), ("depth", lessons)):
        with tempfile.TemporaryDirectory() as folder:
            seeded(0)
            started, model = time.process_time(), Path(folder) / "depth.onnx"
            adapt(lessons_in([examples]), model)
            print(f"from {label}, in {time.process_time() - started:.0f} s: {score(model, tests)}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
