"""`patchlens split`: folds and shares, by group and stratified."""

from collections import Counter

import pytest
from conftest import patchlens, refusal
from scans import rows_by_id, write_photos


@pytest.fixture
def photos(tmp_path):
    rows = [f"p{number // 2},{'sick' if number < 20 else 'well'}" for number in range(60)]
    return write_photos(tmp_path / "set", "patient,dx", rows)


def split(source, *flags):
    rows = rows_by_id(patchlens("split", source, *flags).stdout)
    return [next(iter(rows[str(number)].values())) for number in range(len(rows))]


def test_folds_keep_patients_together_and_spread_classes(photos):
    flags = ["--folds=5", "--group=patient", "--stratify=dx"]
    folds = split(photos, *flags)
    assert folds[::2] == folds[1::2]
    assert Counter(folds[:20]) == dict.fromkeys("01234", 4)
    assert Counter(folds[20:]) == dict.fromkeys("01234", 8)
    assert split(photos, *flags) == folds != split(photos, *flags, "--seed=1")


def test_shares_hold_in_each_class_and_none_is_empty(photos):
    shares = split(photos, "--shares=train=0.7,val=0.1,test=0.2", "--stratify=dx")
    assert Counter(shares[:20]) == {"train": 14, "val": 2, "test": 4}
    assert Counter(shares[20:]) == {"train": 28, "val": 4, "test": 8}
    assert Counter(split(photos, "--shares=train=99.9,test=0.1")) == {"train": 59, "test": 1}


def test_a_split_that_cannot_be_made_is_refused(photos, tmp_path):
    assert "5 parts need more than its 2 groups" in refusal("split", photos, "--group=dx", status=2)
    assert "no such column" in refusal("split", photos, "--group=ward", status=2)
    assert "must sum to 1" in refusal("split", photos, "--shares=train=0.8,test=0.1", status=2)
    patchlens("split", photos, "-o", tmp_path / "folds.csv")
    assert "--overwrite" in refusal("split", photos, "-o", tmp_path / "folds.csv", status=2)
