"""What the README's commands for installing rely on."""

import os
from pathlib import Path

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
