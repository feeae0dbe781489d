"""The checkout's root is the package `armnn`, a layout in which pyproject.toml cannot discover the subpackages."""

from setuptools import find_packages, setup

setup(packages=["armnn", *(f"armnn.{name}" for name in find_packages())])
