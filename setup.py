"""Tells pip where the modules and data are; the rest is in pyproject.toml. colcon uses CMakeLists.txt."""

from setuptools import find_packages, setup

DATA_FOLDERS = {f"dronenav.{folder}": folder for folder in ("config", "models")} | {"dronenav.definitions": "msg"}

setup(
    packages=[*find_packages(include=["dronenav*"]), *DATA_FOLDERS],
    package_dir={"dronenav": "dronenav", **DATA_FOLDERS},
    package_data={package: ["**/*"] for package in DATA_FOLDERS},
    include_package_data=False,
)
