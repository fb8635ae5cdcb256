//! Phrases the hints in an error message for someone who is using the page. A hint names the page's own control if
//! there is one, and never a flag by itself. Advice to pack becomes a complete command that can be pasted.

use patchlens_formats::browse::Browser;
use patchlens_hint::{Hint, Message};
use patchlens_protocol::session::Session;
use patchlens_view::{filter, shell};

/// What a suggested `patchlens pack` command takes as its input.
#[derive(Clone, Copy)]
pub(crate) enum PackTarget<'a> {
    WholeSource,
    /// The file that the node with this address lies in, as samples.
    File(&'a str),
    /// The file that the node with this address lies in, mirrored as a tree.
    FileAsTree(&'a str),
}

/// A message in the page's words.
pub(crate) fn for_page(message: &Message) -> String {
    message.worded(hint_for_page)
}

/// A message in the page's words, in which advice to pack has the arguments for `target`.
pub(crate) fn with_pack_command(message: &Message, session: &Session, target: PackTarget) -> String {
    message.worded(|hint| if *hint == Hint::Pack { pack_command(session, target) } else { hint_for_page(hint) })
}

/// The text of a health report, in the page's words. A report is the same whichever front end wrote it, so its advice on
/// the sample `id` is in the command's.
pub(crate) fn report_text_for_page(text: &str, id: &str) -> String {
    let hints = [Hint::WithoutSample { id: id.into() }, Hint::Overwrite];
    hints.iter().fold(text.to_owned(), |text, hint| text.replace(&hint.command_line(), &hint_for_page(hint)))
}

fn hint_for_page(hint: &Hint) -> String {
    match hint {
        Hint::Set { key, value } => match key.strip_prefix("fields.") {
            // The form has a control for each parameter of a step, but none for a choice among fields.
            Some(name) => format!("`fields = {{ {name} = {value:?} }}` at the top of the recipe's TOML"),
            None => format!("`{key}` set to {value}"),
        },
        Hint::Setting { key } => key.clone(),
        Hint::Where | Hint::Ids | Hint::Exclude | Hint::SkipFaultySamples => "the filter".into(),
        Hint::Condition { text } => format!("the filter {text}"),
        Hint::WithoutSample { id } => format!("the filter `{}`", filter::without_ids("", [id])),
        Hint::BatchSize => "batch size".into(),
        Hint::BatchesOfOne => "a batch size of 1".into(),
        Hint::Files => "the choice of files".into(),
        Hint::Layout => "the choice of layout".into(),
        Hint::Init | Hint::Pack => hint.command_line(),
        Hint::PackResuming | Hint::Resume => "the option of `patchlens pack` that resumes".into(),
        Hint::Overwrite => "the option of `patchlens pack` that overwrites".into(),
        Hint::SkipUnsupported => "the option of `patchlens pack` that skips what it cannot keep".into(),
        Hint::Memory => "the memory limit of `patchlens pack`".into(),
        Hint::TreeLayout => "the layout `tree`".into(),
    }
}

/// The command that packs `target`, phrased so that it fits into a sentence as a noun.
fn pack_command(session: &Session, target: PackTarget) -> String {
    let file = match target {
        PackTarget::WholeSource => None,
        PackTarget::File(address) | PackTarget::FileAsTree(address) => containing_file(address),
    };
    let archive_member = file.and_then(|file| file.rsplit_once("//")).map(|(_archive, member)| member);
    let input = match (archive_member, file) {
        (Some(member), _) => member.to_owned(),
        (None, Some(file)) if !session.is_file => format!("{}/{file}", session.source.trim_end_matches('/')),
        _ => session.source.clone(),
    };
    let stem = file_stem(file.unwrap_or(&session.name));
    let output = if input.ends_with(".zarr") { format!("{stem}-packed.zarr") } else { format!("{stem}.zarr") };

    let input = shell::operand(&input);
    let output = shell::operand(&output);
    let mut words = vec!["patchlens", "pack", &input, "-o", &output];
    if file.is_some() && matches!(target, PackTarget::FileAsTree(_)) {
        words.extend(["--layout", "tree"]);
    }
    let command = shell::line(&words);
    if archive_member.is_some() { format!("extracting it and running `{command}`") } else { format!("`{command}`") }
}

/// The address of the file or the Zarr folder that a node lies in, or `None` if that is the whole source.
fn containing_file(address: &str) -> Option<&str> {
    let mut file = address.rsplit_once("//").map_or(address, |(file, _inside)| file);
    // A Zarr folder is addressed by its metadata file, so drop that file's name.
    if let Some((folder, name)) = file.rsplit_once('/')
        && Browser::is_zarr_marker(name)
    {
        file = folder;
    }
    if Browser::is_zarr_marker(file) { None } else { Some(file) }
}

/// A path's last part, up to its first dot.
fn file_stem(path: &str) -> &str {
    let name = path.rsplit_once('/').map_or(path, |(_folder, name)| name);
    name.split_once('.').map_or(name, |(stem, _extensions)| stem)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn advice(target: PackTarget) -> String {
        let session = Session { name: "knees".into(), source: "data/knees/".into(), ..Session::default() };
        with_pack_command(&Message::from("try ").hint(Hint::Pack), &session, target)
    }

    #[test]
    fn advice_to_pack_names_what_was_being_read() {
        assert_eq!(advice(PackTarget::WholeSource), "try `patchlens pack data/knees/ -o knees.zarr`");
        assert_eq!(
            advice(PackTarget::File("a/b c.h5//g/x")),
            "try `patchlens pack 'data/knees/a/b c.h5' -o 'b c.zarr'`"
        );
        assert_eq!(
            advice(PackTarget::FileAsTree("all.tar//b.nii.gz//")),
            "try extracting it and running `patchlens pack b.nii.gz -o b.zarr --layout tree`"
        );
        assert_eq!(
            advice(PackTarget::File("old.zarr/zarr.json//0")),
            "try `patchlens pack data/knees/old.zarr -o old-packed.zarr`"
        );
    }

    #[test]
    fn no_hint_is_a_flag() {
        let field = Hint::Set { key: "fields.image".into(), value: "t1".into() };
        assert_eq!(for_page(&field.into()), "`fields = { image = \"t1\" }` at the top of the recipe's TOML");
        for hint in [Hint::Ids, Hint::Files, Hint::Layout, Hint::SkipFaultySamples, Hint::PackResuming, Hint::Overwrite]
        {
            assert!(!for_page(&hint.into()).contains("--"));
        }
        let stored = Message::from("leave it out with ").hint(Hint::WithoutSample { id: "a b".into() }).to_string();
        assert_eq!(report_text_for_page(&stored, "a b"), "leave it out with the filter `\"id!=a b\"`");
    }

    #[test]
    fn a_hint_names_the_pages_control_if_there_is_one() {
        let padding = Hint::Set { key: "pad".into(), value: "true".into() };
        assert_eq!(
            for_page(&Message::from("use a smaller shape or ").hint(padding)),
            "use a smaller shape or `pad` set to true"
        );
        assert_eq!(
            for_page(&Message::from("edit what ").hint(Hint::Init).then(" writes")),
            "edit what `patchlens init` writes"
        );
    }
}
