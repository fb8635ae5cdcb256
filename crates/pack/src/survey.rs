//! A look at every sample's metadata before anything is written, so that a bad file costs seconds and not hours.

use indexmap::IndexMap;
use patchlens_dataset::{Dataset, Files, Role, Schema, abridged};
use patchlens_formats::shape_text;

use crate::Result;

/// A segment ends at whichever of these it reaches first. Its metadata is read whole, so it must stay small.
const SEGMENT_SAMPLES: usize = 32;
const SEGMENT_BYTES: u64 = 8 << 30;

pub struct Survey {
    /// Less the optional fields that no sample has.
    pub schema: Schema,
    /// What was assumed, what is left out, and what looks odd.
    pub notes: Vec<String>,
    /// Each sample's number and decoded size.
    samples: Vec<(usize, u64)>,
}

impl Survey {
    pub fn new(files: &Files, samples: &[usize], mut progress: impl FnMut()) -> Result<Self> {
        files.require_files(samples)?;
        let mut schema = files.schema().clone();
        let mut remarks: IndexMap<String, Vec<String>> = IndexMap::new();
        let lacking = |name: &str| format!("there is no `{name}`");
        let (mut sizes, mut usual_axes) = (Vec::new(), IndexMap::new());
        for &sample in samples {
            let id = files.entry(sample)?.id;
            let mut remark = |text: String| remarks.entry(text).or_default().push(id.clone());
            let (mut size_bytes, mut images, mut labels) = (0u64, Vec::new(), Vec::new());
            for name in schema.fields.keys() {
                let Some(field) = files.field(sample, name)? else {
                    remark(lacking(name));
                    continue;
                };
                size_bytes = size_bytes.saturating_add(field.info().size_bytes());
                let usual = usual_axes.entry(name.clone()).or_insert_with(|| field.geometry.axes.clone());
                if *usual != field.geometry.axes {
                    remark(format!("the axes of `{name}` are taken as {}, not {usual}", field.geometry.axes));
                }
                match field.meaning.role {
                    Role::Image => images.push(field),
                    Role::Labels => labels.push((name, field)),
                    Role::Array => {}
                }
            }
            for (name, field) in labels {
                if let Some(image) = images.first().filter(|_| !images.iter().any(|image| image.shares_grid(&field))) {
                    let [own, image] = [&field, image].map(|field| shape_text(&field.spatial_shape()));
                    remark(format!("`{name}` is {own} but the image is {image}"));
                }
                let classes = field.meaning.classes.len() as u64;
                if field.is_one_hot() && classes > 0 && classes != field.channels() {
                    remark(format!(
                        "`{name}` has {} channels but the layout names {classes} classes",
                        field.channels()
                    ));
                }
            }
            files.left_out(sample)?.into_iter().for_each(remark);
            sizes.push((sample, size_bytes));
            progress();
        }
        schema.fields.retain(|name, _| {
            let is_nowhere = remarks.get(&lacking(name)).is_some_and(|ids| ids.len() == samples.len());
            !is_nowhere || remarks.shift_remove(&lacking(name)).is_none()
        });
        let remarks = remarks.iter().map(|(text, ids)| format!("{text}, in {}", abridged(ids)));
        Ok(Self { schema, notes: files.notes().into_iter().chain(remarks).collect(), samples: sizes })
    }

    pub fn sample_count(&self) -> usize {
        self.samples.len()
    }

    /// The size of every array once decoded.
    pub fn size_bytes(&self) -> u64 {
        self.samples.iter().fold(0, |sum, (_, size_bytes)| sum.saturating_add(*size_bytes))
    }

    pub(crate) fn segments(&self) -> impl Iterator<Item = Vec<usize>> {
        let (mut count, mut size_bytes) = (0, 0u64);
        let groups = self.samples.chunk_by(move |(_, last_bytes), _| {
            (count, size_bytes) = (count + 1, size_bytes.saturating_add(*last_bytes));
            let has_room = count < SEGMENT_SAMPLES && size_bytes < SEGMENT_BYTES;
            if !has_room {
                (count, size_bytes) = (0, 0);
            }
            has_room
        });
        groups.map(|group| group.iter().map(|(sample, _)| *sample).collect())
    }
}
