//! A look at every sample's metadata before anything is written, so that a bad file costs seconds and not hours.

use indexmap::IndexMap;
use patchlens_dataset::{Dataset, Files, Role, Schema, abridged};
use patchlens_formats::shape_text;

use crate::{Result, flat};

/// A segment ends at whichever of these it reaches first. Its metadata is read whole, so it must stay small, and
/// its flat data is gathered in memory.
const SEGMENT: Weight = Weight { samples: 1024, with_arrays: 32, size_bytes: 8 << 30, flat_bytes: 64 << 20 };

#[derive(Clone, Copy, Default)]
struct Weight {
    samples: u64,
    /// The samples that have arrays of their own.
    with_arrays: u64,
    size_bytes: u64,
    flat_bytes: u64,
}

struct Surveyed {
    sample: usize,
    weight: Weight,
    /// Whether it has the files of the sample before it, and so belongs in the same segment.
    is_repeat: bool,
}

pub struct Survey {
    /// Less the optional fields that no sample has.
    pub schema: Schema,
    /// What was assumed, what is left out, and what looks odd.
    pub notes: Vec<String>,
    samples: Vec<Surveyed>,
}

impl Survey {
    pub fn new(files: &Files, samples: &[usize], mut progress: impl FnMut()) -> Result<Self> {
        files.damage().first().map_or(Ok(()), |damage| Err(patchlens_dataset::Error::Damaged(damage.clone())))?;
        files.require_files(samples, |_| true)?;
        let mut schema = files.schema().clone();
        let mut remarks: IndexMap<String, Vec<String>> = IndexMap::new();
        let lacking = |name: &str| format!("there is no `{name}`");
        let (mut surveyed, mut usual_axes) = (Vec::<Surveyed>::new(), IndexMap::new());
        for &sample in samples {
            let id = files.entry(sample)?.id;
            let mut remark = |text: String| remarks.entry(text).or_default().push(id.clone());
            let is_repeat = surveyed.last().is_some_and(|last| files.origin(last.sample) == files.origin(sample));
            let (mut weight, mut images, mut labels) =
                (Weight { samples: 1, ..Weight::default() }, Vec::new(), Vec::new());
            for name in schema.fields.keys() {
                let Some(field) = files.field(sample, name)? else {
                    remark(lacking(name));
                    continue;
                };
                if !(is_repeat && files.is_in_files(name)) {
                    let flat_bytes = flat::size_bytes(&field);
                    weight.size_bytes =
                        weight.size_bytes.saturating_add(flat_bytes.unwrap_or(field.info().size_bytes()));
                    weight.flat_bytes += flat_bytes.unwrap_or(0);
                    weight.with_arrays |= u64::from(flat_bytes.is_none());
                }
                if field.check().is_err() {
                    continue;
                }
                let usual = usual_axes.entry(name.clone()).or_insert_with(|| field.geometry.axes.clone());
                if *usual != field.geometry.axes && field.picture.is_none() && field.meaning.role.is_spatial() {
                    remark(format!("the axes of `{name}` are taken as {}, not {usual}", field.geometry.axes));
                }
                match field.meaning.role {
                    Role::Image => images.push(field),
                    Role::Labels | Role::Depth => labels.push((name, field)),
                    Role::Array => {}
                }
            }
            for (name, field) in labels {
                if let Some(image) = images.first().filter(|_| !images.iter().any(|image| image.shares_grid(&field))) {
                    let [own, image] = [&field, image].map(|field| shape_text(&field.spatial_shape()));
                    remark(format!("`{name}` is {own} but the image is {image}"));
                }
                let classes = field.meaning.classes.len() as u64;
                if field.is_one_hot()
                    && classes > 0
                    && classes + u64::from(field.meaning.background) != field.channels()
                {
                    remark(format!(
                        "`{name}` has {} channels but the layout names {classes} classes",
                        field.channels()
                    ));
                }
            }
            files.left_out(sample)?.into_iter().for_each(remark);
            surveyed.push(Surveyed { sample, weight, is_repeat });
            progress();
        }
        schema.fields.retain(|name, _| {
            let is_nowhere = remarks.get(&lacking(name)).is_some_and(|ids| ids.len() == samples.len());
            !is_nowhere || remarks.shift_remove(&lacking(name)).is_none()
        });
        let remarks = remarks.iter().map(|(text, ids)| format!("{text}, in {}", abridged(ids)));
        Ok(Self { schema, notes: files.notes().into_iter().chain(remarks).collect(), samples: surveyed })
    }

    pub fn sample_count(&self) -> usize {
        self.samples.len()
    }

    /// The size of every array once decoded, and of every image file that is kept as it is.
    pub fn size_bytes(&self) -> u64 {
        self.samples.iter().fold(0, |sum, sample| sum.saturating_add(sample.weight.size_bytes))
    }

    pub(crate) fn segments(&self) -> impl Iterator<Item = Vec<usize>> {
        let parts = |weight: Weight| [weight.samples, weight.with_arrays, weight.size_bytes, weight.flat_bytes];
        let mut room = parts(SEGMENT);
        let groups = self.samples.chunk_by(move |last, next| {
            room.iter_mut().zip(parts(last.weight)).for_each(|(room, part)| *room = room.saturating_sub(part));
            let continues = next.is_repeat || !room.contains(&0);
            if !continues {
                room = parts(SEGMENT);
            }
            continues
        });
        groups.map(|group| group.iter().map(|surveyed| surveyed.sample).collect())
    }
}
