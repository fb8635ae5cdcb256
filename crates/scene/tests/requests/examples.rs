//! Previews of patches, and batches.

use patchlens_protocol::request::{MakeBatch, ObserveDraws, PreviewPatch};
use patchlens_protocol::{
    BatchJob, BatchPackaging, InspectedStep, PatchBox, PatchJob, PatchWork, RecipeChoice, StepSide,
};

use crate::viewer::{Viewer, first_example, fixture, floats};

/// The patch `ct[1:5, 2:10, 3:11]`, whose first value is 854.
fn pinned_patch() -> PreviewPatch {
    let job = PatchJob { pinned_origin: Some([3, 2, 1]), ..first_example() };
    PreviewPatch { job, known_results: Vec::new(), inputs_on_gpu: None }
}

/// A batch of the run that made `version-1/batches`.
fn batch(number: u64, packaging: BatchPackaging) -> MakeBatch {
    let recipe = RecipeChoice::default();
    MakeBatch {
        job: BatchJob { recipe, samples: vec![0, 1], seed: 7, epoch: 2, shuffle: true, size: 4, number },
        packaging,
    }
}

#[test]
fn a_pinned_patch_is_cut_where_it_was_put_and_normalised() {
    let mean = 47.890_625;
    let std = 594.738_568;
    for viewer in Viewer::of_files_and_store() {
        let preview = viewer.try_ask(pinned_patch()).unwrap();
        let patch = PatchBox { origin: [3, 2, 1], shape: [8, 8, 4], volume_shape: [14, 12, 6] };
        assert_eq!(preview.reply.info.outline.patch, Some(patch));
        assert_eq!(preview.reply.info.caption, "1,2,3");
        assert!(matches!(preview.reply.work, PatchWork::Done { .. }));
        let first_value = f64::from(floats(&preview.buffers[0])[0]);
        assert!((first_value - (854.0 - mean) / std).abs() < 1e-5, "{first_value}");
    }
}

#[test]
fn a_patch_after_a_flip_is_drawn_and_pinned_where_its_voxels_lie() {
    let text = r#"
        outputs = ["image"]
        step = [{ op = "flip", probability = 1 }, { op = "sample_patch", shape = [4, 8, 8], origin = [1, 2, 0] }]
    "#;
    let recipe = RecipeChoice { text: Some(text.into()), ..RecipeChoice::default() };
    let patch_of = |pinned_origin: Option<[i64; 3]>| {
        let job = PatchJob { recipe: recipe.clone(), pinned_origin, ..first_example() };
        Viewer::of_files().ask(PreviewPatch { job, ..pinned_patch() }).info
    };
    assert_eq!(patch_of(None).outline.patch.unwrap().origin, [6, 2, 1]);
    let pinned = patch_of(Some([1, 3, 0]));
    assert_eq!(pinned.outline.patch.unwrap().origin, [1, 3, 0]);
    assert_eq!(pinned.caption, "0,3,5");
}

#[test]
fn labels_are_not_blended_in_the_picture_of_a_step_that_warps_them() {
    for warp in ["op = 'affine', rotate = 20, plane = 'yx'", "op = 'elastic'"] {
        let text = format!("step = [{{ {warp}, fields = ['mask', 'image'] }}]");
        let recipe = RecipeChoice { text: Some(text), ..RecipeChoice::default() };
        let inspected = Some(InspectedStep { step: 1, side: StepSide::After });
        let job = PatchJob { recipe, inspected, ..first_example() };
        let preview = Viewer::of_files().try_ask(PreviewPatch { job, ..pinned_patch() }).unwrap();
        assert_eq!(preview.buffers.len(), 3);
        // The histogram and the overlay hold the ids 0 to 2, and the picture holds their shares of the range.
        for buffer in &preview.buffers {
            let numbers = floats(buffer);
            assert!(numbers.iter().any(|&number| number > 0.0), "{warp}");
            assert!(numbers.iter().all(|number| [0.0, 0.5, 1.0, 2.0].contains(number)), "{warp}: {numbers:?}");
        }
    }
}

