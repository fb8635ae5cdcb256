//! The kernel that changes colours gives the same bytes on every instruction set.

use std::borrow::Cow;

use patchlens_compute::{Fresh, Graph, Isa, Node};

use crate::recolour_cases::{RecolourCase, cases};

#[test]
fn colours_are_the_same_on_every_instruction_set() {
    for RecolourCase { name, image, kernel } in cases() {
        let graph = Graph { nodes: vec![Node::Input(0), Node::Apply(kernel, 0)], slot_count: 0 };
        let run = |isa, input| graph.evaluate(isa, vec![Some(input)], &[1], &Fresh, |_| {}).values.remove(0);
        let in_place = run(Isa::best(), Cow::Owned(image.clone()));
        assert!(in_place != image, "{name}");
        for isa in Isa::all() {
            assert!(run(isa, Cow::Borrowed(&image)) == in_place, "{name} with {isa:?}");
        }
    }
}
