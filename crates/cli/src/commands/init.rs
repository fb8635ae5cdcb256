//! `patchlens init`, which writes a layout or a recipe as TOML with comments, for the user to edit.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use patchlens_dataset::document::{Document, unknown};
use patchlens_dataset::{
    Dataset, Description, Error as DatasetError, Files, LAYOUT_FILE, Layout, LayoutChoice, abridged,
};
use patchlens_engine::Error;
use patchlens_engine::internal::{Base, Hdf5Backend, Location, layout_named};
use patchlens_formats::shape_text;
use patchlens_recipe::Recipe;

use crate::report::{self, counted, printing_waits, quoted};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The files whose layout is wanted
    #[arg(required_unless_present = "recipe")]
    source: Option<PathBuf>,
    /// Write this built-in recipe instead
    #[arg(long, value_name = "R")]
    recipe: Option<String>,
    /// Write this built-in layout, rather than the one that fits
    #[arg(long, value_name = "L", conflicts_with = "recipe")]
    layout: Option<String>,
    /// A new file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// The layout to start from where no built-in one fits.
const BLANK_LAYOUT: &str = r#"version = 1

[fields.image]
files = "{split}/{id}.h5"  # what is in braces becomes a column, and {id} tells the samples apart
path = "image"             # the array within an HDF5 or npz file
axes = "zyx"

# [fields.mask]
# files = "{split}/{id}_mask.h5"
# role = "labels"
"#;

/// The field to start from where files look like masks, and their images are not known.
const MASK_FIELD_TO_EDIT: &str = r#"# To pair them, remove any `id` line above, and let both fields' `files` capture the same {id}.
# [fields.mask]
# files = "**/{id}_mask.png"
# role = "labels"
"#;

pub(crate) fn run(arguments: Arguments) -> Result<()> {
    let output = arguments.output.as_deref();
    if let Some(name) = &arguments.recipe {
        return write_or_print(&recipe_text(name)?, output, Path::new("recipe.toml"));
    }
    let source = arguments.source.as_deref().expect("clap requires a source unless there is a recipe");
    let folder = if source.is_dir() { source } else { source.parent().unwrap_or(source) };
    write_or_print(&layout_text(source, arguments.layout.as_deref())?, output, &folder.join(LAYOUT_FILE))
}

/// Writes `text` to a new file at `output`, or else prints it and suggests saving it at `usual_path`.
fn write_or_print(text: &str, output: Option<&Path>, usual_path: &Path) -> Result<()> {
    let Some(path) = output else {
        std::io::stdout().write_all(text.as_bytes())?;
        report::say(format_args!("To save this, add -o {}", quoted(usual_path)));
        return Ok(());
    };
    let written = write_new_file(path, text);
    if written.as_ref().is_err_and(|cause| cause.kind() == ErrorKind::AlreadyExists) {
        let refusal = "a file is already there, and is never replaced; choose another name";
        return Err(Error::request(format!("{}: {refusal}", path.display())).into());
    }
    written.with_context(|| format!("{}: cannot write", path.display()))?;
    Ok(writeln!(std::io::stdout(), "Wrote {}.", path.display())?)
}

/// Leaves no file if the write fails, since part of a layout could be taken for the whole.
fn write_new_file(path: &Path, text: &str) -> std::io::Result<()> {
    let written = File::create_new(path)?.write_all(text.as_bytes());
    if written.is_err() {
        // The write's error is the one to report.
        std::fs::remove_file(path).ok();
    }
    written
}

/// One line of TOML comment. Control characters become spaces, so that a line break in a name cannot end the comment.
fn comment(line: &str) -> String {
    format!("# {}\n", line.replace(char::is_control, " "))
}

/// A built-in recipe, with the first sentence of each step's documentation above its `op`.
fn recipe_text(name: &str) -> Result<String> {
    let Some(document) = Recipe::built_in(name) else {
        return Err(Error::request(unknown("recipe", name, &Recipe::built_in_names())).into());
    };
    let recipe = Recipe::parse(&document, &[])?;
    let mut text = comment(&format!(
        "The built-in recipe {}. Run your copy with --recipe FILE; docs/recipes.md lists every step.",
        document.name
    ));
    for line in document.text.lines() {
        if let Some(step) = recipe.steps().iter().find(|step| line == format!("op = \"{}\"", step.declaration.op)) {
            let first_sentence = step.declaration.doc.split_inclusive(". ").next().unwrap_or("").trim();
            text += &format!("# {first_sentence}\n");
        }
        text += &format!("{line}\n");
    }
    Ok(text)
}

