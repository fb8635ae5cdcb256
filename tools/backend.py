"""What pip builds a checkout with: maturin, after `dev` has installed the tools for libhdf5 and the viewer."""

import os
import shlex
import subprocess
from pathlib import Path
from typing import Any

import maturin


def _find_tools() -> None:
    export = subprocess.check_output([Path(__file__).parents[1] / "dev", "env"], text=True)
    os.environ["PATH"] = shlex.split(export)[1].removeprefix("PATH=")


def build_wheel(*arguments: Any, **options: Any) -> str:
    _find_tools()
    return str(maturin.build_wheel(*arguments, **options))


def build_editable(*arguments: Any, **options: Any) -> str:
    _find_tools()
    return str(maturin.build_editable(*arguments, **options))


def build_sdist(*arguments: Any, **options: Any) -> str:
    _find_tools()
    return str(maturin.build_sdist(*arguments, **options))
