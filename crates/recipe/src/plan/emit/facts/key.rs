//! The key of a fact in the cache, which is a hash of everything that its answer depends on.

use std::hash::Hash;

use patchlens_compute::Op;
use xxhash_rust::xxh3::Xxh3;

use super::subject::Subject;
use super::survey::Question;
use crate::plan::emit::Emitter;
use crate::plan::resampling::{AxisPass, Resampler};
use crate::plan::value::{Base, DeferredWork, Value};

impl Emitter<'_> {
    /// The key for a question about a subject.
    pub(super) fn key_of(&self, subject: &Subject, question: Question) -> u128 {
        let mut hasher = Xxh3::new();
        (self.sample.number, question).hash(&mut hasher);
        self.hash_value(&subject.value, &mut hasher);
        if let Some(mask) = &subject.mask {
            self.hash_value(mask, &mut hasher);
        }
        hasher.digest128()
    }

    fn hash_value(&self, value: &Value, hasher: &mut Xxh3) {
        let Value { geometry, pending, .. } = value;
        (&geometry.base_shape, &geometry.origin, geometry.fill.map(f64::to_bits), geometry.rank()).hash(hasher);
        for axis in &geometry.axes {
            (axis.len, &axis.direction).hash(hasher);
        }
        (value.base_dtype, pending.cast, pending.ops.as_deref().map(ops_text)).hash(hasher);
        (value.blends(), value.is_labels(), value.labels.is_binary, value.invalid.marker.map(f64::to_bits))
            .hash(hasher);
        (value.invalid.are_nan, std::mem::discriminant(&value.base), value.sources().len()).hash(hasher);
        match &value.base {
            Base::Node(_) => unreachable!("a value with facts has emitted nothing"),
            // Labels that fail a demand have no facts under it.
            Base::Unread(unread) => (&unread.name, unread.fold, self.demand_on(&unread.name)).hash(hasher),
            Base::Resampled(resampling) => hash_passes(&resampling.passes, hasher),
            Base::Deferred(deferred) => hash_work(&deferred.work, hasher),
        }
        for source in value.sources() {
            self.hash_value(source, hasher);
        }
    }
}

/// A text that tells any two programs apart, as Rust writes a float with all the digits that it needs.
fn ops_text(ops: &[Op]) -> String {
    format!("{ops:?}")
}

fn hash_passes(passes: &[AxisPass], hasher: &mut Xxh3) {
    passes.len().hash(hasher);
    for AxisPass { axis, resampler } in passes {
        (axis, std::mem::discriminant(resampler), resampler.output_len()).hash(hasher);
        match resampler {
            Resampler::Pick { indices, fill } => (indices, fill.to_bits()).hash(hasher),
            Resampler::Blend { taps, keeps_bytes } => {
                keeps_bytes.hash(hasher);
                for taps in taps {
                    (taps.first, taps.weights.len()).hash(hasher);
                    taps.weights.iter().for_each(|weight| weight.to_bits().hash(hasher));
                }
            }
        }
    }
}

fn hash_work(work: &DeferredWork, hasher: &mut Xxh3) {
    std::mem::discriminant(work).hash(hasher);
    match work {
        DeferredWork::Nothing => {}
        DeferredWork::ForEachIndex { axis, op } => (axis, ops_text(std::slice::from_ref(op))).hash(hasher),
        DeferredWork::Fold { axis, op } => (axis, op).hash(hasher),
        DeferredWork::Join { axis } => axis.hash(hasher),
        DeferredWork::Multiply(field) => format!("{field:?}").hash(hasher),
        DeferredWork::Deform(_) => unreachable!("a value with facts has no random step"),
    }
}
