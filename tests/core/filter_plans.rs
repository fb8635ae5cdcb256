//! The reads and the kernels that resized crops, blurs and pyramids are planned as.

use patchlens_compute::{Kernel, Node};
use patchlens_dataset::document::Document;
use patchlens_formats::hdf5::reader;
use patchlens_recipe::{Input, Plan, Recipe};

use crate::fixtures::{files_at, fixture};

fn plan(text: &str) -> Plan {
    let files = files_at(&fixture("steps"), reader::open);
    Recipe::parse(&Document::new("recipe", text), &[]).unwrap().check(&files, 0, &()).unwrap()
}

fn read_shapes(plan: &Plan) -> Vec<Vec<usize>> {
    let shape_of =
        |input: &Input| if let Input::Read(read) = input { Some(read.selection.shape.clone()) } else { None };
    plan.inputs.iter().filter_map(shape_of).collect()
}

fn kernels(plan: &Plan) -> Vec<&'static str> {
    let name_of = |node: &Node| match node {
        Node::Input(_) => None,
        Node::Apply(Kernel::Window(_), _) => Some("window"),
        Node::Apply(Kernel::Take(_), _) => Some("take"),
        Node::Apply(Kernel::Gather(_), _) => Some("gather"),
        _ => Some("other"),
    };
    plan.graph.nodes.iter().filter_map(name_of).collect()
}

#[test]
fn a_resized_crop_reads_only_its_box_and_does_a_later_flip_itself() {
    let plan = plan(
        r#"
        outputs = ["rgb", "ids"]
        step = [
            { op = "resized_crop", shape = 6, area = 0.2, ratio = 1 },
            { op = "flip", axes = "yx", probability = 1, swap = false },
        ]"#,
    );
    assert_eq!(read_shapes(&plan), [vec![10, 10, 3], vec![10, 10]]);
    assert_eq!(kernels(&plan), ["window", "window", "take", "take"]);
}

#[test]
fn a_crop_of_a_blur_reads_only_as_far_as_the_blur_reaches() {
    let plan = plan(
        r#"
        outputs = ["rgb"]
        step = [{ op = "blur", field = "rgb", sigma = 0.5 }, { op = "crop", shape = 4, origin = [0, 8] }]"#,
    );
    assert_eq!(read_shapes(&plan), [[6, 8, 3]]);
}

#[test]
fn the_levels_of_a_pyramid_are_taken_from_one_array() {
    let plan = plan(
        r#"
        outputs = ["ids_1", "ids_2"]
        step = [{ op = "affine", fields = ["ids"], rotate = 20 }, { op = "pyramid", field = "ids", levels = 2 }]"#,
    );
    assert_eq!(kernels(&plan), ["gather", "take", "take", "take", "take"]);
}
