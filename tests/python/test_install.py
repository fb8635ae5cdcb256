"""What the README's commands for installing and testing rely on."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import tomllib
from conftest import ROOT, write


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


@pytest.fixture(scope="module")
def build_script(tmp_path_factory):
    program = tmp_path_factory.mktemp("build") / "build-script"
    subprocess.run(["rustc", "--edition=2024", "crates/cli/build.rs", "-o", program], cwd=ROOT, check=True)
    return program


def run_for_release(build_script, folder, path, before=""):
    """Runs the viewer's build script as Cargo would for a release, after a line of shell."""
    cargo = {"CARGO_MANIFEST_DIR": str(ROOT / "crates/cli"), "PROFILE": "release", "OUT_DIR": str(folder / "a/b/c")}
    command = [shutil.which("bash"), "-c", f'{before}\n"$0"', build_script]
    return subprocess.run(command, cwd=ROOT, env=os.environ | cargo | {"PATH": path}, capture_output=True, text=True)


@pytest.mark.parametrize("tool", ["trunk", "wasm-bindgen", "clang"])
def test_a_release_build_names_a_missing_tool(build_script, tmp_path, tool):
    result = run_for_release(build_script, tmp_path, path_without(tool, tmp_path / "tools"))
    assert result.returncode == 1
    assert result.stderr.startswith(f"Building the viewer of patchlens needs {tool}")


def test_a_release_build_goes_on_after_the_command_that_it_gave(build_script, tmp_path):
    path = path_without("wasm-opt", tmp_path / "tools")
    lines = run_for_release(build_script, tmp_path, path).stderr.splitlines()
    (advice,) = [line for line in lines if line.strip().startswith("eval ")]
    # This stands in for Trunk, which would take minutes.
    trunk = write(tmp_path / "stand-in/trunk", '#!/bin/sh\necho "trunk $1"\n')
    trunk.chmod(0o755)
    result = run_for_release(build_script, tmp_path, path, f"{advice}\nPATH={shlex.quote(str(trunk.parent))}:$PATH")
    assert (result.returncode, result.stderr) == (0, "trunk build\n")


def dependencies_of(package):
    command = ["cargo", "tree", "--locked", "--offline", "--prefix=none", "-p", package]
    return {line.split()[0] for line in subprocess.check_output(command, cwd=ROOT, text=True).splitlines() if line}


def test_the_rust_api_needs_neither_the_viewer_nor_its_tools():
    found = dependencies_of("patchlens-engine")
    assert "patchlens-pack" in found
    assert not found & {"patchlens", "patchlens-view", "axum", "wgpu", "leptos"}


def test_the_core_tests_link_no_libhdf5_gpu_or_server():
    found = dependencies_of("patchlens-core-tests")
    assert "patchlens-recipe" in found
    assert not found & {"hdf5-metno-sys", "wgpu", "axum", "rustls"}