/// The text of the built-in layout `name`, or else of the one that fits the source. For a store, it is the layout that
/// the store was packed with. If no layout fits, it is a template to fill in.
fn layout_text(source: &Path, name: Option<&str>) -> Result<String> {
    let choice = match name {
        Some(name) => LayoutChoice::Given(Box::new(layout_named(name)?)),
        None => LayoutChoice::Detected,
    };
    match Location::open(source, &[], printing_waits())?
        .open_dataset(choice, Hdf5Backend::InPlace)
        .map(|opened| opened.base)
    {
        Ok(Base::Files(files)) if name.is_none() => detected_layout_text(source, &files),
        Ok(Base::Files(files)) => built_in_text(&files),
        Ok(Base::Store(store)) => Ok(store.root().layout.toml.clone()),
        Err(error) => {
            let Some(DatasetError::NoLayout { contents, .. }) = error.dataset_error() else {
                return Err(error.into());
            };
            let heading = format!(
                "No built-in layout fits {contents}. Edit this to describe them; docs/layouts.md lists every key."
            );
            Ok(comment(&heading) + BLANK_LAYOUT)
        }
    }
}

/// The layout that was detected, with a field for the files that it took as images and that may be masks.
fn detected_layout_text(source: &Path, files: &Files) -> Result<String> {
    let Some(suspected) = files.suspected_masks() else { return built_in_text(files) };
    let example = suspected.example;
    Ok(match suspected.layout {
        Some(toml) => {
            let name = &files.layout().document.name;
            comment(&format!("This pairs {example} and its like with images, which is a guess from their names."))
                + &comment(&format!("If they are samples, start from `patchlens init SOURCE --layout {name}` instead."))
                + &comment("docs/layouts.md lists every key.")
                + "\n"
                + &with_colours(source, toml)?
        }
        None => {
            built_in_text(files)?
                + "\n"
                + &comment(&format!("{example} may be a mask, but no rule was found that leads to its image."))
                + MASK_FIELD_TO_EDIT
        }
    })
}

/// A layout for `source`, with a table of its masks' colours if they have any.
fn with_colours(source: &Path, toml: String) -> Result<String> {
    let layout = Layout::parse(Document::new(LAYOUT_FILE, &toml)).map_err(DatasetError::from)?;
    let location = Location::open(source, &[], printing_waits())?;
    match location.open_dataset(LayoutChoice::Given(Box::new(layout)), Hdf5Backend::InPlace).map(|opened| opened.base) {
        Ok(Base::Files(files)) => Ok(files.layout_text_with_colours()?),
        // The layout is only a guess, and the user can mend it.
        _ => Ok(toml),
    }
}

fn built_in_text(files: &Files) -> Result<String> {
    Ok(findings_comment(files) + "\n" + &files.layout_text_with_colours()?)
}

/// A TOML comment on what the layout finds in the files: the number of samples, and the first one's fields and columns.
fn findings_comment(files: &Files) -> String {
    let mut text = comment(&format!(
        "The built-in layout {}, which finds {} here; docs/layouts.md lists every key.",
        files.layout().document.name,
        counted(files.sample_count() as u64, "sample")
    ));
    let Ok(first) = Description::of(files, &[0]) else { return text };
    text += &comment(&format!("The first is {}, with:", first.ids[0]));
    for (name, field) in &first.fields {
        let variant = &field.variants[0];
        let shape = shape_text(&variant.shape);
        text += &comment(&format!("  {name}: {} {shape}, axes = \"{}\"", variant.dtype, variant.geometry.axes));
    }
    if !first.columns.is_empty() {
        text += &comment(&format!("  the columns {}", abridged(first.columns.keys())));
    }
    text
}
