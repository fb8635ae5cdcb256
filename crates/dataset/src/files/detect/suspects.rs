//! Files that a layout took as images although their names suggest masks, and a layout that would pair them.
//!
//! The layout is worked out from one suspect and the image whose name is most like its own. It is offered only if it
//! then finds an image for at least half of the suspects.

use super::photograph::is_photograph;
use crate::Layout;
use crate::document::Document;
use crate::files::dataset::Files;
use crate::files::discover::discover;
use crate::files::file::ListedFile;
use crate::files::group::FileGroup;
use crate::lookup::stem;

/// How many suspects are tried as the model for a layout.
const MODELS_TRIED: usize = 3;

/// What sets a prefix or a suffix off from the rest of a name.
const SEPARATORS: [char; 4] = ['_', '-', '.', ' '];

/// Words that tell a folder of images from those of depths or instances, whose files have the same names.
const IMAGE_WORDS: [&str; 3] = ["image", "img", "rgb"];

/// The field that a suggested layout makes of the suspects.
struct SuggestedField {
    name: &'static str,
    /// The lines that follow its `files`.
    keys: &'static str,
}

const MASK_FIELD: SuggestedField = SuggestedField {
    name: "mask",
    keys: r#"role = "labels"
# classes = ["road", "car"]  # the names of ids 1, 2 and so on
# optional = true            # if any image may have no mask
"#,
};

/// For suspects that are photographs, as the clean images of a denoising set are.
const TARGET_FIELD: SuggestedField = SuggestedField { name: "target", keys: "role = \"image\"\n" };

/// What [`Files::suspected_masks`] finds.
pub struct SuspectedMasks {
    /// One of the files that may be masks.
    pub example: String,
    /// The text of a layout that pairs them with their images, if one was found.
    pub layout: Option<String>,
}

/// The files of a layout's first field, divided by its `doubt`.
#[derive(Default)]
pub(in crate::files) struct Suspects<'a> {
    pub(in crate::files) masks: Vec<&'a ListedFile>,
    images: Vec<&'a ListedFile>,
}

impl<'a> Suspects<'a> {
    pub(in crate::files) fn among(layout: &Layout, groups: &'a [FileGroup]) -> Self {
        let files = || groups.iter().filter_map(FileGroup::first_field).map(|files| &files.main);
        let (masks, images): (Vec<_>, Vec<_>) = files().partition(|file| file.fits(&layout.detect.doubt));
        if masks.is_empty() || files().any(|file| file.fits(&layout.detect.doubt_unless)) {
            return Self::default();
        }
        Self { masks, images }
    }

    /// The layout that pairs files as `mask` pairs with its likeliest image, if that suits the other suspects.
    fn layout_after(&self, mask: &ListedFile, field: &SuggestedField) -> Option<String> {
        let models = self.images.iter().filter_map(|image| Model::new(image, mask));
        let toml = models.max_by_key(Model::likeness)?.layout_text(field);
        let layout = Layout::parse(Document::new("suspected", &toml)).ok()?;
        let files: Vec<ListedFile> = self.images.iter().chain(&self.masks).map(|&file| file.clone()).collect();
        let discovery = discover(&layout, &files);
        let pair_count = discovery.groups.iter().filter(|group| group.fields.iter().all(Option::is_some)).count();
        if discovery.conflict.is_none() && 2 * pair_count >= self.masks.len() { Some(toml) } else { None }
    }
}

impl Files {
    /// What the layout took as images although their names suggest masks, if there are any.
    pub fn suspected_masks(&self) -> Option<SuspectedMasks> {
        let suspects = Suspects::among(&self.layout, &self.list.groups);
        let first = suspects.masks.first()?;
        let example = first.key.clone();
        let field = if is_photograph(first, &self.layout, &self.opener) { TARGET_FIELD } else { MASK_FIELD };
        let layout = suspects.masks.iter().take(MODELS_TRIED).find_map(|mask| suspects.layout_after(mask, &field));
        Some(SuspectedMasks { example, layout })
    }
}

