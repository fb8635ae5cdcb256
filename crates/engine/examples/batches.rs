//! Prints the shape of each batch that a recipe makes of a source.
//!
//! ```sh
//! cargo run -p patchlens-engine --example batches -- tests/fixtures/tiles image-batches
//! ```

use std::process::ExitCode;

use patchlens_engine::{Dataset, Loader, Result};

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [source, recipe] = arguments.as_slice() else {
        eprintln!("usage: batches SOURCE RECIPE");
        return ExitCode::FAILURE;
    };
    match print_batches(source, recipe) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn print_batches(source: &str, recipe: &str) -> Result<()> {
    let data = Dataset::builder(source).recipe(recipe).seed(7).open()?;
    for note in data.notes() {
        eprintln!("note: {note}");
    }

    let loader = Loader::builder(&data).batch_size(2).shuffle(true).build()?;
    for batch in loader.epoch(0) {
        let batch = batch?;
        println!("{}", batch.ids().join(", "));
        for (name, array) in batch.arrays() {
            println!("  {name}: {} {:?}", array.dtype(), array.shape());
        }
    }
    Ok(())
}
