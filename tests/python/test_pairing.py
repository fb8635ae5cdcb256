"""Images find their masks, their classes and their splits without a layout."""

import gzip
import io
import json

import nibabel
import numpy as np
import pytest
from conftest import (
    columns,
    contents,
    encoded,
    examples,
    h5_bytes,
    info,
    pack,
    patchlens,
    refusal,
    same,
    write,
    write_tar,
)

SPLITS = ("train", "val")
BRATS_2020 = "MICCAI_BraTS2020_TrainingData/BraTS20_Training_00#/BraTS20_Training_00#"
BRATS_2023 = "BraTS-GLI-0000#-000/BraTS-GLI-0000#-000"


def values_of(name):
    """Small ids that differ from file to file."""
    shape = (5, 6, 7) if ".nii" in name else (18, 20)
    return np.random.default_rng(list(name.encode())).integers(0, 4, shape, "u1")


def bytes_of(name):
    values = values_of(name)
    if ".nii" in name:
        plain = nibabel.Nifti1Image(values, np.eye(4)).to_bytes()
        return gzip.compress(plain) if name.endswith(".gz") else plain
    if name.endswith(".npy"):
        np.save(buffer := io.BytesIO(), values)
        return buffer.getvalue()
    if name.endswith(".h5"):
        return h5_bytes(data=values)
    # Files called .jpg hold a PNG too, so that their values are exact.
    return encoded(values, "TIFF" if name.endswith(".tif") else "PNG")


def folder_of(top, *names):
    for name in names:
        write(top / name, bytes_of(name))
    return top


# The layout, the id, and each field's file. Each `#` stands for a sample's number.
PAIRS = [
    (
        "patient-modalities",
        "BraTS20_Training_00#",
        {name: f"{BRATS_2020}_{name}.nii" for name in ("flair", "t1", "t1ce", "t2")}
        | {"mask": f"{BRATS_2020}_seg.nii"},
    ),
    (
        "patient-modalities",
        "BraTS-GLI-0000#-000",
        {name: f"{BRATS_2023}-{name}.nii.gz" for name in ("t1c", "t1n", "t2f", "t2w")}
        | {"mask": f"{BRATS_2023}-seg.nii.gz"},
    ),
    ("patient-modalities", "p#", {"T1": "train/p#/T1.nii", "FLAIR": "train/p#/FLAIR.nii", "mask": "train/p#/gt.nii"}),
    ("patient-modalities", "p_#", {"t1_ce": "p_#_t1_ce.nii", "t2": "p_#_t2.nii", "mask": "p_#_seg.nii"}),
    ("patient-modalities", "p#", {"bold": "p#/p#_bold.nii", "t2star": "p#/p#_t2star.nii", "mask": "p#/p#_mask.nii"}),
    ("patient-folders", "case_#", {"image": "data/case_#/imaging.nii.gz", "mask": "data/case_#/segmentation.nii.gz"}),
    ("patient-folders", "s#", {"image": "s#/ct.nii", **{n: f"s#/segmentations/{n}.nii" for n in ("aorta", "liver")}}),
    ("patient-folders", "s#", {"image": "s#/s#_ct.nii", "pet": "s#/s#_pet.nii", "mask": "s#/s#_label.nii"}),
    ("patient-folders", "s#", {"image": "s#/image.png", "mask": "s#/mask.png"}),
    ("mask-suffix", "p#_frame01", {"image": "training/p#/p#_frame01.nii", "mask": "training/p#/p#_frame01_gt.nii"}),
    ("mask-suffix", "00#", {"image": "train/00#_img.png", "mask": "train/00#_masks.png"}),
    ("mask-suffix", "TCGA_A_#", {"image": "lgg/TCGA_A/TCGA_A_#.tif", "mask": "lgg/TCGA_A/TCGA_A_#_mask.tif"}),
    ("mask-suffix", "b (#)", {"image": "b/b (#).png", "mask": "b/b (#)_mask.png", "mask_1": "b/b (#)_mask_1.png"}),
    ("mask-suffix", "scan-#", {"image": "scan-#.nii.gz", "mask": "scan-#-seg.nii.gz"}),
    ("mask-suffix", "a#", {"image": "a#.jpg", "mask": "a#_Segmentation.png"}),
    ("mask-suffix", "a#", {"image": "a#.h5", "mask": "a#_seg.h5"}),
    ("mask-suffix", "a#", {"image": "a#.npy", "mask": "mask_a#.npy"}),
    ("png-masks", "2007_#", {"image": "2007_#.jpg", "mask": "2007_#.png"}),
    ("mask-prefix", "#", {"image": "volume-#.nii", "mask": "segmentation-#.nii"}),
    ("mask-prefix", "000#", {"image": "Training/img/img000#.nii", "mask": "Training/label/label000#.nii"}),
    ("label-folders", "#", {"image": "image/#.png", "mask": "label/#.png"}),
    ("label-folders", "#", {"image": "seg/Images/#.jpg", "mask": "seg/Ground_Truth/#.png"}),
    ("label-folders", "#", {"image": "img_dir/train/#.jpg", "mask": "ann_dir/train/#.png"}),
    ("label-folders", "#", {"image": "train_images/#.tif", "mask": "train_masks/#_mask.tif"}),
    ("label-folders", "#", {"image": "train/#.png", "mask": "trainannot/#.png"}),
    ("label-folders", "0", {"image": "images/p#/0.png", "mask": "gt/p#/0.png"}),
    (
        "label-folders",
        "ISIC_#",
        {
            "image": "ISIC2018_Task1-2_Training_Input/ISIC_#.jpg",
            "mask": "ISIC2018_Task1_Training_GroundTruth/ISIC_#_segmentation.png",
        },
    ),
    (
        "label-folders",
        "ulm_#",
        {"image": "leftImg8bit/val/ulm/ulm_#_leftImg8bit.png", "mask": "gtFine/val/ulm/ulm_#_gtFine_labelIds.png"},
    ),
]


