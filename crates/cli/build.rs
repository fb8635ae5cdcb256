//! Builds the viewer for a release binary to embed. A debug binary serves `dist/` from disk instead.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, exit};

/// What the viewer is built from.
const SOURCES: [&str; 6] = ["Cargo.lock", "Cargo.toml", "Trunk.toml", "index.html", "web", "crates"];

fn main() {
    let crate_folder = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").expect("set by Cargo"));
    let root = crate_folder.ancestors().nth(2).expect("this crate is in crates/");
    println!("cargo::rerun-if-changed=build.rs");
    let dist = if env::var("PROFILE").as_deref() == Ok("release") { build_viewer(root) } else { root.join("dist") };
    println!("cargo::rustc-env=PATCHLENS_DIST={}", dist.display());
}

fn build_viewer(root: &Path) -> PathBuf {
    SOURCES.iter().for_each(|source| println!("cargo::rerun-if-changed={}", root.join(source).display()));
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("set by Cargo"));
    let profile = out.ancestors().nth(3).unwrap_or(&out);
    let dist = profile.join("site");
    let mut trunk = Command::new("trunk");
    trunk.current_dir(root).args(["build", "--release", "--cargo-profile", "web", "--dist"]).arg(&dist);
    // This build holds the lock on its own target folder, and its flags are for the wrong target.
    trunk.env("CARGO_TARGET_DIR", profile.join("viewer"));
    for name in ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CARGO_BUILD_TARGET", "NO_COLOR"] {
        trunk.env_remove(name);
    }
    let problem = match trunk.stdout(std::io::stderr()).status() {
        Ok(status) if status.success() => return dist,
        Ok(_) => "trunk failed, as shown above".to_owned(),
        Err(cause) => format!("trunk did not start ({cause})"),
    };
    eprintln!("The viewer could not be built: {problem}.");
    eprintln!("In a checkout of patchlens, `eval \"$(./dev env)\"` puts the wasm tools on PATH.");
    exit(1);
}
