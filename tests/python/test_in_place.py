"""The viewer on files that were never packed: dropped, picked, or on a web server."""

import io
import re
import time

import h5py
import numpy as np
import pytest
from conftest import SPACING, encoded, examples, h5_bytes, photo, viewer, write, write_h5, write_ome, write_tar
from pages import assert_drawn, assert_flat, assert_planes, drop, grey, place, rendered, settle, show
from PIL import Image
from playwright.sync_api import expect
from servers import serve

ONE = (1, 1, 1)
one_tier = pytest.mark.parametrize("tier", ["WebGL2 + CPU"])


def value(page, field):
    return page.locator(f"[data-field={field}] b")


@one_tier
def test_the_start_screen_stands_alone_and_has_demos(page, app):
    hosts = set()
    page.context.on("request", lambda request: hosts.add(request.url.split("/")[2]))
    page.goto(app)
    expect(page.locator("input[type=file]")).to_have_count(2)
    page.get_by_role("button", name="nuclei").click()
    settle(page)
    expect(page.locator("header").first).to_contain_text("nuclei · ")
    page.wait_for_url(lambda link: "source=demo:nuclei" in link)
    assert hosts == {app.split("/")[2]}


def test_a_dropped_hdf5_file_and_then_a_dropped_folder(page, app, knees, tmp_path):
    rng = np.random.default_rng(1)
    raw, ids = rng.integers(0, 999, (20, 37, 45), "u2"), rng.integers(0, 7, (20, 37, 45), "i8")
    page.goto(app + "?window=0,999&fill=60")
    expect(page.locator(".drop-zone")).to_be_visible()
    drop(page, write_h5(tmp_path / "scan #1.h5", {"compression": "gzip"}, raw=raw, label=ids))
    settle(page)
    expect(value(page, "image")).to_have_text(str(raw[10, 18, 22]))
    assert_planes(page, rendered(raw.T, ids.T[..., None] == np.arange(1, 7), 0, 999), (22, 18, 10), ONE)

    folder, (image, _) = knees[0].with_suffix(""), knees[1]["train_2"]
    drop(page, folder)
    settle(page)
    expect(page.locator(".row > span:first-of-type")).to_have_text(list(knees[1]))
    expect(value(page, "mask")).to_contain_text("femoral")
    assert np.float32(value(page, "image").inner_text()) == image[35, 40, 20]
    (patch,) = examples(folder, "--limit=1", shape="35,40,32", position="uniform")
    expect(page.locator(".cell .figure").first).to_have_text(",".join(map(str, patch["origin"])))

    # The link of something dropped brings the view back once it is chosen again.
    page.goto(app + "?source=dropped:knee&sample=valid_1&window=0.002,0.011")
    expect(page.locator(".start [role=alert]")).to_contain_text("This link is to knee")
    page.locator("#pick-folder").set_input_files(folder)
    settle(page)
    assert_planes(page, rendered(*knees[1]["valid_1"], 0.002, 0.011), (35, 40, 20), SPACING)


def test_a_dropped_tar_of_scenes_shows_the_jpeg_within_hdf5(page, app, tmp_path):
    jpegs = [encoded(photo(90, 60, seed), "JPEG") for seed in range(2)]
    depth = np.random.default_rng(0).random((60, 90)).astype("f2")
    depth[:5] = 65000
    scenes = {
        f"s{n}.h5": h5_bytes(rgb_left=np.frombuffer(jpeg, "u1"), depth_left=depth) for n, jpeg in enumerate(jpegs)
    }
    page.goto(app + "?sample=s1")
    expect(page.locator(".drop-zone")).to_be_visible()
    drop(page, write_tar(tmp_path / "000.tar", scenes))
    settle(page)
    colours = np.asarray(Image.open(io.BytesIO(jpegs[1])))
    expect(value(page, "rgb_left")).to_have_text(", ".join(map(str, colours[30, 45])))
    assert np.float16(value(page, "depth_left").inner_text()) == depth[30, 45]
    assert_flat(page, colours)
    ends = np.percentile(depth[5:], [0.5, 99.5], method="nearest").astype("f8")
    expect(page.locator(".colour-bar")).to_have_text("{:.4g}{:.4g}".format(*ends))
    page.get_by_label("Channel").select_option("1")
    assert_flat(page, grey(colours[..., 1], 0, 255))


