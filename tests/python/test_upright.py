"""Scans in the viewer: one head, which nibabel stores in several orientations, must look the same in all of them."""

import io

import nibabel
import numpy as np
import pytest
from conftest import examples, pack, pixels, viewer, write
from nibabel.affines import apply_affine
from nibabel.orientations import axcodes2ornt
from pages import (
    BARE,
    LABEL_COLOURS,
    assert_accessible,
    assert_drawn,
    assert_planes,
    downloaded,
    drag,
    eventually,
    grey,
    painted,
    place,
    settle,
    show,
)
from PIL import Image
from playwright.sync_api import expect

one_tier = pytest.mark.parametrize("tier", ["WebGL2 + CPU"])

# The head in RAS. Its sides are odd, so that every copy has the same middle voxel, which is the world's origin.
SHAPE = np.array([35, 43, 29])
SPACING = np.array([2.0, 1.5, 2.5])
AFFINE = nibabel.affines.from_matvec(np.diag(SPACING), -SPACING * (SHAPE // 2))
IMAGE = np.random.default_rng(0).random(SHAPE, "f4")
# The mark is in the left hemisphere, and reaches from the middle slices forwards and upwards.
MARK = np.zeros(SHAPE, "u1")
MARK[4:10, 20:34, 13:25] = 1
COLOURS = np.where(MARK[..., None], LABEL_COLOURS[0], grey(IMAGE, 0, 1))
ORIENTATIONS = ["RAS", "LAS", "PIL", "SRA"]

# For each pane, the axes of the world along its width and its height.
SIDES = {"axial": (0, 1), "coronal": (0, 2), "sagittal": (1, 2)}


def stored(values, orientation):
    from_ras = nibabel.orientations.ornt_transform(axcodes2ornt("RAS"), axcodes2ornt(orientation))
    return nibabel.Nifti1Image(values, AFFINE).as_reoriented(from_ras)


def index_of(position, orientation):
    """The voxel of a copy that lies at a position in the world."""
    return np.rint(apply_affine(np.linalg.inv(stored(MARK, orientation).affine), position)).astype(int)


@pytest.fixture(scope="module")
def heads(tmp_path_factory):
    folder = tmp_path_factory.mktemp("upright") / "heads"
    for orientation in ORIENTATIONS:
        nibabel.save(stored(IMAGE, orientation), write(folder / f"imagesTr/{orientation}.nii.gz", b""))
        # One mask is not stored as its image is.
        mask = stored(MARK, "LPS" if orientation == "SRA" else orientation)
        nibabel.save(mask, write(folder / f"labelsTr/{orientation}.nii.gz", b""))
    return folder


@pytest.fixture(scope="module")
def url(heads):
    with viewer(heads) as url:
        yield url


def pane(page, section):
    return page.locator(".pane", has=page.locator(".section", has_text=section))


def pixel_of(page, section, position, left_is_right=True):
    """Where an upright pane shows positions in the world, whose last axis is x, y and z."""
    bounds = pane(page, section).bounding_box()
    across, up = SIDES[section]
    extent = SHAPE * SPACING
    scale = 0.94 * min(bounds["width"] / extent[across], bounds["height"] / extent[up])
    rightwards = -1 if left_is_right or section == "sagittal" else 1
    position = np.asarray(position)
    x = bounds["x"] + bounds["width"] / 2 + rightwards * scale * position[..., across]
    return x, bounds["y"] + bounds["height"] / 2 - scale * position[..., up]


def assert_upright(page, left_is_right=True):
    """Every voxel of the three middle slices is where it should be."""
    positions = apply_affine(AFFINE, np.moveaxis(np.indices(SHAPE), 0, -1))
    for section, normal in zip(SIDES, (2, 1, 0), strict=True):
        middle = SHAPE[normal] // 2
        xs, ys = pixel_of(page, section, positions.take(middle, normal), left_is_right)
        assert_drawn(page, xs, ys, COLOURS.take(middle, normal))


def mark_in(page, box):
    """How far the mark is to the right of a pane's middle, and above it, in pixels."""
    x, y, width, height = map(int, box.bounding_box().values())
    red, _, blue = np.moveaxis(pixels(page)[y : y + height, x : x + width], -1, 0)
    rows, columns = np.nonzero(red - blue > 50)
    return (columns.mean() - width / 2, height / 2 - rows.mean()) if len(rows) else (0, 0)


def letters(page):
    """The letters at the left, right, top and bottom of each pane."""
    return ["".join(each.locator(".edge-letter").all_text_contents()) for each in page.locator(".pane").all()]


def test_a_mark_in_the_left_hemisphere_is_on_the_same_side_in_every_copy(page, url):
    # The crosshair goes back to the middle in a copy of the same shape, where its indices would mean the other side.
    show(page, url + "?sample=LAS&at=3,4,5&window=0,1&fill=100&turn=0,0")
    page.add_style_tag(content=BARE + " .solid > * { visibility: hidden }")
    for convention, side, expected_letters in (
        ("radiological", 1, ["RLAP", "RLSI", "APSI"]),
        ("neurological", -1, ["LRAP", "LRSI", "APSI"]),
    ):
        page.get_by_label("Orientation").select_option(convention)
        for orientation in ("RAS", "LAS", "PIL"):
            page.locator(".row", has_text=orientation).click()
            expect(page.locator("#orientation p")).to_have_text(f"Stored as {orientation}.")
            settle(page)
            assert page.locator(".section").all_text_contents() == list(SIDES)
            assert letters(page) == expected_letters
            assert_upright(page, left_is_right=side == 1)
            for box in (pane(page, "axial"), pane(page, "coronal"), page.locator(".solid")):
                eventually(lambda box=box, side=side: min(np.multiply(mark_in(page, box), (side, 1))) > 20)
    page.wait_for_url(lambda link: "orientation=neurological" in link)


@one_tier
def test_the_pointer_the_keys_and_the_patch_follow_the_patient(page, url, heads):
    params = {"shape": "9,7,5", "position": "centre", "skip_empty": "false"}
    show(page, url + "?sample=PIL&coverage=1&" + "&".join(f"set.{key}={value}" for key, value in params.items()))
    assert_accessible(page)

    def assert_probed(position):
        voxel = index_of(position, "PIL")
        expect(page.locator("#position")).to_have_text("x {} y {} z {}".format(*voxel))
        value = stored(IMAGE, "PIL").get_fdata()[tuple(voxel)]
        assert np.float32(page.locator("[data-field=image] b").inner_text()) == value

    # A step forward in the axial pane goes up, although this copy's indices go down.
    page.mouse.click(*pixel_of(page, "axial", (-20, 15, 0)))
    assert_probed((-20, 15, 0))
    page.keyboard.press("ArrowUp")
    assert_probed((-20, 15, 2.5))
    page.mouse.move(*pixel_of(page, "sagittal", (0, -12, 10)))
    assert_probed((-20, -12, 10))

    drag(page, pixel_of(page, "axial", (0, 0, 0)), pixel_of(page, "axial", (-10, 9, 0)))
    origin = index_of((-10, 9, 0), "PIL") - (4, 3, 2)
    expect(page.locator(".cell .figure").first).to_contain_text(",".join(map(str, origin)))
    box = pane(page, "sagittal").locator(".box").bounding_box()
    middle = (box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    assert middle == pytest.approx(pixel_of(page, "sagittal", (-10, 9, 0)), abs=1)

    # Every draw now has this one patch, which is in front of the middle, above it and on the left.
    origin = ",".join(map(str, index_of((-4, 6, 5), "PIL") - (4, 3, 2)))
    show(page, url + f"?sample=PIL&coverage=1&set.shape=9,7,5&set.skip_empty=false&set.1.origin={origin}")
    (example,) = examples(heads, "--where=id=PIL", shape="9,7,5", skip_empty="false", **{"1.origin": origin})
    covered = np.zeros(stored(MARK, "PIL").shape, "u1")
    covered[tuple(map(slice, example["origin"], example["origin"] + (9, 7, 5)))] = 1
    covered = nibabel.as_closest_canonical(nibabel.Nifti1Image(covered, stored(MARK, "PIL").affine)).get_fdata()
    expected = covered[::-1, ::-1, SHAPE[2] // 2].T > 0
    expect(page.locator(".insight[data-draws]:not([data-draws='0'])")).to_be_visible()
    eventually(lambda: np.array_equal(painted(pane(page, "axial").locator("canvas"))[..., 3] > 0, expected))


@one_tier
def test_a_link_of_the_first_release_shows_the_same_voxel_and_plane(page, url):
    copy = stored(IMAGE, "PIL")
    link = url + "?sample=PIL&at=30,8,12&centre=30.5,8.5,12.5&zoom=2.5&window=0,1&fill=0&only=0"
    show(page, link)
    expect(page.locator(".pane .caption")).to_have_text("sagittalz 12 / 35")
    expect(page.locator("#position")).to_have_text("x 30 y 8 z 12")
    page.add_style_tag(content=BARE)
    # This plane of PIL is upright as it is stored, so each of its pixels is where it always was.
    view = {"shape": copy.shape, "spacing": copy.header.get_zooms(), "zoom": 2.5, "centre": (30.5, 8.5, 12.5)}
    xs, ys = place(page, 2, *np.mgrid[26:35, 5:12] + 0.5, **view)
    assert_drawn(page, xs, ys, grey(copy.get_fdata()[26:35, 5:12, 12], 0, 1))

    # A pane that is chosen now keeps its section in a sample of another orientation.
    page.keyboard.press("f")
    pane(page, "coronal").hover()
    page.keyboard.press("f")
    page.wait_for_url(lambda link: "only=coronal" in link)
    page.locator(".row", has_text="SRA").click()
    expect(page.locator(".pane .caption")).to_have_text("coronalz 21 / 43")


@one_tier
def test_the_arrays_own_order_is_one_choice_away_and_the_view_is_saved_as_shown(page, url):
    show(page, url + "?sample=SRA&window=0,1&fill=100")
    page.get_by_role("button", name="Export").click()
    saved = downloaded(page, page.get_by_role("button", name="The view as PNG"))
    stage = page.locator(".stage").bounding_box()
    x, y = pixel_of(page, "coronal", (-20, 0, 15))
    assert Image.open(io.BytesIO(saved)).getpixel((x - stage["x"], y - stage["y"]))[:3] == tuple(LABEL_COLOURS[0])

    show(page, url + "?sample=SRA&window=0,1&fill=0&orientation=array")
    expect(page.get_by_label("Orientation")).to_have_value("array order")
    assert letters(page) == ["ISLR", "ISPA", "PALR"]
    copy = stored(IMAGE, "SRA")
    assert_planes(page, grey(copy.get_fdata(), 0, 1), np.array(copy.shape) // 2, copy.header.get_zooms())


@one_tier
def test_an_oblique_scan_says_so_and_a_file_without_an_affine_has_no_letters(page, tmp_path):
    copy = stored(np.where(MARK, 0, IMAGE), "PIL")
    tilt = nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(x=np.radians(17.5)))
    nibabel.save(nibabel.Nifti1Image(copy.dataobj, tilt @ copy.affine), tmp_path / "tilted.nii")
    nibabel.save(nibabel.Nifti1Image(IMAGE, None), tmp_path / "plain.nii")
    nibabel.save(stored(MARK, "PIL"), tmp_path / "level.nii")
    with viewer(tmp_path) as url:
        show(page, url + "?tab=files&file=tilted.nii&overlay=level.nii&window=0,1&fill=100")
        expect(page.locator(".oblique")).to_have_text(["oblique 17.5°"] * 3)
        expect(page.locator(".labels .warning")).to_contain_text("its affine is not the image's")
        page.add_style_tag(content=BARE)
        assert_upright(page)

        show(page, url + "?tab=files&file=plain.nii&window=0,1")
        expect(page.locator(".edge-letter, .section, #orientation")).to_have_count(0)
        assert_planes(page, grey(IMAGE, 0, 1), SHAPE // 2, (1, 1, 1))


@one_tier
@pytest.mark.parametrize("is_packed", [False, True])
def test_thumbnails_are_the_same_axial_slice_in_every_copy(page, heads, is_packed):
    with viewer(pack(heads) if is_packed else heads) as url:
        page.goto(url + "?tab=gallery&sample=SRA&set.shape=9,7,5&set.skip_empty=false&set.1.origin=0,0,0")
        expect(page.locator(".card b")).to_have_text(sorted(ORIENTATIONS))
        expect(page.locator(".glimpse .tile")).to_be_attached()
        for canvas in page.locator(".card canvas, .glimpse canvas").all():
            expect(canvas).not_to_have_attribute("width", "0")
            red, _, blue, _ = np.moveaxis(painted(canvas), -1, 0)
            rows, columns = np.nonzero(red - blue > 50)
            edges = np.array([columns.min(), columns.max() + 1, rows.min(), rows.max() + 1])
            shares = edges / np.repeat(red.shape[::-1], 2)
            assert shares == pytest.approx(1 - np.array([10 / 35, 4 / 35, 34 / 43, 20 / 43]), abs=0.03)

        # The patch starts at the copy's first voxel, which is on the left, at the back.
        box = page.locator(".glimpse .tile")
        width, height = map(float, page.locator(".glimpse svg").get_attribute("viewBox").split()[2:])
        corner = (float(box.get_attribute("x")) / width, float(box.get_attribute("y")) / height)
        assert corner == pytest.approx((1 - 7 / 35, 1 - 5 / 43))
