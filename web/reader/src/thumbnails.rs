//! Small pictures of samples, as they are or after the recipe.

use patchlens_dataset::Role;
use patchlens_display::{Layer, Thumbnail};
use patchlens_formats::shape_text;
use patchlens_protocol::{PatchJob, Reply};
use patchlens_view::colours::{BINARY_LABEL, label_colour};

use crate::patches::Task;
use crate::samples::Samples;
use crate::{Failure, Parcel, Result, maps, scenes};

/// A bag with more features than this is drawn by its coordinates alone.
const MAX_BAG_BYTES: u64 = 4 << 20;

fn parcel(shape: String, picture: Option<([usize; 2], Vec<u8>)>) -> Parcel {
    let width = picture.as_ref().map_or(0, |([width, _], _)| *width);
    (Reply::Thumbnail(shape, width), picture.iter().map(|(_, pixels)| pixels.as_slice().into()).collect())
}

pub(crate) async fn of_sample(samples: &Samples, sample: usize) -> Result<Parcel> {
    let (dataset, mut found, mut grid) = (samples.dataset(), [None, None], None);
    let names =
        [samples.fields(Role::Image).chain(samples.fields(Role::Depth)).next(), samples.fields(Role::Labels).next()];
    for (thumbnail, name) in found.iter_mut().zip(names) {
        let Some((field, name)) = name.map(|name| dataset.field(sample, name)).transpose()?.flatten().zip(name) else {
            continue;
        };
        field.check()?;
        let (layer, packed) = (
            Layer::all(name, &field, &[]).remove(0),
            samples.store().map(|store| store.thumbnail(sample, name)).transpose()?,
        );
        let normal = || {
            if packed.is_some() {
                Some(layer.flat_normal()).filter(|_| layer.thumbnail_normal().is_some())
            } else {
                layer.thumbnail_normal()
            }
        };
        let (shape, normal) = *grid.get_or_insert_with(|| (layer.shape(), normal()));
        *thumbnail = packed.and_then(|bytes| Thumbnail::decode(&bytes)).filter(|_| shape == layer.shape());
        if let Some(normal) = normal.filter(|_| thumbnail.is_none() && shape == layer.shape()) {
            let brick = scenes::load(vec![layer.thumbnail_brick(normal)]).await?.remove(0).map_err(Failure)?;
            *thumbnail = Thumbnail::new(&layer, normal, brick);
        }
    }
    let [image, labels] = found;
    if let Some(([x, y, z], ..)) = grid {
        return Ok(parcel(
            shape_text(&[x, y, z][..2 + usize::from(z > 1)]),
            Thumbnail::composed(image, labels, label_colour),
        ));
    }
    if let Some(&names) = dataset.schema().bags().first()
        && let Some(map) = maps::bag(samples, sample, names, MAX_BAG_BYTES).await?
    {
        return Ok(parcel(
            patchlens_view::counted(map.count(), "vector"),
            Some((map.size, map.by_components(&map.components()))),
        ));
    }
    let first = dataset.schema().fields.keys().next().map(|name| dataset.field(sample, name)).transpose()?.flatten();
    Ok(parcel(first.map_or_else(String::new, |field| shape_text(&field.info().shape)), None))
}

pub(crate) async fn of_example(samples: &Samples, job: &PatchJob) -> Result<Parcel> {
    let task = Task::new(samples, job, false).await?;
    let mut draw = task.draw(0).await?;
    let largest = draw
        .plan
        .outputs
        .iter()
        .rev()
        .max_by_key(|output| (output.role == Role::Image, output.shape.iter().product::<usize>()));
    let shape = largest.map_or_else(String::new, |output| shape_text(&output.shape));
    let Some(preview) = draw.plan.preview.take() else { return Ok(parcel(shape, None)) };
    let (values, _) =
        task.evaluate(&mut draw, &Vec::from_iter(std::iter::once(preview.picture).chain(preview.overlay))).await?;
    let [image, labels] = [0, 1]
        .map(|number| Thumbnail::of_rows(preview.size, preview.aspect, values.get(number)?.values(), number == 1));
    Ok(parcel(
        shape,
        Thumbnail::composed(
            image,
            labels,
            |id| if preview.overlay_is_binary { BINARY_LABEL } else { label_colour(id) },
        ),
    ))
}