@pytest.fixture(scope="module")
def huge(tmp_path_factory):
    """Six gigabytes that take almost no room, as only one slice is written."""
    path, plane = (
        tmp_path_factory.mktemp("huge") / "huge.h5",
        np.random.default_rng(0).random((64, 64), "f4").repeat(8, 0).repeat(8, 1),
    )
    with h5py.File(path, "w") as file:
        file.create_dataset("image", (5800, 512, 512), "f4", fill_time="never")[5000] = plane
    assert 5000 * plane.nbytes > 2**32
    return path, plane


@one_tier
@pytest.mark.parametrize("is_dropped", [True, False])
def test_a_slice_of_six_gigabytes_reads_little_and_costly_planes_wait(page, app, huge, is_dropped):
    path, plane = huge
    with serve(path.parent, shows_size=False) as site:
        page.goto(
            f"{app}?at=100,200,5000&centre=256,256,2900&window=0,1" + f"&source={site.url}/huge.h5" * (not is_dropped)
        )
        if is_dropped:
            expect(page.locator(".drop-zone")).to_be_visible()
            drop(page, path)
        settle(page)
        expect(page.locator(".pane[data-normal='0']")).to_contain_text("This slice reads about")
        expect(page.locator(".slow")).to_contain_text("patchlens pack")
        assert np.float32(value(page, "image").inner_text()) == plane[200, 100]
        xs, ys = place(page, 2, *np.mgrid[4:512:8, 4:512:8] + 0.5, (512, 512, 5800), ONE)
        page.add_style_tag(content=".pane > * { visibility: hidden }")
        assert_drawn(page, xs, ys, grey(plane.T[4::8, 4::8], 0, 1))
        assert site.sent < path.stat().st_size / 100


