//! The Zarr arrays and groups that one HDF5 type becomes.

use std::ops::Range;

use patchlens_compute::DType;
use patchlens_formats::zarr::Element;
use serde_json::{Map, Value, json};

use super::names;
use crate::libhdf5::{Kind, Outcome, json};

/// An element must fit in one chunk.
const MAX_ELEMENT_BYTES: usize = 64 << 20;

pub(super) type Notes = Map<String, Value>;

/// One array.
pub(super) struct Leaf {
    /// From the dataset's own node.
    pub(super) path: String,
    /// Where its items lie within an element, in row-major order.
    pub(super) runs: Vec<Range<usize>>,
    /// The axes that follow the dataset's.
    pub(super) shape: Vec<u64>,
    pub(super) content: Content,
    pub(super) notes: Notes,
}

#[derive(Clone)]
pub(super) enum Content {
    Plain(Element),
    /// Of this kind, which may be a reference.
    Text(Kind),
    /// The elements of all the lists end to end, and where each list ends.
    Data(Element),
    Offsets(Element),
}

impl Leaf {
    /// What it has of one element.
    pub(super) fn size_bytes(&self) -> usize {
        self.runs.iter().map(|run| run.len()).sum()
    }

    /// Of an item as it is read.
    pub(super) fn item_bytes(&self) -> usize {
        self.size_bytes() / self.shape.iter().product::<u64>() as usize
    }

    pub(super) fn is_plain(&self) -> bool {
        matches!(self.content, Content::Plain(_))
    }

    pub(super) fn is_list(&self) -> bool {
        matches!(self.content, Content::Data(_) | Content::Offsets(_))
    }

    /// Text that proves not to be UTF-8 is stored as bytes instead.
    pub(super) fn element(&self) -> Element {
        match self.content {
            Content::Plain(element) | Content::Data(element) => element,
            Content::Text(_) => Element::Text,
            Content::Offsets(_) => Element::Number(DType::Uint64),
        }
    }
}

#[derive(Default)]
pub(super) struct Leaves {
    pub(super) arrays: Vec<Leaf>,
    /// Each comes before what it holds.
    pub(super) groups: Vec<(String, Notes)>,
}

fn element(kind: &Kind) -> Option<Element> {
    match kind {
        Kind::Complex(part) => Some(Element::Complex(*part)),
        _ => kind.dtype().ok().map(Element::Number),
    }
}

impl Leaves {
    pub(super) fn of(kind: &Kind, dataset_shape: &[u64]) -> Outcome<Self> {
        if !(1..=MAX_ELEMENT_BYTES).contains(&kind.size_bytes()) {
            return Err(format!("an element has {} bytes, and the limit is {MAX_ELEMENT_BYTES}", kind.size_bytes()));
        }
        let mut leaves = Self::default();
        leaves.add(kind, (String::new(), Notes::new()), &[0], &[], dataset_shape).map(|()| leaves)
    }

    /// An item of `kind` starts at each of `offsets`, which stand for the indices of `shape`.
    fn add(
        &mut self,
        kind: &Kind,
        (path, mut notes): (String, Notes),
        offsets: &[usize],
        shape: &[u64],
        outer: &[u64],
    ) -> Outcome<()> {
        let leaf = |path: String, content: Content, notes: Notes| {
            let neighbours = offsets.chunk_by(|a, b| a + kind.size_bytes() == *b);
            let runs = neighbours.map(|run| run[0]..run[0] + run.len() * kind.size_bytes()).collect();
            Leaf { path, runs, shape: shape.into(), content, notes }
        };
        let names = || Notes::from_iter(json::enum_names(kind).map(|names| ("enum".into(), names)));
        match kind {
            Kind::Number(_) | Kind::Enum(..) | Kind::Complex(_) => {
                notes.extend(names());
                self.arrays.extend(element(kind).map(|element| leaf(path, Content::Plain(element), notes)));
            }
            Kind::FixedText(_) | Kind::Text => self.arrays.push(leaf(path, Content::Text(kind.clone()), notes)),
            Kind::Reference => {
                notes.insert("type".into(), json!("reference"));
                self.arrays.push(leaf(path, Content::Text(kind.clone()), notes));
            }
            Kind::Opaque { size_bytes, tag } => {
                notes.extend([("type".into(), json!("opaque")), ("tag".into(), json::text(tag))]);
                let bytes = leaf(path, Content::Plain(Element::Number(DType::Uint8)), notes);
                self.arrays.push(Leaf { shape: [shape, &[*size_bytes as u64]].concat(), ..bytes });
            }
            Kind::List(inner) => {
                let element = element(inner)
                    .ok_or("it holds lists of something other than numbers, for which Zarr has no type")?;
                self.arrays.push(leaf(names::joined(&path, "data"), Content::Data(element), names()));
                self.arrays.push(leaf(names::joined(&path, "offsets"), Content::Offsets(element), Notes::new()));
                notes.extend([("type".into(), json!("list")), ("shape".into(), json!([outer, shape].concat()))]);
                self.groups.push((path, notes));
            }
            Kind::Array(lens, inner) => {
                let starts = |offset: &usize| (*offset..offset + kind.size_bytes()).step_by(inner.size_bytes());
                self.add(
                    inner,
                    (path, notes),
                    &Vec::from_iter(offsets.iter().flat_map(starts)),
                    &[shape, lens].concat(),
                    outer,
                )?;
            }
            Kind::Compound(members) => {
                let fields = Vec::from_iter(members.iter().map(|(name, _)| names::node(name).0));
                notes.extend([("type".into(), json!("compound")), ("fields".into(), json!(fields))]);
                self.groups.push((path.clone(), notes));
                let mut offsets = offsets.to_vec();
                for (name, member) in members {
                    let (name, whole) = names::node(name);
                    let notes = Notes::from_iter(whole.map(|whole| ("name".into(), json!(whole))));
                    self.add(member, (names::joined(&path, &name), notes), &offsets, shape, outer)?;
                    offsets.iter_mut().for_each(|offset| *offset += member.size_bytes());
                }
            }
        }
        Ok(())
    }
}
