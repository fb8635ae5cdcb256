//! `patchlens init`.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use patchlens_dataset::document::unknown;
use patchlens_dataset::{Dataset, Description, LAYOUT_FILE, LayoutChoice, abridged};
use patchlens_formats::shape_text;
use patchlens_recipe::Recipe;

use crate::open::{self, Hdf5, Opened};
use crate::place::Place;
use crate::report::{self, Usage};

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

/// Where no built-in layout fits, there is still something to start from.
const BLANK_LAYOUT: &str = r#"version = 1

[fields.image]
files = "{split}/{id}.h5"  # what is in braces becomes a column, and {id} tells the samples apart
path = "image"             # the array within an HDF5 or npz file
axes = "zyx"

# [fields.mask]
# files = "{split}/{id}_mask.h5"
# role = "labels"
"#;

pub(crate) fn run(arguments: Arguments) -> Result<()> {
    let (text, place) = match (&arguments.recipe, &arguments.source) {
        (Some(name), _) => (recipe(name)?, PathBuf::from("recipe.toml")),
        (None, Some(source)) => {
            let folder = if source.is_dir() { source } else { source.parent().unwrap_or(source) };
            (layout(source, arguments.layout.as_deref())?, folder.join(LAYOUT_FILE))
        }
        (None, None) => unreachable!("clap requires one"),
    };
    let Some(path) = &arguments.output else {
        std::io::stdout().write_all(text.as_bytes())?;
        report::say(&format!("To save this, add -o {}", report::quoted(&place)));
        return Ok(());
    };
    match File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes())) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Err(Usage(format!(
            "{}: a file is already there, and is never replaced; choose another name",
            path.display()
        ))
        .into()),
        written => {
            written.with_context(|| format!("{}: cannot write", path.display()))?;
            Ok(writeln!(std::io::stdout(), "Wrote {}.", path.display())?)
        }
    }
}

/// A name from the data must not end the comment that it stands in.
fn commented(lines: &[String]) -> String {
    lines.iter().map(|line| format!("# {}\n", line.replace(char::is_control, " "))).collect()
}

fn recipe(name: &str) -> Result<String> {
    let document = Recipe::built_in(name).ok_or_else(|| Usage(unknown("recipe", name, &Recipe::built_in_names())))?;
    let recipe = Recipe::parse(&document, &[])?;
    let explained = |line: &str| {
        let step = recipe.steps().iter().find(|step| line == format!("op = \"{}\"", step.declaration.op));
        let sentence = step.map(|step| step.declaration.doc.split_inclusive(". ").next().unwrap_or("").trim());
        sentence.map_or_else(|| format!("{line}\n"), |sentence| format!("# {sentence}\n{line}\n"))
    };
    let head = format!(
        "The built-in recipe {}. Run your copy with --recipe FILE; docs/recipes.md lists every step.",
        document.name
    );
    Ok(commented(&[head]) + &document.text.lines().map(explained).collect::<String>())
}

fn layout(source: &Path, name: Option<&str>) -> Result<String> {
    let choice = name.map_or(Ok(LayoutChoice::Detected), open::layout)?;
    let files = match open::source(&Place::open(source, &[])?, choice, Hdf5::InPlace) {
        Ok(Opened::Files(files)) => files,
        Ok(Opened::Store(store)) => return Ok(store.root().layout.toml.clone()),
        Err(error) => {
            let Some(patchlens_dataset::Error::NoLayout { contents, .. }) = error.downcast_ref() else {
                return Err(error);
            };
            let head = format!(
                "No built-in layout fits {contents}. Edit this to describe them; docs/layouts.md lists every key."
            );
            return Ok(commented(&[head]) + BLANK_LAYOUT);
        }
    };
    let (document, count) = (&files.layout().document, report::counted(files.sample_count() as u64, "sample"));
    let mut lines = vec![format!(
        "The built-in layout {}, which finds {count} here; docs/layouts.md lists every key.",
        document.name
    )];
    if let Ok(first) = Description::of(&*files, &[0]) {
        lines.push(format!("The first is {}, with:", first.ids[0]));
        for (name, form) in first.fields.iter().map(|(name, field)| (name, &field.forms[0])) {
            lines.push(format!(
                "  {name}: {} {}, axes = \"{}\"",
                form.dtype,
                shape_text(&form.shape),
                form.geometry.axes
            ));
        }
        lines.extend((!first.columns.is_empty()).then(|| format!("  the columns {}", abridged(first.columns.keys()))));
    }
    Ok(commented(&lines) + "\n" + &document.text)
}
