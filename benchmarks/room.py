"""The experiment of van Hecke et al.: wander through `room` on stereo, learn, and then wander on one camera.

python benchmarks/room.py [--runs 30] [--jobs 2]

The drone flies straight at 0.5 m/s until the mean disparity says 1.5 m, and then turns on the spot. Stereo flies
the first minute. Mono then learns for four, under one of three schemes, and is tested for five, in which stereo
only overrides it at 1 m. The cameras look level, at 320x240 and 10 Hz, and the drone follows its commands without
tilting. Our method gets its poses from VIO.
"""

import argparse
import math
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import product

import dronenav  # noqa: F401  It sets the maths libraries to one thread, so it comes before them.

# isort: split
import numpy as np

from dronenav.assembly import load_setup
from dronenav.core.messages import SECOND, Image
from dronenav.core.rig import RigCamera
from dronenav.depth.published_pssl import TextonRegressor, threshold_for, true_positive_rate
from dronenav.depth.rectification import depth_camera
from dronenav.geometry.pose import Pose
from dronenav.geometry.rotations import rotation_from_vector, rotation_from_yaw
from dronenav.graph import IMAGE_TOPICS, IMU
from dronenav.runner import Runner
from dronenav.sim import dynamics
from dronenav.sim.ray_caster import scene_of
from dronenav.sim.renderer import Renderer
from dronenav.sim.sensors import IMU_HZ, Imu
from dronenav.sim.world import course_world

HZ, SPEED, TURN_RATE, RESPONSE = 10, 0.5, 1.0, 0.15
TURN_AT, OVERRIDE_AT, RISK = 1 / 1.5, 1 / 1.0, 0.01
LEARNING_FROM, TEST_FROM, END = (60 * HZ * minutes for minutes in (1, 5, 10))
FRAMES_TO_OVERRIDE = round((1 / TURN_AT - 1 / OVERRIDE_AT) / SPEED * HZ)
PATIENCE = SECOND // 50
SCHEMES = {"cold turkey": 1.0, "DAgger": 0.25, "training wheels": 0.0}  # How often stereo flies while mono learns.


class Drone:
    def __init__(self, stages, rng):
        setup, level = load_setup("racer", "racer", "room"), rotation_from_vector(np.radians([0, 30.0, 0]))
        cameras = {
            side: RigCamera(one.camera.resized(320, 240), Pose(level) @ one.imu_from_camera)
            for side, one in setup.rig.cameras.items()
        }
        self.rig, self.heard = replace(setup.rig, cameras=cameras), {}
        self.runner = Runner(replace(setup, rig=self.rig), stages, self.heard.__setitem__)
        self.scene = scene_of(course_world(setup.course, setup.course.start.pose, 0.2, [], rng))
        self.renderers = {side: Renderer(one.camera, rng) for side, one in cameras.items()}
        self.imu, self.body = Imu(Pose(), self.rig.imu_noise, rng), dynamics.nominal_quadrotors(setup.vehicle, 1)[0]
        self.body["position"], self.body["rotor_speeds"] = [0, 0, 1.5], 0.5
        self.now, self.stamp, self.yaw = SECOND, SECOND, rng.uniform(0, math.tau)
        baseline = math.dist(*(one.imu_from_camera.position for one in cameras.values()))
        self.unshared_columns = math.ceil(depth_camera(self.rig).fx * baseline * TURN_AT)

    def fly(self, speed, turn_rate):
        """Up to the next frame, and on until mono has answered it. Gives the left image."""
        self.stamp += SECOND // HZ
        while self.now < self.stamp:
            self._step(speed, turn_rate)
        body = self.body
        for side, renderer in reversed(self.renderers.items()):
            pose = dynamics.pose_of(body) @ self.rig.base_from_camera(side)
            velocity, rates = body["velocity"] @ pose.rotation, body["rates"] @ pose.rotation
            image, _ = renderer.render(self.scene, pose, velocity, rates)
            self.runner.deliver(IMAGE_TOPICS[side], Image(self.stamp, image))
        # Mono waits for VIO, which may need the IMU's next sample.
        while (mono := self.heard.get("mono/depth")) and mono.stamp < self.stamp and self.now < self.stamp + PATIENCE:
            self._step(speed, turn_rate)
        return image

    def _step(self, speed, turn_rate):
        body = self.body
        body["rates"][2] += (turn_rate - body["rates"][2]) / RESPONSE / IMU_HZ
        self.yaw, self.now = self.yaw + body["rates"][2] / IMU_HZ, self.now + SECOND // IMU_HZ
        body["rotation"] = rotation_from_yaw(self.yaw)
        body["acceleration"] = (speed * body["rotation"][:, 0] - body["velocity"]) / RESPONSE
        body["velocity"] += body["acceleration"] / IMU_HZ
        body["position"] += body["velocity"] / IMU_HZ
        if "vio" in self.runner.stages:
            self.runner.deliver(IMU, self.imu.sample(self.now, body))

    def stereo_nearness(self):
        return float(np.nanmean(1 / self.heard["stereo/depth"].metres))

    def mono_nearness(self):
        """Without the strip that the right camera does not see, since it stands for stereo's mean."""
        return float(np.mean(1 / self.heard["mono/depth"].metres[:, self.unshared_columns :]))


