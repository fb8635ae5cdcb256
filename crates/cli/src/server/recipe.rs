//! The file that `--recipe` named, which may be edited while the server runs. Saving it is the server's one write.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use patchlens_dataset::document::Document;
use patchlens_protocol::session::Session;
use patchlens_recipe::Recipe;

use crate::open;

fn file_of(session: &Session) -> Result<&str, (StatusCode, String)> {
    let file = session.recipe.as_ref().filter(|_| session.can_save).map(|recipe| &*recipe.name);
    file.ok_or((StatusCode::FORBIDDEN, "the viewer was not started with --recipe FILE".into()))
}

pub(super) async fn text(State(session): State<Arc<Session>>) -> Result<String, (StatusCode, String)> {
    let document = open::document("recipe", file_of(&session)?);
    document.map(|document| document.text.to_string()).map_err(|cause| (StatusCode::NOT_FOUND, format!("{cause:#}")))
}

pub(super) async fn session(State(first): State<Arc<Session>>) -> Json<Session> {
    let mut session = Session::clone(&first);
    session.recipe.iter_mut().zip(text(State(first)).await).for_each(|(recipe, text)| recipe.text = text);
    Json(session)
}

/// Takes the text that the page started from, and the new one.
pub(super) async fn save(
    State(session): State<Arc<Session>>,
    Json([old, new]): Json<[String; 2]>,
) -> Result<(), (StatusCode, String)> {
    replace(file_of(&session)?, &old, &new).map_err(|error| (StatusCode::CONFLICT, format!("{error:#}")))
}

/// All at once, and never over what someone else has written.
fn replace(name: &str, old: &str, new: &str) -> anyhow::Result<()> {
    Recipe::parse(&Document::new(name, new), &[])?;
    let write = || {
        let path = Path::new(name).canonicalize()?;
        anyhow::ensure!(
            *open::document("recipe", name)?.text == *old,
            "it has changed since the viewer read it; download the recipe, or reload the page to save over it"
        );
        let permissions = path.metadata()?.permissions();
        anyhow::ensure!(!permissions.readonly(), "it is read-only");
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        file.write_all(new.as_bytes())?;
        file.as_file().set_permissions(permissions)?;
        file.as_file().sync_all()?;
        Ok(file.persist(path).map(drop)?)
    };
    write().with_context(|| format!("{name} was not saved"))
}
