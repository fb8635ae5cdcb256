//! The one file that `split`, `stats` or `score` writes.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use patchlens_engine::Error;

#[derive(clap::Args)]
pub(super) struct OutputFile {
    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long, requires = "output")]
    overwrite: bool,
}

impl OutputFile {
    pub(super) fn path(&self) -> Option<&Path> {
        self.output.as_deref()
    }

    /// Refuses a file that cannot be written, before any time is spent on its content.
    pub(super) fn check(&self) -> Result<()> {
        let Some(path) = self.path() else { return Ok(()) };
        let cause = if path.is_dir() {
            "this is a folder; name a file"
        } else if path.exists() && !self.overwrite {
            "a file is already there; choose another name, or add --overwrite"
        } else if !folder_of(path).is_dir() {
            "its folder does not exist"
        } else {
            return Ok(());
        };
        Err(Error::request(format!("{}: {cause}", path.display())).into())
    }

    /// Writes the file, if there is one. It appears whole or not at all.
    pub(super) fn write(&self, text: &str) -> Result<()> {
        let Some(path) = self.path() else { return Ok(()) };
        let write = || {
            let mut file = tempfile::Builder::new().make_in(folder_of(path), |path| std::fs::File::create_new(path))?;
            file.write_all(text.as_bytes())?;
            if self.overwrite { file.persist(path) } else { file.persist_noclobber(path) }.map_err(|error| error.error)
        };
        write().with_context(|| format!("{}: cannot write", path.display()))?;
        Ok(())
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
