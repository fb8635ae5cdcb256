//! Opens the layers of a scene: a sample's spatial fields, or an array of the Files tab with any labels over it.

use std::rc::Rc;

use patchlens_dataset::Role;
use patchlens_display::{Layer, raw_field, raw_world, stretch_over};
use patchlens_formats::browse::Browser;
use patchlens_protocol::{ArraySlice, Subject};

use crate::failure::Result;
use crate::open_source::{NodeUse, OpenSource};
use crate::samples::Samples;
use crate::samples::unreadable::{UnreadableField, checked_field};

/// A subject's layers, in the order by which requests number them. A subject is a sample, or an array of the Files tab.
/// A sample's fields that cannot be opened are left out, unless it has no others. See [`unreadable_fields`].
pub(super) async fn layers(source: &OpenSource, subject: &Subject) -> Result<Rc<[Layer]>> {
    if let Some(layers) = source.scenes.borrow_mut().get(subject) {
        return Ok(layers.clone());
    }
    let layers = match subject {
        Subject::Sample { number, time } => {
            let samples = source.samples().await?;
            SampleLayers::open(&samples, *number, *time)?.into_layers()?
        }
        Subject::Array { image, labels } => of_arrays(source, image, labels.as_ref())?,
    };
    // Another request may have opened the same scene while this one waited, and both should share its cached chunks.
    Ok(source.scenes.borrow_mut().get_or_insert(subject.clone(), || layers.into()).clone())
}

/// A message on each spatial field that a sample's layers leave out. There is none if it has no layers, as its scene then
/// fails with the message.
pub(crate) fn unreadable_fields(samples: &Samples, sample: usize) -> Result<Vec<String>> {
    let SampleLayers { layers, unreadable } = SampleLayers::open(samples, sample, 0)?;
    if layers.is_empty() {
        return Ok(Vec::new());
    }
    Ok(unreadable.iter().map(UnreadableField::text).collect())
}

/// A sample's spatial fields.
#[derive(Default)]
struct SampleLayers {
    layers: Vec<Layer>,
    unreadable: Vec<UnreadableField>,
}

impl SampleLayers {
    fn open(samples: &Samples, sample: usize, time: u64) -> Result<Self> {
        let mut opened = Self::default();
        for (name, _) in samples.dataset().schema().fields.iter().filter(|(_, meaning)| meaning.role.is_spatial()) {
            match checked_field(samples, sample, name) {
                Ok(Some(field)) => {
                    // A layer uses its index only on axes that are neither space nor channels, which leaves time.
                    let fixed_index = vec![time; field.geometry.axes.len()];
                    opened.layers.extend(Layer::all(name, &field, &fixed_index));
                }
                Ok(None) => {}
                Err(error) => opened.unreadable.push(UnreadableField::new(name, error)?),
            }
        }
        Ok(opened)
    }

    fn into_layers(self) -> Result<Vec<Layer>> {
        match self.unreadable.into_iter().next() {
            Some(first) if self.layers.is_empty() => Err(first.into()),
            _ => Ok(self.layers),
        }
    }
}

fn of_arrays(source: &OpenSource, image: &ArraySlice, labels: Option<&ArraySlice>) -> Result<Vec<Layer>> {
    let numbers = source.numbers(&image.address, NodeUse::Image)?;
    let image_field = raw_field(&numbers, &image.axes, Role::Image);
    let mut image_layer = Layer::new(array_name(&image.address), &image_field, &image.index);
    image_layer.missing_values = source.node(&image.address, NodeUse::Image)?.missing_values();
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
