//! Opens the layers of a scene: a sample's spatial fields, or an array of the Files tab with any labels over it.

use std::rc::Rc;

use patchlens_dataset::{Dataset, Role};
use patchlens_display::{Layer, raw_field, raw_world, stretch_over};
use patchlens_formats::browse::Browser;
use patchlens_protocol::{ArraySlice, Subject};

use crate::failure::Result;
use crate::open_source::{NodeUse, OpenSource};

/// A subject's layers, in the order by which requests number them. A subject is a sample, or an array of the Files tab.
/// If any layer cannot be opened the call fails, so that the user sees that layer's error.
pub(super) async fn layers(source: &OpenSource, subject: &Subject) -> Result<Rc<[Layer]>> {
    if let Some(layers) = source.scenes.borrow_mut().get(subject) {
        return Ok(layers.clone());
    }
    let layers = match subject {
        Subject::Sample { number, time } => of_sample(source.samples().await?.dataset(), *number, *time)?,
        Subject::Array { image, labels } => of_arrays(source, image, labels.as_ref())?,
    };
    // Another request may have opened the same scene while this one waited, and both should share its cached chunks.
    Ok(source.scenes.borrow_mut().get_or_insert(subject.clone(), || layers.into()).clone())
}

fn of_sample(dataset: &dyn Dataset, sample: usize, time: u64) -> Result<Vec<Layer>> {
    let mut layers = Vec::new();
    for (name, meaning) in &dataset.schema().fields {
        if meaning.role.is_spatial()
            && let Some(field) = dataset.field(sample, name)?
        {
            field.check()?;
            // A layer uses its index only on axes that are neither space nor channels, which leaves time.
            let fixed_index = vec![time; field.geometry.axes.len()];
            layers.extend(Layer::all(name, &field, &fixed_index));
        }
    }
    Ok(layers)
}

fn of_arrays(source: &OpenSource, image: &ArraySlice, labels: Option<&ArraySlice>) -> Result<Vec<Layer>> {
    let numbers = source.numbers(&image.address, NodeUse::Image)?;
    let mut image_field = raw_field(&numbers, &image.axes, Role::Image);
    image_field.meaning.invalid = source.node(&image.address, NodeUse::Image)?.missing_value();
    let mut image_layer = Layer::new(array_name(&image.address), &image_field, &image.index);
    image_layer.world = raw_world(&numbers, &image.axes, &image.index);
    let Some(labels) = labels else { return Ok(vec![image_layer]) };

    let label_numbers = source.numbers(&labels.address, NodeUse::Labels)?;
    let mut labels_field = raw_field(&label_numbers, &labels.axes, Role::Labels);
    stretch_over(&mut labels_field, &image_field);
    let mut labels_layer = Layer::new(array_name(&labels.address), &labels_field, &labels.index);
    labels_layer.world = raw_world(&label_numbers, &labels.axes, &labels.index);
    labels_layer.rounds_labels = true;
    Ok(vec![image_layer, labels_layer])
}

/// The last part of an address that is not the name of a Zarr folder's metadata.
fn array_name(address: &str) -> &str {
    address.rsplit('/').find(|part| !Browser::is_zarr_marker(part)).unwrap_or("array")
}
