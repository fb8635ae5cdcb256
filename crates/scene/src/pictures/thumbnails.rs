//! Thumbnails for the gallery and the list of samples: of a sample as it is stored, or of an example after the recipe.

use patchlens_dataset::Role;
use patchlens_display::{Layer, RgbaPicture, Thumbnail, bags};
use patchlens_formats::shape_text;
use patchlens_protocol::{Convention, PatchJob, ScanSlice, ThumbnailInfo};
use patchlens_recipe::Output;
use patchlens_view::camera::Plane;
use patchlens_view::colours::{BINARY_LABEL, label_colour};
use patchlens_view::counted;
use patchlens_view::upright::Section;

use super::feature_maps::read_bag;
use crate::array_reads::read_brick;
use crate::examples::{ExampleTask, ReadCaching};
use crate::failure::Result;
use crate::response::WithBuffers;
use crate::samples::Samples;
use crate::samples::unreadable::{UnreadableField, checked_field};

/// A bag is a list of feature vectors with their coordinates. If its features exceed this size, only the coordinates
/// are drawn.
const MAX_FEATURE_BYTES: u64 = 4 << 20;

fn reply(caption: String, picture: Option<RgbaPicture>) -> WithBuffers<ThumbnailInfo> {
    match picture {
        Some(RgbaPicture { width, pixels }) => {
            WithBuffers::one(ThumbnailInfo { caption, width, ..ThumbnailInfo::default() }, pixels)
        }
        None => WithBuffers::none(ThumbnailInfo { caption, ..ThumbnailInfo::default() }),
    }
}

/// Draws a sample's labels over its image. A sample with neither gets a picture of its first bag. Failing that, the
/// reply is only a caption with the shape of the first field.
pub(crate) async fn of_sample(
    samples: &Samples,
    sample: usize,
    convention: Convention,
) -> Result<WithBuffers<ThumbnailInfo>> {
    if let Some(thumbnail) = of_spatial_fields(samples, sample, convention).await? {
        return Ok(thumbnail);
    }
    let dataset = samples.dataset();
    if let Some(&bag) = bags(dataset.schema()).first()
        && let Some(map) = read_bag(samples, sample, bag, MAX_FEATURE_BYTES).await?
    {
        let picture =
            RgbaPicture { width: map.size[0], pixels: map.paint_components(&map.principal_components()).rgba };
        return Ok(reply(counted(map.vector_count(), "vector"), Some(picture)));
    }
    if let Some(name) = dataset.schema().fields.keys().next()
        && let Some(field) = dataset.field(sample, name)?
    {
        return Ok(reply(shape_text(&field.info().shape), None));
    }
    Ok(reply(String::new(), None))
}

/// A field as a layer, with its stored thumbnail.
struct ThumbnailSource {
    layer: Layer,
    /// This is `None` if the sample is not packed, and empty if the store has no thumbnail of the field.
    packed: Option<Vec<u8>>,
}

impl ThumbnailSource {
    /// Returns `None` if the sample lacks the field.
    fn open(samples: &Samples, sample: usize, name: &str) -> patchlens_dataset::Result<Option<Self>> {
        let Some(field) = checked_field(samples, sample, name)? else { return Ok(None) };
        let layer = Layer::all(name, &field, &[]).remove(0);
        let packed = samples.store().map(|store| store.thumbnail(sample, name)).transpose()?;
        Ok(Some(Self { layer, packed }))
    }

    /// The lengths of the spatial axes, in the array's own order. A flat picture has no z.
    fn caption(&self) -> String {
        let field = &self.layer.field;
        let axes = field.geometry.axes.chars().zip(field.info().shape.iter().copied());
        let shown = axes.filter(|&(letter, len)| matches!(letter, 'x' | 'y') || (letter == 'z' && len > 1));
        shape_text(&Vec::from_iter(shown.map(|(_, len)| len)))
    }

    /// The slice that suits this field. For an upright scan it is the axial one, unless that costs too much. Otherwise,
    /// in a store, it is the one that the stored thumbnails show.
    fn slice(&self, convention: Convention) -> MiddleSlice {
        let layer = &self.layer;
        let orientation = layer.world.orientation().filter(|_| convention != Convention::ArrayOrder);
        let axial = orientation.map(|orientation| orientation.axis_along(Section::Axial.forward()));
        let cheapest = layer.thumbnail_normal();
        let normal = match (axial, cheapest) {
            (Some(axial), _) if layer.can_have_thumbnail(axial) => axial,
            (_, Some(cheapest)) if self.packed.is_none() => cheapest,
            _ => layer.stored_thumbnail_normal(),
        };
        let upright = orientation.map(|orientation| ScanSlice { normal, orientation });
        MiddleSlice { volume_shape: layer.shape(), normal, is_affordable: cheapest.is_some(), upright }
    }