@pytest.mark.parametrize(("layout", "id_", "fields"), PAIRS, ids=[list(case[2].values())[-1] for case in PAIRS])
def test_each_field_gets_the_values_of_its_own_file(tmp_path, layout, id_, fields):
    samples = [{field: name.replace("#", number) for field, name in fields.items()} for number in "12"]
    folder_of(tmp_path, *(name for sample in samples for name in sample.values()))
    described = info(tmp_path)
    assert (described["layout"], set(described["fields"])) == (layout, set(fields))
    assert described["fields"][list(fields)[-1]]["role"] == "labels"
    got = contents(tmp_path)
    assert [found.split("/")[-1] for found in got] == [id_.replace("#", number) for number in "12"]
    for found, sample in zip(got.values(), samples, strict=True):
        for field, name in sample.items():
            same(found[field], values_of(name))


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("imaging.nii.gz", "segmentation.nii.gz"),
        ("abdomen.nii", "liver_seg_v2.nii"),
        ("street.jpg", "Mask.png"),
        ("drop/a.tif", "drop/a_mask.tif"),
    ],
)
def test_a_dropped_pair_is_one_sample(tmp_path, image, mask):
    (sample,) = contents(folder_of(tmp_path, image, mask)).values()
    same(sample["image"], values_of(image))
    same(sample["mask"], values_of(mask))


@pytest.mark.parametrize(
    ("files", "others"),
    [
        (["w.tif", "w_masks.tif"], ["w_flows.tif", "w_cp_masks.png"]),
        (["p/p_frame01.nii", "p/p_frame01_gt.nii"], ["p/p_4d.nii"]),
        (["c/imaging.nii", "c/segmentation.nii"], [f"c/instances/cyst_instance-1_annotation-{n}.nii" for n in "123"]),
    ],
)
def test_what_else_a_tool_writes_is_no_sample(tmp_path, files, others):
    described = info(folder_of(tmp_path, *files, *others))
    assert (described["samples"], list(described["fields"])) == (1, ["image", "mask"])
    assert any(note.startswith("no field uses") and others[0] in note for note in described["notes"])


@pytest.mark.parametrize(("name", "value"), [("w_seg.npy", {"masks": values_of("w")}), ("w_label.npy", [0, 1, 0])])
def test_a_pickle_or_a_class_beside_an_image_is_not_its_mask(tmp_path, name, value):
    np.save(folder_of(tmp_path, "w.tif") / name, value)
    assert list(info(tmp_path)["fields"]) == ["image"]


def test_a_damaged_mask_is_still_the_mask(tmp_path):
    write(folder_of(tmp_path, "a.png") / "a_mask.png", b"")
    findings = json.loads(patchlens("check", tmp_path, "--json", status=1).stdout)["findings"]
    assert [(finding["message"], finding["samples"]) for finding in findings] == [
        ("1 sample: `mask` cannot be read", ["a"])
    ]


