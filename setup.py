"""Hands the build to CMake; the package's metadata is in pyproject.toml."""

import os
import shutil
import sys
from pathlib import Path

from setuptools import setup

CUDA_TOOLS = ["cuda-toolkit[nvcc,nvvm,crt,cccl,cudart]==13.0.*", "cmake>=3.25.2"]


def lacks_nvcc() -> bool:
    """Whether the CUDA back end is demanded on a machine that has no compiler for it."""
    is_demanded = os.environ.get("CHAINCORE_CUDA", "").upper() in ("ON", "1", "TRUE", "YES", "Y")
    return is_demanded and "CUDACXX" not in os.environ and shutil.which("nvcc") is None


# pip runs this file once to learn what the build needs, and again when that is installed.
build_needs = CUDA_TOOLS if lacks_nvcc() else []
cmake_args = []
for toolkit in (Path(folder, "nvidia", "cu13") for folder in sys.path if build_needs):
    if (toolkit / "bin" / "nvcc").exists():
        os.environ["CUDACXX"] = str(toolkit / "bin" / "nvcc")
        # NVIDIA's wheels have no lib64 and no libcudart.so, which nvcc and CMake look for.
        libraries = [str(toolkit / "lib"), os.environ.get("LIBRARY_PATH")]
        os.environ["LIBRARY_PATH"] = ":".join(filter(None, libraries))
        cmake_args.append(f"-DCUDA_CUDART={toolkit / 'lib' / 'libcudart.so.13'}")
        break

setup(cmake_source_dir=".", cmake_args=cmake_args, setup_requires=build_needs)