#[test]
fn the_page_is_sent_only_what_it_lacks() {
    let viewer = Viewer::of_files();
    let first = viewer.try_ask(PreviewPatch { inputs_on_gpu: Some(Vec::new()), ..pinned_patch() }).unwrap();
    let PatchWork::ToDo { inputs, .. } = first.reply.work else { panic!("{:?}", first.reply.work) };
    let keys: Vec<u64> = inputs.iter().flatten().map(|input| input.key).collect();
    assert_eq!(first.buffers.len(), keys.len());
    assert!(first.buffers.iter().any(|input| input.starts_with(&854i16.to_le_bytes())));

    let with_inputs = viewer.try_ask(PreviewPatch { inputs_on_gpu: Some(keys[1..].into()), ..pinned_patch() }).unwrap();
    assert_eq!(with_inputs.buffers, first.buffers[..1]);

    let with_result = viewer.ask(PreviewPatch { known_results: vec![first.reply.info.fingerprint], ..pinned_patch() });
    assert!(matches!(with_result.work, PatchWork::Known));
}

#[test]
fn draws_go_on_into_later_epochs() {
    // The recipe takes three patches of a sample in each epoch, and the stored batches have them for epoch 2.
    let job = |draw_number: u64| PatchJob { seed: 7, epoch: 1, draw_number, ..first_example() };
    let draws = Viewer::of_files().ask(ObserveDraws { jobs: (3..6).map(job).collect() });
    let mut origins: Vec<[i64; 3]> = draws.iter().map(|draw| draw.patch.unwrap().origin).collect();
    origins.sort_unstable();
    assert_eq!(origins, [[2, 1, 1], [3, 0, 1], [5, 3, 2]]);
    assert_eq!(draws[0].labels[0].classes, Some(vec!["liver".into(), "spleen".into()]));
}

#[test]
fn a_batch_has_the_bytes_that_the_command_wrote() {
    for viewer in Viewer::of_files_and_store() {
        for number in 0..2 {
            let expected = std::fs::read(fixture(&format!("version-1/batches/batch-{number:06}.npz"))).unwrap();
            assert!(viewer.try_ask(batch(number, BatchPackaging::Npz)).unwrap().buffers.concat() == expected);

            let member = viewer.try_ask(batch(number, BatchPackaging::TarMember)).unwrap().buffers.concat();
            assert!(member.starts_with(format!("batch-{number:06}.npz\0").as_bytes()));
            assert!(member[512..].starts_with(&expected));
            assert!(member.len().is_multiple_of(512));
        }
    }
}

#[test]
fn a_batch_is_described_by_its_rows_and_its_arrays() {
    let viewer = Viewer::of_files();
    let last = viewer.ask(batch(1, BatchPackaging::DescriptionOnly));
    assert_eq!(last.batch_count, 2);
    assert_eq!(Vec::from_iter(last.rows.iter().map(|row| row.sample)), [1, 0]);
    let tensor = |name: &str| last.tensors.iter().find(|tensor| tensor.name == name).unwrap();
    assert_eq!(tensor("origin").values.as_deref(), Some("1 1 5\n2 3 5"));
    assert_eq!([tensor("photo").min, tensor("photo").max], [13.0, 229.0]);
    assert_eq!(tensor("image").values, None);

    let message = viewer.error_of(batch(2, BatchPackaging::DescriptionOnly));
    assert_eq!(message, "there is no batch 2: the epoch has 2, counted from 0");
}

#[test]
fn a_batch_is_mixed_by_the_same_draw_as_in_a_run() {
    let text = "
        outputs = ['image', 'class']
        step = [{ op = 'crop', shape = 4 }, { op = 'encode_column', column = 'patient', into = 'class' }]
        collate = [{ op = 'mixup' }]
    ";
    let mut request = batch(0, BatchPackaging::DescriptionOnly);
    request.job.recipe.text = Some(text.into());
    let mixed = Viewer::of_files().ask(request);
    assert_eq!(Vec::from_iter(mixed.tensors.iter().map(|tensor| tensor.name.as_str())), ["image", "class"]);
    // `patchlens run` gives each example this share of its own class.
    assert_eq!(mixed.tensors[1].max, 0.880_264_818_668_365_5);
}
