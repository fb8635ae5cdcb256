//! The catalogue, the list of samples, their thumbnails and their health.

use patchlens_protocol::request::{
    AssessHealth, DescribeSample, DrawFeatureMaps, DrawSample, ListSamples, OpenCatalogue, ScanSamples,
};
use patchlens_protocol::{Convention, Health, HealthEvidence, MapColouring, Scan};

use crate::viewer::{Viewer, first_example, lines};

#[test]
fn the_catalogue_names_the_samples_and_passes_the_cache_on() {
    for viewer in Viewer::of_files_and_store() {
        let received = viewer.try_ask(OpenCatalogue).unwrap();
        assert_eq!(received.reply.ids, ["007", "8"]);
        assert!(received.reply.has_pictures);
        assert!(received.reply.recipes.contains(&"volume-patches".into()));
        assert_eq!(received.buffers, [b"the cache"]);
    }
}

#[test]
fn samples_are_filtered_and_sorted_by_their_columns() {
    for viewer in Viewer::of_files_and_store() {
        let list =
            |filter: &str, sort: &str| viewer.ask(ListSamples { filter: filter.into(), sort: sort.into() }).samples;
        assert_eq!(list("", ""), [0, 1]);
        assert_eq!(list("", "age"), [1, 0]);
        assert_eq!(list("age > 10", ""), [0]);
        assert_eq!(list("split=val", ""), [1]);

        let facts = lines(&viewer.ask(DescribeSample { sample: 1 }));
        assert!(facts.contains(&"patient: B".into()), "{facts:?}");
    }
}

#[test]
fn a_thumbnail_is_the_middle_slice_with_the_volumes_shape() {
    let [from_files, from_store] = Viewer::of_files_and_store()
        .map(|viewer| viewer.try_ask(DrawSample { sample: 0, convention: Convention::default() }).unwrap());
    assert_eq!(from_files.reply.caption, "6×12×14");
    assert_eq!(from_files.reply.width, 14);
    assert_eq!(from_files.buffers[0].len(), 14 * 12 * 4);
    assert_eq!(from_files.buffers, from_store.buffers);
}

#[test]
fn a_bag_is_painted_on_the_grid_of_its_coordinates() {
    let request = DrawFeatureMaps { job: first_example(), colouring: MapColouring::Components, colour_map: 0 };
    let maps = Viewer::of_fixture("bags").try_ask(request).unwrap();
    // The ten tiles lie at seven different points, from 512 to 1536 in steps of 256.
    assert_eq!([maps.reply[0].vector_count, maps.reply[0].vector_len], [10, 6]);
    assert_eq!(maps.reply[0].size, [5, 5]);
    assert_eq!(maps.buffers[0].chunks(4).filter(|pixel| pixel[3] == 255).count(), 7);
}

#[test]
fn a_scan_in_parts_finds_the_balance_that_the_store_has() {
    let [files, store] = Viewer::of_files_and_store();
    let unscanned = files.ask(AssessHealth { evidence: HealthEvidence::InSource });
    assert_eq!(unscanned.basis, None);

    let scan = |sample: usize| files.try_ask(ScanSamples { samples: sample..sample + 1 }).unwrap().buffers.remove(0);
    let scan =
        Scan { parts: vec![scan(0), scan(1)], subject: unscanned.scan_offer.unwrap().subject, ..Scan::default() };
    let scanned = files.ask(AssessHealth { evidence: HealthEvidence::Scanned(scan) });
    let packed = store.ask(AssessHealth { evidence: HealthEvidence::InSource });
    let of_mask = |health: &Health| health.balance.iter().find(|balance| balance.name == "mask").unwrap().clone();
    assert!(of_mask(&scanned).classes.iter().any(|class| class.name == "spleen" && class.samples == 2));
    assert_eq!(of_mask(&scanned), of_mask(&packed));

    let saved = HealthEvidence::SavedReport { name: "old.json".into(), json: scanned.json };
    assert_eq!(files.ask(AssessHealth { evidence: saved }).samples_in_report, Some(2));
}