def test_two_files_that_could_be_the_mask_are_left_to_the_user(tmp_path):
    described = info(folder_of(tmp_path, "p/t1.nii", "p/seg.nii", "p/mask.nii"))
    assert any("may be masks as images: p/mask.nii, p/seg.nii" in note for note in described["notes"])


def test_a_preview_and_its_mask_do_not_hide_the_data(tmp_path):
    folder_of(tmp_path, "preview.png", "mask.png")
    write_tar(tmp_path / "0.tar", {f"{n}.png": bytes_of("a.png") for n in range(9)})
    assert info(tmp_path)["layout"] == "webdataset"


@pytest.mark.parametrize(
    "classes", [("with_mask", "without_mask"), ("mask", "no_mask"), ("images/mask", "images/no_mask")]
)
def test_classes_that_are_named_like_masks_stay_classes(tmp_path, classes):
    described = info(folder_of(tmp_path, *(f"{name}/{n}.png" for name in classes for n in range(2))))
    assert list(described["fields"]) == ["image"]
    assert described["columns"] == {"label": {name.split("/")[-1]: 2 for name in classes}}
    assert not any("masks" in note for note in described["notes"])
    assert "fields.mask" not in patchlens("init", tmp_path).stdout


def test_a_class_of_photos_beside_classes_of_faces_is_not_paired(tmp_path):
    described = info(folder_of(tmp_path, "original/0.png", "mask/0.png", "no_mask/0.png"))
    assert described["columns"] == {"label": {"mask": 1, "no_mask": 1, "original": 1}}


def test_a_lone_split_of_pairs_keeps_its_name(tmp_path):
    assert columns(folder_of(tmp_path, "set/train/Image/0.png", "set/train/GT/0.png")) == {"0": {"split": "train"}}


def test_one_pair_among_many_images_is_only_a_doubt(tmp_path):
    described = info(folder_of(tmp_path, "0_mask.png", *(f"{n}.png" for n in range(9))))
    assert (described["layout"], described["samples"]) == ("image-folders", 10)
    assert any("may be masks as images: 0_mask.png" in note for note in described["notes"])


def test_the_layout_that_was_taken_over_can_still_be_asked_for(tmp_path):
    folder_of(tmp_path, "image/0.png", "label/0.png")
    assert any("took label/0.png as labels of image/0.png" in note for note in info(tmp_path)["notes"])
    assert columns(tmp_path, "--layout=image-folders") == {f"{name}/0": {"label": name} for name in ("image", "label")}


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("cells/#.png", "cell_masks/#.png"),
        ("train/#_bright.tif", "train/#_nuclei_mask.tif"),
        ("slices/a/#.jpg", "slices/a/#_mask.jpg"),
        ("p#/abdomen.nii", "p#/abdomen_liver_seg.nii"),
        ('say "a"/#.png', 'say "a"/masks/#.png'),
    ],
)
def test_init_writes_the_mask_field_that_it_suspects(tmp_path, image, mask):
    folder_of(tmp_path, *(name.replace("#", number) for name in (image, mask) for number in "12"))
    assert any("may be masks" in note for note in info(tmp_path)["notes"])
    patchlens("init", tmp_path, "-o", tmp_path / "dataset.toml")
    for number, sample in zip("12", contents(tmp_path).values(), strict=True):
        same(sample["image"], values_of(image.replace("#", number)))
        same(sample["mask"], values_of(mask.replace("#", number)))


def test_init_leaves_a_mask_field_to_edit_if_no_image_fits(tmp_path):
    text = patchlens("init", folder_of(tmp_path, "a.png", "b.png", "c_mask.png")).stdout
    assert "c_mask.png may be a mask" in text
    assert "# [fields.mask]" in text


def missing_masks(source, status):
    findings = json.loads(patchlens("check", source, "--json", status=status).stdout)["findings"]
    return [id_ for finding in findings if finding["kind"] in ("missing", "absent") for id_ in finding["samples"]]