@one_tier
def test_a_costly_plane_loads_on_request(page, app, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("image", (300, 500, 500), "f4", fill_time="never")[150:] = 7
    page.goto(app)
    page.locator("#pick-files").set_input_files(tmp_path / "a.h5")
    settle(page)
    page.locator(".pane[data-normal='0']").get_by_text("Load it").click()
    expect(page.locator(".pane[data-state=ready]")).to_have_count(3)
    assert_drawn(
        page, *place(page, 0, np.array([70, 230]), np.array([99, 99]), (500, 500, 300), ONE), [[0] * 3, [255] * 3]
    )


@one_tier
def test_ome_zarr_on_a_server_that_lists_nothing_shows_each_level_at_its_scale(page, app, tmp_path):
    levels, cells = write_ome(tmp_path / "a.zarr", "0.4")
    held, spacing = [], (0.5, 0.5, 2)
    with serve(tmp_path, lists=False) as site:
        page.context.route(re.compile(r"a\.zarr/0/\d"), lambda route: held.append(route))
        page.goto(f"{app}?source={site.url}/a.zarr&window=0,999&fill=0")
        expect(page.locator(".pane[data-state=loading]")).to_have_count(3)
        assert_planes(page, grey(levels[1].repeat(3, 1).repeat(3, 2).T, 0, 999), (45, 30, 10), spacing)
        page.context.unroute_all(behavior="ignoreErrors")
        show(page, page.url.replace("fill=0", "fill=60"))
        assert_planes(page, rendered(levels[0].T, cells.T[..., None] == np.arange(1, 7), 0, 999), (45, 30, 10), spacing)


@one_tier
def test_a_servers_faults_are_retried_and_then_named(page, app, tmp_path):
    image = np.random.default_rng(0).integers(0, 999, (60, 90), "u2")
    write_h5(tmp_path / "a.h5", image=image)
    with (tmp_path / "large.h5").open("wb") as file:
        file.truncate(10**8)

    def cut(request):
        request.close_connection = True
        return request.reply(206, b"short", Content_Length=99)

    with serve(tmp_path) as site:

        def enter(name):
            page.goto(app)
            page.get_by_label("URL").fill(f"{site.url}/{name}")
            page.keyboard.press("Enter")
            return page.locator("[role=alert]")

        for fault, cause in ((lambda request: request.reply(503), "status 503"), (cut, "dropped the connection")):
            site.requests.clear()
            site.intercept = lambda request, fault=fault: len(site.requests) < 3 and fault(request)
            enter("a.h5")
            expect(value(page, "image")).to_have_text(str(image[30, 45]))
            site.intercept = fault
            expect(enter("a.h5")).to_contain_text(cause)
        site.intercept, site.ranges = None, False
        expect(enter("b.h5")).to_contain_text("b.h5: no such file")
        expect(enter("large.h5")).to_contain_text("large.h5: the server does not serve byte ranges")
        enter("a.h5")
        expect(value(page, "image")).to_have_text(str(image[30, 45]))
        site.cors = False
        expect(enter("a.h5")).to_contain_text("(CORS)")


@one_tier
def test_a_store_shows_its_first_picture_within_six_round_trips(page, app, knees):
    """Requests are held, and let go together whenever no more come. Each such wave is a round trip."""
    released, waves = [0], 0

    def hold(_):
        number = len(site.requests)
        while released[0] < number:
            time.sleep(0.01)

    with serve(knees[0].parent, intercept=hold) as site:
        page.goto(f"{app}?source={site.url}/knee.zarr&window=-2,-1&fill=0")
        while not page.locator(".pane").count() or page_colour(page) != [255] * 3:
            count = len(site.requests)
            page.wait_for_timeout(700)
            if released[0] < count == len(site.requests) and (
                not page.locator(".pane").count() or page_colour(page) != [255] * 3
            ):
                released[0], waves = count, waves + 1
            assert waves <= 6
        released[0] = 10**9


def page_colour(page):
    x, y = place(page, 2, 10, 10)
    return list(Image.open(io.BytesIO(page.screenshot())).getpixel((int(x), int(y)))[:3])


@one_tier
def test_a_corrupt_file_fails_alone(page, tmp_path):
    image = np.random.default_rng(0).integers(0, 999, (60, 90), "u2")
    whole = write_h5(tmp_path / "set/b.h5", {"compression": "gzip"}, image=image).read_bytes()
    write(tmp_path / "set/a.h5", whole[:3000])
    write(tmp_path / "set/c.h5", whole[:-50] + bytes(50))
    with viewer(tmp_path / "set") as url:
        page.goto(url + "?window=0,999")
        expect(page.locator(".panes [role=alert]")).to_contain_text("set/a.h5: the file is truncated")
        page.locator(".row").nth(2).click()
        expect(page.locator(".pane [role=alert]")).to_contain_text("set/c.h5: /image: the chunk at")
        page.locator(".row").nth(1).click()
        settle(page)
        assert_flat(page, grey(image, 0, 999))


@one_tier
def test_a_second_drop_starts_afresh(page, app, tmp_path):
    paths = [write(tmp_path / f"{n}.png", encoded(photo(30, 20, n))) for n in range(4)]
    page.goto(app + "?sample=1")
    expect(page.locator(".drop-zone")).to_be_visible()
    drop(page, *paths[:2])
    settle(page)
    drop(page, *paths[2:])
    expect(page.locator(".row[aria-current=true]")).to_have_attribute("title", "2")


@one_tier
def test_a_fill_value_spoils_no_window_and_a_probability_counts_above_a_half(page, app, tmp_path):
    rng = np.random.default_rng(0)
    image, chance = rng.integers(1, 3, (40, 60)).astype("f4"), rng.random((40, 60), "f4")
    image[:9] = 9.96921e36
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({"sea": image, "chance": chance})
        file["sea"].attrs["_FillValue"] = image[0, :1]
    page.goto(app + "?tab=files&file=a.h5//sea&overlay=a.h5//chance&fill=60")
    page.locator("#pick-files").set_input_files(tmp_path / "a.h5")
    settle(page)
    expect(page.get_by_label("High end of the window")).to_have_value("2")
    assert_flat(page, rendered(image, chance[..., None] > 0.5, 1, 2))