def run(method, scheme, seed):
    rng = np.random.default_rng(seed)
    drone = Drone(["stereo_depth", *["vio", "mono_depth"] * (method == "ours")], rng)
    textons = TextonRegressor([drone.fly(0, TURN_RATE) for _ in range(60)][::3], rng)
    seen, turn_frames, direction, threshold, overrides, turns = [], 0, 1, TURN_AT, 0, 0
    for frame in range(END):
        image = drone.fly(*((0, direction * TURN_RATE) if turn_frames else (SPEED, 0)))
        stereo, testing = drone.stereo_nearness(), frame >= TEST_FROM
        if method == "textons":
            description = textons.describe(image)
            mono = textons.estimate(description, but_last=0 if testing else 5 * HZ)
            if not testing:
                textons.learn(description, stereo)
        else:
            mono = drone.mono_nearness() if method == "ours" else stereo
            if frame == TEST_FROM and method == "ours":
                drone.runner.stages["mono_depth"].on_lesson = lambda _: None
        seen.append((mono, stereo))
        if method != "stereo" and LEARNING_FROM <= frame <= TEST_FROM and frame % (60 * HZ) == 0:
            estimates, truth = np.array(seen[10 * HZ :]).T
            threshold = threshold_for(estimates, truth > TURN_AT, FRAMES_TO_OVERRIDE, RISK)

        stereo_flies = frame < LEARNING_FROM or (not testing and rng.random() < SCHEMES[scheme])
        alarm, overridden = stereo > TURN_AT if stereo_flies else mono > threshold, stereo > OVERRIDE_AT
        if turn_frames:
            turn_frames = max(turn_frames - 1, int(alarm or overridden))
        elif alarm or overridden:
            turn_frames, direction = round(rng.uniform(0.3, math.pi) / TURN_RATE * HZ), rng.choice([-1, 1])
            turns, overrides = turns + testing, overrides + (testing and not alarm)
    estimates, truth = np.array(seen[TEST_FROM:]).T
    return overrides, turns, true_positive_rate(estimates, truth > TURN_AT, 0.05) if (truth > TURN_AT).any() else np.nan


def main(runs, jobs):
    rows = [("stereo", "cold turkey"), *product(("textons", "ours"), SCHEMES)]
    print(f"{'method':8} {'scheme':16} overrides   turns   TPR at FPR 0.05")
    with ProcessPoolExecutor(jobs) as pool:
        running = [[pool.submit(run, *row, 1000 + index) for index in range(runs)] for row in rows]
        for (method, scheme), flights in zip(rows, running, strict=True):
            results = np.ma.masked_invalid([flight.result() for flight in flights])  # Some never come near a wall.
            overrides, turns, rate = results.mean(axis=0).filled(np.nan)
            print(
                f"{method:8} {scheme * (method != 'stereo'):16} {overrides:9.1f} {turns:7.1f} {rate:10.2f}", flush=True
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--jobs", type=int, default=2)
    main(**vars(parser.parse_args()))
