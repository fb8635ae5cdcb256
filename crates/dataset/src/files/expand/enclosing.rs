//! Finding the folders that only enclose a dataset, for which `.../` stands at the start of a pattern.

use std::borrow::Cow;

use crate::Layout;
use crate::files::file::{ListedFile, any_fits};
use crate::layout::Pattern;

/// `layout`, with `.../` standing for the folders that enclose the files of its fields.
///
/// A folder is passed over while it is the only one that has such files, and the first field can do without it. Files
/// that lie beside it, such as a preview, do not count.
pub(in crate::files) fn with_enclosing_folder<'a>(layout: &'a Layout, files: &[ListedFile]) -> Cow<'a, Layout> {
    if !layout.first_field().files.iter().any(Pattern::starts_below_enclosing_folder) {
        return Cow::Borrowed(layout);
    }
    let mut folders = vec![""];
    while let Some(folder) = only_subfolder(folders[folders.len() - 1], layout, files) {
        folders.push(folder);
    }
    for folder in folders[1..].iter().rev() {
        let enclosed = enclosed_in(folder, layout);
        if any_fits(files, &enclosed.first_field().files) {
            return Cow::Owned(enclosed);
        }
    }
    Cow::Borrowed(layout)
}

/// The subfolder of `parent` that has files of the layout's fields, if there is just one.
fn only_subfolder<'a>(parent: &str, layout: &Layout, files: &'a [ListedFile]) -> Option<&'a str> {
    let mut found = None;
    for file in files {
        let Some(slash) = file.path.strip_prefix(parent).and_then(|rest| rest.find('/')) else { continue };
        let subfolder = &file.path[..=parent.len() + slash];
        if found == Some(subfolder) || !layout.fields.values().any(|rule| file.fits(&rule.files)) {
            continue;
        }
        if found.is_some() {
            return None;
        }
        found = Some(subfolder);
    }
    found
}

fn enclosed_in(folder: &str, layout: &Layout) -> Layout {
    let mut layout = layout.clone();
    let of_fields = layout.fields.values_mut().flat_map(|rule| &mut rule.files);
    let of_table = layout.table.iter_mut().flat_map(|table| &mut table.files);
    let of_unlabelled = layout.unlabelled.iter_mut().flat_map(|rule| &mut rule.files);
    let detect = &mut layout.detect;
    let others = [
        &mut layout.lists,
        &mut layout.from_path,
        &mut detect.files,
        &mut detect.without,
        &mut detect.most,
        &mut detect.doubt,
        &mut detect.doubt_unless,
    ];
    let others = others.into_iter().chain(layout.sidecars.values_mut()).flatten();
    for pattern in of_fields.chain(of_table).chain(of_unlabelled).chain(others) {
        pattern.set_enclosing_folder(folder);
    }
    layout
}