    /// The stored thumbnail, or else one that is read now. Returns `None` if the field's shape differs from that of
    /// `slice`, or if reading a slice would cost too much.
    async fn thumbnail(&self, samples: &Samples, slice: MiddleSlice) -> patchlens_dataset::Result<Option<Thumbnail>> {
        if self.layer.shape() != slice.volume_shape {
            return Ok(None);
        }
        if slice.normal == self.layer.stored_thumbnail_normal()
            && let Some(stored) = self.packed.as_deref().and_then(Thumbnail::decode)
        {
            return Ok(Some(stored));
        }
        if !slice.is_affordable {
            return Ok(None);
        }
        let brick = read_brick(&*samples.fetcher, self.layer.thumbnail_brick(slice.normal)).await?;
        Ok(Thumbnail::new(&self.layer, slice.normal, brick))
    }
}

/// The slice that a sample's image and labels are both shown at.
#[derive(Clone, Copy)]
struct MiddleSlice {
    volume_shape: [u64; 3],
    /// The axis to slice along.
    normal: usize,
    /// It is false if any slice would cost too much to read.
    is_affordable: bool,
    /// This is `None` unless the picture is to be turned upright.
    upright: Option<ScanSlice>,
}

/// Turns a thumbnail as `plane` is turned. A thumbnail has the earlier of its two axes along its width, in a store too.
fn turned(picture: &RgbaPicture, plane: Plane) -> RgbaPicture {
    let (pixels, _) = picture.pixels.as_chunks::<4>();
    let earlier_axis = plane.across[0].min(plane.across[1]);
    let [columns, rows] = plane.across.map(|axis| {
        let mut offsets: Vec<usize> = if axis == earlier_axis {
            (0..picture.width).collect()
        } else {
            (0..pixels.len()).step_by(picture.width).collect()
        };
        if plane.is_reversed[axis] {
            offsets.reverse();
        }
        offsets
    });
    let pixels = rows.iter().flat_map(|row| columns.iter().flat_map(move |column| pixels[row + column]));
    RgbaPicture { width: columns.len(), pixels: pixels.collect() }
}

/// Collects the pictures of a sample's fields, all at one slice.
struct FieldPictures<'a> {
    samples: &'a Samples,
    sample: usize,
    convention: Convention,
    /// The first field that can be read decides this and the caption.
    slice: Option<MiddleSlice>,
    caption: Option<String>,
    first_unreadable: Option<UnreadableField>,
}

impl FieldPictures<'_> {
    /// The picture of the first of `names` that the sample has, and that can be read.
    async fn first_of(&mut self, names: impl Iterator<Item = &str>) -> Result<Option<Thumbnail>> {
        for name in names {
            let drawn = match ThumbnailSource::open(self.samples, self.sample, name) {
                Ok(Some(source)) => self.draw(&source).await,
                Ok(None) => continue,
                Err(error) => Err(error),
            };
            match drawn {
                Ok(thumbnail) => return Ok(thumbnail),
                Err(error) => {
                    self.first_unreadable.get_or_insert(UnreadableField::new(name, error)?);
                }
            }
        }
        Ok(None)
    }

    async fn draw(&mut self, source: &ThumbnailSource) -> patchlens_dataset::Result<Option<Thumbnail>> {
        let slice = self.slice.unwrap_or_else(|| source.slice(self.convention));
        let thumbnail = source.thumbnail(self.samples, slice).await?;
        self.slice = Some(slice);
        self.caption.get_or_insert_with(|| source.caption());
        Ok(thumbnail)
    }
}

