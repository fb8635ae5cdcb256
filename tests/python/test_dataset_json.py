"""What the `dataset.json` of nnU-Net and of the Decathlon says about classes, channels and files."""

import json

import nibabel
import numpy as np
import pytest
from conftest import encoded, examples, info, pack, patchlens, write

MASK = np.kron(np.uint8([[[0, 1], [4, 5]]]), np.ones((4, 3, 3), "u1"))
VERSION_2 = {
    "channel_names": {"1": "T2", "0": "T1"},
    "labels": {"background": 0, "liver": 1, "tumour": 4, "ignore": 5},
    "file_ending": ".nii.gz",
}
VERSION_1 = {
    "modality": {"0": "T1", "1": "T2"},
    "labels": {"0": "background", "4": "tumour", "1": "liver", "5": "ignore"},
}


def write_volume(path, values):
    nibabel.save(nibabel.Nifti1Image(values, np.eye(4)), write(path, b""))


def write_nnunet(folder, description, masks=(MASK,), channels=2):
    for number, mask in enumerate(masks):
        for channel in range(channels):
            image = np.random.default_rng([number, channel]).random(mask.shape, "f4")
            write_volume(folder / f"imagesTr/c{number}_{channel:04}.nii.gz", image)
        write_volume(folder / f"labelsTr/c{number}.nii.gz", mask)
    write(folder / "dataset.json", description if isinstance(description, str | bytes) else json.dumps(description))
    return folder


@pytest.mark.parametrize("description", [VERSION_2, VERSION_1, json.dumps(VERSION_2, indent=1).encode("utf-16")])
def test_names_the_ignored_id_and_undeclared_ids(tmp_path, description):
    source = write_nnunet(tmp_path / "set", description, [MASK, np.where(MASK == 1, 2, MASK).astype("u1")])
    for place in (source, pack(source)):
        described = info(place)
        fields = described["fields"]
        assert (fields["mask"]["classes"], fields["mask"]["invalid"]) == (["liver", "", "", "tumour"], 5)
        assert [fields[name]["channel_names"] for name in ("image", "image1")] == [["T1"], ["T2"]]
        assert not any("dataset.json" in note for note in described["notes"])
        assert "classes: liver (1), tumour (4)" in patchlens("info", place).stdout

        report = json.loads(patchlens("check", place, "--json").stdout)
        assert [(each["kind"], each["samples"]) for each in report["findings"]] == [("unknown", ["c1"])]
        assert [each["name"] for each in report["balance"][0]["classes"]] == ["liver", "tumour"]
        made = examples(place, recipe='step = [{ op = "encode_labels", field = "mask", as = "any" }]')
        np.testing.assert_array_equal(made[0]["mask"], np.isin(MASK, [1, 4]))


def test_regions(tmp_path):
    labels = {"background": 0, "whole": [1, 4, 5], "core": [4, 5], "enhancing": [5], "ignore": 6}
    mask = info(write_nnunet(tmp_path / "set", {"labels": labels}))["fields"]["mask"]
    assert mask["regions"] == {"whole": [1, 4, 5], "core": [4, 5], "enhancing": [5]}
    assert (mask["classes"], mask["invalid"]) == (["1", "", "", "4", "enhancing"], 6)
    assert json.loads(patchlens("check", tmp_path / "set", "--json").stdout)["findings"] == []


def test_the_decathlon_names_the_channels_of_one_image(tmp_path):
    write_volume(tmp_path / "Task01/imagesTr/a.nii.gz", np.ones((*MASK.shape, 2), "f4"))
    write_volume(tmp_path / "Task01/labelsTr/a.nii.gz", MASK)
    write(tmp_path / "Task01/dataset.json", json.dumps(VERSION_1))
    write(tmp_path / "notes/dataset.json", json.dumps({"labels": {"1": "something else"}}))
    fields = info(tmp_path)["fields"]
    assert (fields["image"]["channel_names"], fields["mask"]["classes"][0]) == (["T1", "T2"], "liver")


def test_the_file_ending_chooses_the_files(tmp_path):
    source = write_nnunet(tmp_path / "set", VERSION_2)
    for name in ("imagesTr/c0_0000", "imagesTr/preview_0000", "labelsTr/c0"):
        write(source / f"{name}.png", encoded(MASK[0]))
    described = info(source)
    assert (described["samples"], described["fields"]["mask"]["forms"][0]["shape"]) == (1, list(MASK.shape))
    assert any("preview_0000.png" in note and "file_ending is .nii.gz" in note for note in described["notes"])


def test_more_than_ten_channels_and_fewer_than_declared(tmp_path):
    description = {"channel_names": {str(n): f"band {n}" for n in range(12)}}
    assert info(write_nnunet(tmp_path / "all", description, channels=12))["fields"]["image11"]["channel_names"] == [
        "band 11"
    ]
    assert any("names 12 channels" in note for note in info(write_nnunet(tmp_path / "few", description))["notes"])


@pytest.mark.parametrize("text", ['{"labels": {', "[]", '{"labels": {"liver": "one"}}', '{"labels": {"a": 1e9}}'])
def test_a_file_that_cannot_be_understood_is_named(tmp_path, text):
    notes = info(write_nnunet(tmp_path / "set", text))["notes"]
    assert any(note.startswith("dataset.json: ") and "no id is ignored" in note for note in notes)


def test_the_layout_wins_over_the_file(tmp_path):
    source = write_nnunet(tmp_path / "set", VERSION_2)
    write(source / "dataset.toml", patchlens("init", source).stdout + 'classes = ["a", "b"]\ninvalid = 9\n')
    mask = info(source)["fields"]["mask"]
    assert (mask["classes"], mask["invalid"]) == (["a", "b"], 9)
