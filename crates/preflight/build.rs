//! Stops a release build if it lacks a tool for the viewer or for libhdf5.

use std::env;
use std::path::Path;
use std::process::{Command, exit};

const WASM: &str = "wasm32-unknown-unknown";

/// What libhdf5 asks for.
const MIN_CMAKE: [u32; 2] = [3, 26];

fn output(program: &str, arguments: &[&str]) -> Option<String> {
    String::from_utf8(Command::new(program).args(arguments).output().ok()?.stdout).ok()
}

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("PROFILE").as_deref() != Ok("release") {
        return;
    }
    let folder = env::var_os("CARGO_MANIFEST_DIR").expect("set by Cargo");
    let root = Path::new(&folder).ancestors().nth(2).expect("this crate is in crates/");
    let pin = include_str!("../../Cargo.toml").lines().find_map(|line| line.strip_prefix("wasm-bindgen = \"="));
    let bindgen = format!("wasm-bindgen {}", pin.expect("it is pinned").trim_end_matches('"'));
    let is_new =
        |text: String| text.split([' ', '.']).skip(2).take(2).map(|part| part.parse().unwrap_or(0)).ge(MIN_CMAKE);
    let libraries = output("rustc", &["--print", "target-libdir", "--target", WASM]);
    let special = [
        ("CMake 3.26", output("cmake", &["--version"]).is_some_and(is_new)),
        ("Rust's wasm target", libraries.is_some_and(|folder| Path::new(folder.trim()).is_dir())),
        (&*bindgen, output("wasm-bindgen", &["--version"]).is_some_and(|text| text.trim() == bindgen)),
    ];
    let plain = ["trunk", "wasm-opt", "clang", "llvm-ar"].map(|tool| (tool, output(tool, &["--version"]).is_some()));
    let missing =
        Vec::from_iter(special.into_iter().chain(plain).filter(|(_, is_here)| !is_here).map(|(tool, _)| tool));
    if !missing.is_empty() {
        eprintln!("Building patchlens needs {}.", missing.join(", "));
        eprintln!("This installs what is missing under ~/.cache/patchlens, and puts it on PATH. Then try again.\n");
        eprintln!("    eval \"$('{}' env)\"", root.join("dev").display().to_string().replace('\'', r"'\''"));
        exit(1);
    }
}
