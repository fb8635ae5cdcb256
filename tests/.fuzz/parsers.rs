//! libFuzzer on the parser that `PARSER` names. See `./dev fuzz`.

#![no_main]

#[path = "../core/parsers.rs"]
mod parsers;

use std::sync::LazyLock;

static CHOSEN: LazyLock<String> = LazyLock::new(|| std::env::var("PARSER").expect("PARSER is set"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (_, parser) = parsers::ALL.into_iter().find(|(name, _)| *name == *CHOSEN).expect("PARSER names one");
    parser(bytes);
});