/// An image and a mask that may belong together, and what their paths share.
struct Model<'a> {
    image: &'a ListedFile,
    mask: &'a ListedFile,
    /// The part of the image's name that the mask's has too.
    id: &'a str,
    /// How many folders are the same at the start of both paths, and how many of the rest at their end.
    outer_folders: usize,
    inner_folders: usize,
}

impl<'a> Model<'a> {
    fn new(image: &'a ListedFile, mask: &'a ListedFile) -> Option<Self> {
        let id = shared_part(stem(image.name()), stem(mask.name()))?;
        let image_folders = folders_of(image);
        let mask_folders = folders_of(mask);
        let outer_folders = image_folders.iter().zip(&mask_folders).take_while(|(a, b)| a == b).count();
        let from_the_end = image_folders[outer_folders..].iter().rev().zip(mask_folders[outer_folders..].iter().rev());
        let inner_folders = from_the_end.take_while(|(a, b)| a == b).count();
        Some(Self { image, mask, id, outer_folders, inner_folders })
    }

    /// The longer id is the likelier, then the nearer folder, and then one that is named after images.
    fn likeness(&self) -> [usize; 3] {
        let folder = self.image.folder().to_lowercase();
        let image_words = IMAGE_WORDS.iter().filter(|&&word| folder.contains(word)).count();
        [self.id.len(), self.outer_folders + self.inner_folders, image_words]
    }

    /// The path of the image or of the mask, with captures in place of what the two share.
    fn pattern_of(&self, file: &ListedFile) -> String {
        let folders = folders_of(file);
        let own_folders = folders[self.outer_folders..folders.len() - self.inner_folders].concat();
        let inner = if self.inner_folders > 0 { "{subfolder:**}/" } else { "" };
        let name = file.name();
        let id_start = word_position(name, self.id).unwrap_or(0);
        let before_id = &name[..id_start];
        let after_id = name[id_start..].strip_prefix(self.id).unwrap_or("");
        format!("{{folder:**}}/{own_folders}{inner}{before_id}{{id}}{after_id}")
    }

    fn layout_text(&self, field: &SuggestedField) -> String {
        let SuggestedField { name, keys } = field;
        let image = toml::Value::from(self.pattern_of(self.image));
        let mask = toml::Value::from(self.pattern_of(self.mask));
        format!(
            r#"version = 1
from_path = "**/{{split:train|training|val|valid|validation|test|testing}}/**/*"
unlabelled = {{ field = "{name}" }}  # a whole split may have no {name}s

[fields.image]
files = {image}
except = {mask}
role = "image"

[fields.{name}]
files = {mask}
{keys}"#
        )
    }
}

/// The folders of a file's path, each with its slash.
fn folders_of(file: &ListedFile) -> Vec<&str> {
    file.folder().split_inclusive('/').collect()
}

/// Where `name` first has `words` with a separator, or nothing, on either side.
fn word_position(name: &str, words: &str) -> Option<usize> {
    name.match_indices(words).map(|(start, _)| start).find(|&start| {
        let before = &name[..start];
        let after = &name[start + words.len()..];
        (before.is_empty() || before.ends_with(SEPARATORS)) && (after.is_empty() || after.starts_with(SEPARATORS))
    })
}

/// The image's name if the mask's holds it, or else the longest start or end of it, in whole words, that the mask's has.
fn shared_part<'a>(image: &'a str, mask: &str) -> Option<&'a str> {
    if word_position(mask, image).is_some() {
        return Some(image);
    }
    let separators = || image.match_indices(SEPARATORS).map(|(position, _)| position);
    let starts = separators().filter(|&end| mask.starts_with(&image[..=end])).map(|end| &image[..end]);
    let ends = separators().filter(|&start| mask.ends_with(&image[start..])).map(|start| &image[start + 1..]);
    starts.chain(ends).filter(|part| !part.is_empty()).max_by_key(|part| part.len())
}
