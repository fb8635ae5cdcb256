//! Writing the `colours` of a layout from the colours that a source's masks have, for the user to name.

use std::collections::{BTreeMap, BTreeSet};

use super::dataset::Files;
use crate::labels::{Colour, LabelTally, spread_order, unless_faulty};
use crate::{Dataset, LabelEncoding, Result, Role};

/// More colours than this are instances, or the blends of a lossy or resized mask.
const MAX_COLOURS: usize = 256;

/// Masks are read until they have this size in all, once decoded.
const MAX_TOTAL_BYTES: u64 = 4 << 30;

/// This many masks are opened in search of one that holds colours.
const MASKS_TRIED: usize = 64;

/// An optional field is given up once this many files have been opened for it and none holds it. Each may be remote.
const FILES_TRIED: usize = 2;

/// The colours other than black in the masks of one rule of the layout.
#[derive(Default)]
struct FoundColours {
    colours: BTreeSet<Colour>,
    /// Whether some masks were not read.
    is_partial: bool,
}

impl Files {
    /// The layout's text, with a table of `colours` added to each field whose masks hold colours without names.
    pub fn layout_text_with_colours(&self) -> Result<String> {
        let mut text = self.layout.document.text.to_string();
        // The fields that one template has made share its place in the text.
        let mut by_line_start = BTreeMap::<usize, FoundColours>::new();
        for (name, rule) in &self.layout.fields {
            if rule.meaning.role == Role::Labels && rule.meaning.colours.is_empty() {
                let line_start = text[..rule.files_span.start].rfind('\n').map_or(0, |newline| newline + 1);
                self.find_colours(name, by_line_start.entry(line_start).or_default())?;
            }
        }
        for (&line_start, found) in by_line_start.iter().rev() {
            text.insert_str(line_start, &found.as_toml());
        }
        Ok(text)
    }

    fn find_colours(&self, name: &str, found: &mut FoundColours) -> Result<()> {
        let field_number = self.layout.fields.get_index_of(name).expect("a field of the layout");
        let mut total_bytes = 0;
        let mut files_without_field = 0;
        let mut has_found_field = false;
        for (step, sample) in spread_order(self.sample_count()).enumerate() {
            if total_bytes == 0 && step >= MASKS_TRIED {
                break;
            }
            if total_bytes > MAX_TOTAL_BYTES || found.colours.len() > MAX_COLOURS {
                found.is_partial = true;
                break;
            }
            if !has_found_field && files_without_field == FILES_TRIED {
                break;
            }
            let Some(opened) = unless_faulty(self.own_field(sample, name))? else { continue };
            let Some(field) = opened else {
                files_without_field += usize::from(self.list.group_of(sample).fields[field_number].is_some());
                continue;
            };
            has_found_field = true;
            if field.encoding() != Some(LabelEncoding::Colours) {
                continue;
            }
            total_bytes += field.info().size_bytes();
            if let Some(tally) = unless_faulty(LabelTally::scan(&field).map_err(Into::into))? {
                found.colours.extend(tally.classes().into_iter().filter_map(|(id, _)| Colour::of_unnamed_id(id)));
            }
        }
        Ok(())
    }
}

impl FoundColours {
    /// Whole lines of TOML, or nothing if there are no colours.
    fn as_toml(&self) -> String {
        if self.colours.is_empty() {
            return String::new();
        }
        if self.colours.len() > MAX_COLOURS {
            return format!(
                "# The masks have over {MAX_COLOURS} colours. If those are the bytes of ids, add packed = true. If they \
                 are blends,\n# make the masks again without smoothing or lossy compression.\n"
            );
        }
        let entry = |(number, colour): (usize, &Colour)| format!("class{number} = \"{colour}\"");
        let entries: Vec<String> = (1..).zip(&self.colours).map(entry).collect();
        let masks = if self.is_partial { "some of the masks" } else { "the masks" };
        format!(
            "# The colours of {masks}, which become ids 1, 2 and so on. Give them their names. Black is the background,\n\
             # and so is a colour that you call `background`.\n\
             colours = {{ {} }}\n",
            entries.join(", ")
        )
    }
}
