//! Serves and saves the file that `--recipe` named. Saving it is the only write that the viewer's server makes.
//!
//! The file may also be changed in an editor while the server runs, so it is read anew for each request.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use patchlens_dataset::document::Document;
use patchlens_engine::internal::read_document;
use patchlens_protocol::session::Session;
use patchlens_recipe::Recipe;

/// An error response, with a reason for the page to show.
pub(super) struct Refusal {
    status: StatusCode,
    reason: String,
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, self.reason).into_response()
    }
}

/// Answers with the session, which tells the page what to open. The recipe's text is read again from its file if
/// possible, and is otherwise the text from when the server started, with the reason.
pub(super) async fn current_session(State(at_start): State<Arc<Session>>) -> Json<Session> {
    let mut session = Session::clone(&at_start);
    if let Some(recipe) = &mut session.recipe
        && at_start.can_save
    {
        match read_text(&at_start) {
            Ok(text) => recipe.text = text,
            Err(refusal) => session.recipe_error = Some(refusal.reason),
        }
    }
    Json(session)
}

/// Answers with the current text of the recipe's file.
pub(super) async fn current_text(State(session): State<Arc<Session>>) -> Result<String, Refusal> {
    read_text(&session)
}

/// Saves a new text. The request also has the text that the page started from, so that no other edit is overwritten.
pub(super) async fn save(
    State(session): State<Arc<Session>>,
    Json([old_text, new_text]): Json<[String; 2]>,
) -> Result<(), Refusal> {
    check_and_replace(recipe_path(&session)?, &old_text, &new_text)
        .map_err(|error| Refusal { status: StatusCode::CONFLICT, reason: format!("{error:#}") })
}

fn recipe_path(session: &Session) -> Result<&str, Refusal> {
    match &session.recipe {
        Some(recipe) if session.can_save => Ok(&recipe.name),
        _ => Err(Refusal {
            status: StatusCode::FORBIDDEN,
            reason: "the viewer was not started with a recipe file".into(),
        }),
    }
}

fn read_text(session: &Session) -> Result<String, Refusal> {
    match read_document("recipe", recipe_path(session)?) {
        Ok(document) => Ok(document.text.to_string()),
        Err(error) => Err(Refusal { status: StatusCode::NOT_FOUND, reason: error.message().to_string() }),
    }
}

fn check_and_replace(path: &str, old_text: &str, new_text: &str) -> anyhow::Result<()> {
    Recipe::parse(&Document::new(path, new_text), &[])?;
    replace(path, old_text, new_text).with_context(|| format!("{path} was not saved"))
}

/// Replaces the file atomically, and only if it still has `old_text`. If `path` is a symbolic link, its target is
/// replaced.
fn replace(path: &str, old_text: &str, new_text: &str) -> anyhow::Result<()> {
    let target = Path::new(path).canonicalize()?;
    ensure!(*read_document("recipe", path)?.text == *old_text, "it has changed since the viewer read it");
    let permissions = target.metadata()?.permissions();
    ensure!(!permissions.readonly(), "it is read-only");

    let mut file = tempfile::NamedTempFile::new_in(target.parent().unwrap_or(&target))?;
    file.write_all(new_text.as_bytes())?;
    file.as_file().set_permissions(permissions)?;
    file.as_file().sync_all()?;
    file.persist(target)?;
    Ok(())
}