/// Returns `None` if the sample has no image, depth or labels, and fails only if none of them can be read.
async fn of_spatial_fields(
    samples: &Samples,
    sample: usize,
    convention: Convention,
) -> Result<Option<WithBuffers<ThumbnailInfo>>> {
    let mut pictures =
        FieldPictures { samples, sample, convention, slice: None, caption: None, first_unreadable: None };
    let image = pictures.first_of(samples.field_names(Role::Image).chain(samples.field_names(Role::Depth))).await?;
    // Other labels would have the same colours with other meanings, so they do not stand in for the first.
    let labels = pictures.first_of(samples.field_names(Role::Labels).take(1)).await?;
    let Some(slice) = pictures.slice else {
        return pictures.first_unreadable.map_or(Ok(None), |field| Err(field.into()));
    };
    let mut picture = Thumbnail::compose(image, labels, label_colour);
    if let Some(ScanSlice { normal, orientation }) = slice.upright {
        picture = picture.map(|picture| turned(&picture, Plane::of_scan(normal, orientation, convention)));
    }
    let mut thumbnail = reply(pictures.caption.unwrap_or_default(), picture);
    thumbnail.reply.upright = slice.upright;
    thumbnail.reply.warning = pictures.first_unreadable.as_ref().map(UnreadableField::text);
    Ok(Some(thumbnail))
}

/// The preview of the job's example, with the shape of its main output.
pub(crate) async fn of_example(samples: &Samples, job: &PatchJob) -> Result<WithBuffers<ThumbnailInfo>> {
    let task = ExampleTask::new(samples, job, ReadCaching::Discard).await?;
    let mut draw = task.draw_preview(0).await?;
    let caption = main_output(&draw.plan.outputs).map(|output| shape_text(&output.shape)).unwrap_or_default();
    let Some(preview) = draw.plan.preview.take() else { return Ok(reply(caption, None)) };

    let mut wanted = vec![preview.picture];
    if let Some(overlay) = preview.overlay {
        wanted.push(overlay);
    }
    let values = task.evaluate(&mut draw, &wanted).await?.values;
    let image = Thumbnail::of_image_rows(preview.size, preview.aspect, values[0].values());
    let labels = values.get(1).and_then(|ids| Thumbnail::of_label_rows(preview.size, preview.aspect, ids.values()));
    let colour = |id: u32| if preview.overlay_is_binary { BINARY_LABEL } else { label_colour(id) };
    let mut thumbnail = reply(caption, Thumbnail::compose(image, labels, colour));
    thumbnail.reply.example_orientation = preview.world.and_then(|world| world.orientation());
    Ok(thumbnail)
}

/// The largest image, or else the largest output of any role. The first wins a tie, which is why the search runs in
/// reverse.
fn main_output(outputs: &[Output]) -> Option<&Output> {
    outputs.iter().rev().max_by_key(|output| (output.role == Role::Image, output.shape.iter().product::<usize>()))
}

#[cfg(test)]
mod tests {
    use patchlens_world::Orientation;

    use super::*;

    /// The number of voxels from left to right, from back to front and from foot to head.
    const LENS: [u8; 3] = [3, 2, 4];

    /// The thumbnail of a slice in the array's order. Each pixel holds its voxel's indices in the orientation RAS.
    fn stored_picture(orientation: Orientation, normal: usize) -> RgbaPicture {
        let directions = orientation.directions();
        let [across, down] = [[1, 2], [0, 2], [0, 1]][normal].map(|axis: usize| directions[axis]);
        let mut pixels = Vec::new();
        for row in 0..LENS[down.world_axis()] {
            for column in 0..LENS[across.world_axis()] {
                let mut pixel = [0; 4];
                for (direction, index) in [(across, column), (down, row)] {
                    let axis = direction.world_axis();
                    pixel[axis] = if direction.is_positive() { index } else { LENS[axis] - 1 - index };
                }
                pixels.extend(pixel);
            }
        }
        RgbaPicture { width: LENS[across.world_axis()].into(), pixels }
    }

    #[test]
    fn an_axial_thumbnail_has_the_front_at_the_top_in_every_orientation() {
        for orientation in Orientation::all() {
            let normal = orientation.axis_along(Section::Axial.forward());
            let plane = Plane::of_scan(normal, orientation, Convention::Radiological);
            let picture = turned(&stored_picture(orientation, normal), plane);
            let voxels = Vec::from_iter(picture.pixels.chunks(4).map(|pixel| [pixel[0], pixel[1]]));
            assert_eq!(picture.width, 3);
            assert_eq!(voxels, [[2, 1], [1, 1], [0, 1], [2, 0], [1, 0], [0, 0]]);
        }
    }
}