@pytest.mark.parametrize(
    ("labelled", "mask", "unlabelled", "lists"),
    [
        ("train/images/#.png", "train/masks/#.png", "test/images/z.png", {}),
        ("img_dir/train/#.png", "ann_dir/train/#.png", "img_dir/val/z.png", {}),
        ("images/#.png", "masks/#.png", "images/z.png", {"train.txt": "a\nb", "val.txt": "z"}),
        ("train/#.png", "train/#_mask.png", "test/z.png", {}),
        (
            "VOC/JPEGImages/#.jpg",
            "VOC/SegmentationClass/#.png",
            "VOC/JPEGImages/z.jpg",
            {"VOC/ImageSets/Segmentation/train.txt": "a\nb", "VOC/ImageSets/Main/val.txt": "a\nz"},
        ),
    ],
)
def test_a_split_without_masks_stays_and_can_be_left_out(tmp_path, labelled, mask, unlabelled, lists):
    source = folder_of(tmp_path / "set", unlabelled, *(name.replace("#", n) for name in (labelled, mask) for n in "ab"))
    for name, text in lists.items():
        write(source / name, text)
    described = info(source)
    assert (described["columns"]["has_mask"], described["columns"]["split"]["train"]) == ({"yes": 2, "no": 1}, 2)
    assert "`mask` is absent in 1 of 3 samples; choose the others with --where has_mask=yes" in described["notes"]
    recipe = write(tmp_path / "recipe.toml", 'outputs = ["image", "mask"]')
    for place in (source, pack(source)):
        error = refusal("run", place, "--recipe", recipe, "--batch-size=1", "-o", tmp_path / "out")
        assert error.endswith("z: the sample has no `mask`; choose those that have one with --where has_mask=yes")
        assert not list(tmp_path.glob("out/*.npz"))
        got = examples(place, "--where=has_mask=yes", recipe=recipe)
        same([example["mask"] for example in got], np.stack([values_of(mask.replace("#", n)) for n in "ab"]))


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("JPEGImages/#.jpg", "SegmentationClass/#.png"),
        ("test/images/#.png", "test/masks/#.png"),
        ("#.png", "#_mask.png"),
        ("#/imaging.nii", "#/segmentation.nii"),
    ],
)
def test_a_mask_that_others_of_its_split_have_is_a_finding(tmp_path, image, mask):
    folder_of(tmp_path, *(image.replace("#", n) for n in "abc"), *(mask.replace("#", n) for n in "ac"))
    assert info(tmp_path)["columns"]["has_mask"] == {"yes": 2, "no": 1}
    assert missing_masks(tmp_path, status=1) == ["b"]


def test_a_store_follows_the_masks_that_are_added(tmp_path):
    source = folder_of(tmp_path / "set", "a.png", "a_mask.png", "b.png")
    store = pack(source)
    patchlens("pack", folder_of(source, "b_mask.png"), "-o", store, "--resume")
    assert info(store, "--where=has_mask=yes")["samples"] == 2
    patchlens("check", store, "--against", source)


def test_masks_that_are_missing_by_accident_still_stop_a_run(tmp_path):
    source = folder_of(tmp_path / "set", "masks/a.png", *(f"images/{name}.png" for name in "abc"))
    error = refusal("run", source, "--recipe", write(tmp_path / "recipe.toml", "version = 1"))
    assert "masks/b.png is missing" in error
    assert "set optional = true" in error
    assert missing_masks(source, status=1) == ["b", "c"]


def test_a_store_keeps_a_mask_that_its_source_has_lost(tmp_path):
    source = folder_of(tmp_path / "set", "a.png", "a_mask.png", "b.png", "b_mask.png")
    store = pack(source)
    (source / "b_mask.png").unlink()
    patchlens("pack", source, "-o", store, "--resume")
    same(examples(store, recipe='outputs = ["mask"]')[1]["mask"], values_of("b_mask.png"))


@pytest.mark.parametrize(
    "expected",
    [
        {"cat/0.png": "/cat", "cat/day/1.png": "/cat", "dog/day/indoors/2.JPEG": "/dog"},
        {"top/pets/cat/day/0.png": "/cat", "top/pets/dog/day/1.png": "/dog", "top/preview.png": "/top"},
        {"top/pets/cat/0.png": "/cat", "top/pets/dog/1.png": "/dog", "preview.png": "/"},
        {"car/0.png": "/car", "plane/1.png": "/plane", "train/2.png": "/train"},
        {"test_tube/lab/0.png": "/test_tube", "cat/day/1.png": "/cat", "dog/2.png": "/dog"},
        {"train/test_tube/0.png": "train/test_tube", "val/bullet_train/x/1.png": "val/bullet_train"},
        {"seg_train/seg_train/sea/0.png": "train/sea", "seg_test/seg_test/sea/1.png": "test/sea"},
        {"train_set/cat/day/0.png": "train/cat", "eval-2/cat/night/1.png": "eval/cat"},
        {"train/cat/0.png": "train/cat", "dev/cat/day/1.png": "dev/cat"},
        {"train/cat/0.png": "train/cat", "train_extra/cat/1.png": "/cat"},
        {"train2017/0.png": "train/train2017", "val2017/1.png": "val/val2017"},
        {"my_train_0.png": "train/", "test1.png": "test/"},
        {"test_0.png": "/", "test_1.png": "/"},
        {"contest/0.png": "/contest", "trainers/1.png": "/trainers"},
    ],
    ids=lambda expected: next(iter(expected)),
)
def test_splits_and_classes(tmp_path, expected):
    """Each file has its split and its class, with a slash between them."""
    got = examples(folder_of(tmp_path, *expected), recipe="version = 1")
    found = {str(sample["id"]): f"{sample.get('split', '')}/{sample.get('label', '')}" for sample in got}
    assert found == {name.rsplit(".", 1)[0]: cells for name, cells in expected.items()}


