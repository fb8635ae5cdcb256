//! The legend of a layer of labels, and the hiding of its classes.
//!
//! The classes of a large layer are estimated from a part of it, which may miss a small one. So the legend also lists
//! the classes in the bricks that the panes have loaded.

use std::collections::{BTreeMap, HashMap};

use patchlens_protocol::{LayerInfo, MAX_LISTED_CLASSES};

/// The amount of a class that the panes have come upon, but that the estimate did not count.
const SEEN: &str = "seen";

/// One line of a legend.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LegendEntry {
    /// The id as a brick has it.
    pub id: u32,
    pub name: String,
    /// How much of the layer has the class, as text.
    pub amount: String,
}

/// Names one layer of one scene, as a brick's key does.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct LayerKey {
    pub scene: u64,
    pub layer: usize,
}

/// The names of the classes that loaded bricks have held, by their layer and their id.
#[derive(Default)]
pub struct SeenClasses {
    names: HashMap<LayerKey, BTreeMap<u32, String>>,
}

impl SeenClasses {
    /// Records the classes of some bricks, unless the layer already has too many to list.
    pub fn add(&mut self, key: LayerKey, names: &BTreeMap<u32, String>) {
        let seen = self.names.entry(key).or_default();
        for (&id, name) in names {
            if seen.len() < MAX_LISTED_CLASSES {
                seen.insert(id, name.clone());
            }
        }
    }

    /// The classes that were counted in `layer`, in their order, and then the others that have been seen in it.
    pub fn legend(&self, key: LayerKey, layer: &LayerInfo) -> Vec<LegendEntry> {
        let mut seen = self.names.get(&key).cloned().unwrap_or_default();
        let mut entries = Vec::new();
        for class in &layer.classes {
            let is_seen = seen.remove(&class.id).is_some();
            let amount = match 100.0 * class.share {
                0.0 if is_seen => SEEN.into(),
                0.0 if layer.sampled_share.is_some() => "not seen".into(),
                0.0 => "none".into(),
                ..0.01 => "<0.01%".into(),
                per_cent => format!("{per_cent:.2}%"),
            };
            entries.push(LegendEntry { id: class.id, name: class.name.clone(), amount });
        }
        entries.extend(seen.into_iter().map(|(id, name)| LegendEntry { id, name, amount: SEEN.into() }));
        entries
    }
}

/// The texture of a small volume without the labels of the `hidden` classes, which must be sorted. The texture has an
/// intensity and a label's colour for each voxel, and `ids` has the label's id.
pub fn without_hidden(texture: &[u8], ids: &[u32], hidden: &[u32]) -> Vec<u8> {
    let mut texture = texture.to_vec();
    for ([_, label], id) in texture.as_chunks_mut::<2>().0.iter_mut().zip(ids) {
        if *label != 0 && hidden.binary_search(id).is_ok() {
            *label = 0;
        }
    }
    texture
}

#[test]
fn hiding_a_class_keeps_the_others_of_its_colour() {
    assert_eq!(without_hidden(&[9, 1, 8, 1, 7, 2], &[1, 256, 2], &[1]), [9, 0, 8, 1, 7, 2]);
    assert_eq!(without_hidden(&[9, 1, 8, 1, 7, 2], &[1, 256, 2], &[2, 256]), [9, 1, 8, 0, 7, 0]);
}
