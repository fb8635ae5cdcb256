"""What the README's commands for installing rely on."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import tomllib
from conftest import ROOT


def test_cargo_install_finds_one_package_with_a_binary():
    """It looks in every folder but hidden ones and `target`, within the workspace or not."""
    found = []
    for folder, within, names in os.walk(ROOT):
        within[:] = [name for name in within if not name.startswith(".") and name != "target"]
        if "Cargo.toml" in names:
            manifest = tomllib.loads(Path(folder, "Cargo.toml").read_text())
            if "bin" in manifest or any(Path(folder, "src", name).exists() for name in ("main.rs", "bin")):
                found.append(manifest["package"]["name"])
    assert found == ["patchlens"]


def path_without(tool, folder):
    folder.mkdir()
    for programs in filter(Path.is_dir, map(Path, os.get_exec_path())):
        for program in programs.iterdir():
            if program.name != tool and not (folder / program.name).is_symlink():
                (folder / program.name).symlink_to(program.absolute())
    return str(folder)


def install(folder, path, before=""):
    """What `cargo install` prints, until it ends or gets to the crate that compiles C."""
    flags = '--locked --offline -j1 --color never --path crates/cli --root "$0" --target-dir "$0"'
    command = f"{before}\ncargo install {flags}"
    environment = {name: value for name, value in os.environ.items() if "CXX" not in name} | {"PATH": path}
    options = {"cwd": ROOT, "env": environment, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    lines = []
    with subprocess.Popen([shutil.which("bash"), "-c", command, folder], **options) as cargo:
        for line in cargo.stderr:
            lines.append(line.strip())
            if line.split()[:2] == ["Compiling", "cc"]:
                os.killpg(cargo.pid, signal.SIGKILL)
                break
    return lines, cargo.returncode


@pytest.mark.parametrize(
    ("tool", "need"), [("trunk", "trunk."), ("cmake", "CMake 3.26."), ("make", "the system's make.")]
)
def test_cargo_install_names_a_missing_tool_among_its_first_crates(tmp_path, tool, need):
    lines, status = install(tmp_path, path_without(tool, tmp_path / "tools"))
    assert status == 101
    assert any(line.startswith(f"Building patchlens needs {need}") for line in lines)
    assert sum(line.startswith("Compiling") for line in lines) <= 6


def test_cargo_install_goes_on_after_the_command_that_it_gave(tmp_path):
    path = path_without("trunk", tmp_path / "tools")
    (advice,) = [line for line in install(tmp_path, path)[0] if line.startswith("eval ")]
    assert install(tmp_path, path, advice)[0][-1].startswith("Compiling cc ")