def test_a_webdataset_key_ends_at_the_first_dot(tmp_path):
    arrays = {"cam_left": "cam.left.png", "cam_right": "cam.right.png", "cam_left_seg": "cam.left.seg.png"}
    texts = {"out.cls": b"3", "caption.en.txt": b"a cat", "left.json": b'{"f": 1}', "right.json": b'{"f": 2}'}
    for split in SPLITS:
        members = {end: bytes_of(split + end) for end in arrays.values()} | texts
        write_tar(tmp_path / f"rig-{split}-0001.tar", {f"v1.2/{split}.{end}": data for end, data in members.items()})
    assert info(tmp_path)["fields"]["cam_left_seg"]["role"] == "labels"
    got = contents(tmp_path)
    assert list(got) == [f"v1.2/{split}" for split in SPLITS]
    for split, sample in zip(SPLITS, got.values(), strict=True):
        cells = [sample[name].item() for name in ("split", "out_cls", "caption_en_txt", "left_json_f", "right_json_f")]
        assert cells == [split, 3, "a cat", 1, 2]
        for field, end in arrays.items():
            same(sample[field], values_of(split + end))
    assert info(tmp_path / "rig-val-0001.tar")["columns"]["split"] == {"val": 1}


def test_webdataset_shards_of_arrays(tmp_path):
    members = {f"k{n}.{end}.npy": bytes_of(f"{n}{end}.npy") for n in range(2) for end in ("input", "seg", "aux.depth")}
    got = contents(write_tar(tmp_path / "dev_0.tar", members))
    assert [(id_, str(sample["split"])) for id_, sample in got.items()] == [("k0", "dev"), ("k1", "dev")]
    for end in ("input", "seg", "aux.depth"):
        same(got["k1"][end.replace(".", "_")], values_of(f"1{end}.npy"))


@pytest.mark.parametrize("name", ["digits_#.h5", "#-00000-of-00001.h5"])
def test_files_of_rows_that_are_named_after_splits(tmp_path, name):
    for split in SPLITS:
        write(tmp_path / name.replace("#", split), h5_bytes(images=np.ones((6, 20, 20)), labels=np.arange(6)))
    assert info(tmp_path)["columns"]["split"] == dict.fromkeys(SPLITS, 6)


def test_nested_samples_with_one_name_get_no_column_for_their_folders(tmp_path):
    for site in "ab":
        write(tmp_path / site / "all.h5", h5_bytes(**{"c1/image": values_of(site)}))
    write(tmp_path / "dataset.toml", 'fields.image = { files = "**/all.h5", path = "{id}/image" }')
    assert columns(tmp_path) == {"a/c1": {}, "b/c1": {}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ome-zarr = true", "unknown key `ome-zarr`"),
        ('words.kinds = "png"\nlists = "{split:$kind}.txt"', ":2: unknown list of words `kind`; did you mean `kinds`?"),
        ('words.kinds = "{a}"', ":1: `kinds` must be a list of choices"),
        ('words.w0 = "aa"\n' + "".join(f'words.w{n + 1} = "$w{n}|$w{n}"\n' for n in range(40)), "past the limit"),
        ('unlabelled.field = "mask"', ":1: unknown field `mask`"),
    ],
    ids=range(5),
)
def test_a_mistake_in_the_keys_for_pairing(tmp_path, text, message):
    write(folder_of(tmp_path, "a.png") / "dataset.toml", f'{text}\nfields.image.files = "{{id}}.png"')
    error = refusal("info", tmp_path)
    assert message in error
    assert "ome-zarr" not in error.replace(message, "")
