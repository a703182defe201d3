"""Vision-based autonomy for quadrotors: cameras and IMU in, thrust and body rates out."""

import os
import pkgutil

# colcon generates `dronenav.msg` in its own copy of the package, which this one may be hiding.
__path__ = pkgutil.extend_path(__path__, __name__)

# These are read once, when each library loads, so they are set before any of ours imports one.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(2**27))
