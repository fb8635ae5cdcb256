//! Builds the viewer for a release binary to embed. A debug binary serves `dist/` from disk instead.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, exit};

const WASM_TARGET: &str = "wasm32-unknown-unknown";

/// The programs that building the viewer runs, of which any version will do.
const PROGRAMS: [&str; 4] = ["trunk", "wasm-opt", "clang", "llvm-ar"];

/// What the viewer is built from, apart from the folders in `crates`.
const SOURCES: [&str; 5] = ["Cargo.lock", "Cargo.toml", "Trunk.toml", "index.html", "web"];

/// The folders in `crates` that the viewer is not built from. A change to any other builds it again.
const NATIVE_CRATES: [&str; 4] = ["cli", "pack", "python", "remote"];

fn main() {
    let crate_folder = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").expect("set by Cargo"));
    let root = crate_folder.ancestors().nth(2).expect("this crate is in crates/");
    println!("cargo::rerun-if-changed=build.rs");
    let site = if env::var("PROFILE").as_deref() == Ok("release") {
        stop_if_tools_are_missing(root);
        watch_sources(root);
        build_viewer(root)
    } else {
        root.join("dist")
    };
    println!("cargo::rustc-env=PATCHLENS_DIST={}", site.display());
}

/// Names the missing tools and the command that supplies them, which is clearer than the error that Trunk would give.
fn stop_if_tools_are_missing(root: &Path) {
    let mut missing = Vec::new();
    let wasm_libraries = output_of("rustc", &["--print", "target-libdir", "--target", WASM_TARGET]);
    if !wasm_libraries.is_some_and(|folder| Path::new(&folder).is_dir()) {
        missing.push("Rust's wasm target");
    }
    let bindgen = format!("wasm-bindgen {}", pinned_bindgen_version(root));
    if output_of("wasm-bindgen", &["--version"]).as_ref() != Some(&bindgen) {
        missing.push(&bindgen);
    }
    missing.extend(PROGRAMS.into_iter().filter(|program| output_of(program, &["--version"]).is_none()));
    if missing.is_empty() {
        return;
    }
    let dev_script = root.join("dev").display().to_string().replace('\'', r"'\''");
    eprintln!("Building the viewer of patchlens needs {}.", missing.join(", "));
    eprintln!("This installs what is missing under ~/.cache/patchlens, and puts it on PATH. Then try again.\n");
    eprintln!("    eval \"$('{dev_script}' env)\"");
    exit(1);
}

/// What a program prints, or `None` if it cannot be started.
fn output_of(program: &str, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program).args(arguments).output().ok()?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// The wasm-bindgen command must have exactly the version of the library, which the workspace's manifest pins.
fn pinned_bindgen_version(root: &Path) -> String {
    let manifest = std::fs::read_to_string(root.join("Cargo.toml")).expect("Cargo has read it");
    let pin = manifest.lines().find_map(|line| line.strip_prefix("wasm-bindgen = \"="));
    pin.expect("wasm-bindgen is pinned").trim_end_matches('"').to_owned()
}

fn watch_sources(root: &Path) {
    for source in SOURCES {
        println!("cargo::rerun-if-changed={}", root.join(source).display());
    }
    for entry in root.join("crates").read_dir().expect("this crate is in it").flatten() {
        if !NATIVE_CRATES.iter().any(|name| entry.file_name() == *name) {
            println!("cargo::rerun-if-changed={}", entry.path().display());
        }
    }
}

/// Runs Trunk, and returns the folder of the site that it made.
fn build_viewer(root: &Path) -> PathBuf {
    // This script's own output folder is `target/release/build/NAME/out`.
    let out_folder = PathBuf::from(env::var_os("OUT_DIR").expect("set by Cargo"));
    let release_folder = out_folder.ancestors().nth(3).unwrap_or(&out_folder);
    let site = release_folder.join("site");
    let mut trunk = Command::new("trunk");
    trunk.current_dir(root).args(["build", "--release", "--cargo-profile", "web", "--dist"]).arg(&site);
    // The build that runs this script holds the lock on its own target folder, and its flags are for the wrong target.
    trunk.env("CARGO_TARGET_DIR", release_folder.join("viewer"));
    for name in ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CARGO_BUILD_TARGET", "NO_COLOR"] {
        trunk.env_remove(name);
    }
    match trunk.stdout(std::io::stderr()).status() {
        Ok(status) if status.success() => return site,
        Ok(_) => eprintln!("The viewer could not be built: trunk failed, as shown above."),
        Err(cause) => eprintln!("The viewer could not be built: trunk did not start ({cause})."),
    }
    exit(1);
}
