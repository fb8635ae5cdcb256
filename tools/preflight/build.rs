//! Stops a release build if it lacks a tool for the viewer or for libhdf5.

use std::path::Path;
use std::process::{Command, exit};
use std::{env, fs};

const WASM: &str = "wasm32-unknown-unknown";

/// What libhdf5 asks for.
const MIN_CMAKE: [u32; 2] = [3, 26];

fn output(program: &str, arguments: &[&str]) -> Option<String> {
    String::from_utf8(Command::new(program).args(arguments).output().ok()?.stdout).ok()
}

fn is_missing(tool: &str) -> bool {
    output(tool, &["--version"]).is_none()
}

/// What `dev` does not install, unless a variable names another to use.
fn missing_from_system() -> Vec<&'static str> {
    let is_set = |part: &str| env::vars_os().any(|(name, _)| name.to_string_lossy().contains(part));
    let tools = [("c++", "CXX"), ("make", "CMAKE_GENERATOR")].into_iter();
    tools.filter(|(tool, other)| cfg!(unix) && !is_set(other) && is_missing(tool)).map(|(tool, _)| tool).collect()
}

fn missing_from_dev(root: &Path) -> Vec<String> {
    // `include_str!` would rebuild nearly every crate after each edit of that file.
    let manifest = fs::read_to_string(root.join("Cargo.toml")).expect("Cargo has read it");
    let pin = manifest.lines().find_map(|line| line.strip_prefix("wasm-bindgen = \"="));
    let bindgen = format!("wasm-bindgen {}", pin.expect("it is pinned").trim_end_matches('"'));
    let is_new =
        |text: String| text.split([' ', '.']).skip(2).take(2).map(|part| part.parse().unwrap_or(0)).ge(MIN_CMAKE);
    let libraries = output("rustc", &["--print", "target-libdir", "--target", WASM]);
    let special = [
        ("CMake 3.26", output("cmake", &["--version"]).is_some_and(is_new)),
        ("Rust's wasm target", libraries.is_some_and(|folder| Path::new(folder.trim()).is_dir())),
        (&*bindgen, output("wasm-bindgen", &["--version"]).is_some_and(|text| text.trim() == bindgen)),
    ];
    let plain = ["trunk", "wasm-opt", "clang", "llvm-ar"].map(|tool| (tool, !is_missing(tool)));
    special.into_iter().chain(plain).filter(|(_, is_here)| !is_here).map(|(tool, _)| tool.to_owned()).collect()
}

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("PROFILE").as_deref() != Ok("release") {
        return;
    }
    let folder = env::var_os("CARGO_MANIFEST_DIR").expect("set by Cargo");
    let root = Path::new(&folder).ancestors().nth(2).expect("this crate is in tools/");
    let (system, tools) = (missing_from_system(), missing_from_dev(root));
    if !system.is_empty() {
        eprintln!("Building patchlens needs the system's {}. On Debian or Ubuntu:\n", system.join(" and "));
        eprintln!("    sudo apt-get install build-essential\n");
    }
    if !tools.is_empty() {
        eprintln!("Building patchlens needs {}.", tools.join(", "));
        eprintln!("This installs what is missing under ~/.cache/patchlens, and puts it on PATH. Then try again.\n");
        eprintln!("    eval \"$('{}' env)\"", root.join("dev").display().to_string().replace('\'', r"'\''"));
    }
    if !(system.is_empty() && tools.is_empty()) {
        exit(1);
    }
}
