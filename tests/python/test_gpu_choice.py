"""What draws and what computes, what takes over when a pipeline fails, and what Safari demands of the page."""

import re
from urllib.parse import quote

import numpy as np
import pytest
from conftest import ROOT, viewer, write_h5
from pages import assert_planes, grey, settle, show
from playwright.sync_api import expect

IMAGE = np.random.default_rng(0).integers(0, 1000, (12, 12, 12)).astype("f4")
QUERY = "?window=0,1000#toml=" + quote('[[step]]\nop = "clip"\nfields = ["image"]\nmin = 100\nmax = 700')

AS_HARDWARE = "Object.defineProperty(GPUAdapterInfo.prototype, 'isFallbackAdapter', {get: () => false})"

# Each stage of each pipeline, with the constants that it was given.
RECORD_STAGES = """
window.stages = [];
const {createShaderModule} = GPUDevice.prototype;
GPUDevice.prototype.createShaderModule = function (descriptor) {
    return Object.assign(createShaderModule.call(this, descriptor), {code: descriptor.code});
};
for (const method of ['createRenderPipeline', 'createComputePipeline']) {
    const create = GPUDevice.prototype[method];
    GPUDevice.prototype[method] = function (descriptor) {
        for (const kind of ['vertex', 'fragment', 'compute'].filter(kind => descriptor[kind])) {
            const {module, entryPoint, constants} = descriptor[kind];
            stages.push({kind, entry: entryPoint, code: module.code, constants: Object.keys(constants ?? {})});
        }
        return create.call(this, descriptor);
    };
}"""


def breaking(method, stage, condition="true"):
    """A script after which the browser refuses a kind of pipeline, as its stage names a function that is not there."""
    return f"""{{
        const create = GPUDevice.prototype.{method};
        GPUDevice.prototype.{method} = function (descriptor) {{
            if ({condition}) descriptor.{stage}.entryPoint = 'absent';
            return create.call(this, descriptor);
        }};
    }}"""


@pytest.fixture
def tier():
    return "WebGPU"


@pytest.fixture
def demands_webgpu():
    return False


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with viewer(write_h5(tmp_path_factory.mktemp("choice") / "set/a.h5", image=IMAGE.T).parent) as url:
        yield url + QUERY


def demanding_webgpu(url):
    return url.replace("?", "?device=gpu&")


def assert_works(page, tier_name):
    expect(page.locator("#tier")).to_contain_text(f"{tier_name} · recipe")
    settle(page)
    assert [float(end) for end in page.locator("#output-range span").all_inner_texts()] == [100, 700]
    assert_planes(page, grey(IMAGE, 0, 1000), (6, 6, 6), (1, 1, 1))


def names_used(stage):
    """Every name in a stage's entry point, and in the functions that it reaches."""
    code = re.sub(r"//.*", "", stage["code"])
    bodies = dict(re.findall(r"\bfn (\w+)(.*?^})", code, re.DOTALL | re.MULTILINE))
    waiting = [stage["entry"] or re.search(rf"@{stage['kind']}\s+fn (\w+)", code)[1]]
    used = set()
    while waiting:
        names = set(re.findall(r"\w+", bodies.get(waiting.pop(), ""))) - used
        used |= names
        waiting += names
    return used


def test_no_stage_is_given_a_constant_that_it_does_not_use(page, url):
    """Safari draws nothing otherwise (WebKit bug 317110)."""
    page.add_init_script(RECORD_STAGES)
    show(page, demanding_webgpu(url))
    assert_works(page, "WebGPU")
    stages = page.evaluate("stages")
    assert {stage["kind"] for stage in stages} == {"vertex", "fragment", "compute"}
    assert any(stage["constants"] for stage in stages)
    assert [(stage["kind"], name) for stage in stages for name in set(stage["constants"]) - names_used(stage)] == []


def test_the_workers_compute_beside_a_software_adapter(page, url):
    page.add_init_script(RECORD_STAGES)
    show(page, url)
    assert_works(page, "WebGPU + CPU")
    assert "compute" not in page.evaluate("stages.map(stage => stage.kind)")


def test_a_real_adapter_computes(page, url):
    page.add_init_script(AS_HARDWARE)
    show(page, url)
    assert_works(page, "WebGPU")


@pytest.mark.parametrize("condition", ["true", "descriptor.fragment.module.label == 'volume.wgsl'"], ids=["all", "3-D"])
def test_webgl2_draws_when_a_render_pipeline_fails(page, url, condition):
    page.add_init_script(breaking("createRenderPipeline", "vertex", condition))
    page.goto(url)
    assert_works(page, "WebGL2 + CPU, as WebGPU failed")


@pytest.mark.parametrize(
    ("method", "condition"),
    [
        ("createRenderPipeline", "true"),
        ("createRenderPipeline", "descriptor.fragment.module.label == 'volume.wgsl'"),
        ("createComputePipeline", "true"),
    ],
    ids=["all", "3-D", "compute"],
)
def test_webgl2_draws_when_making_a_pipeline_throws(page, url, method, condition):
    page.add_init_script(AS_HARDWARE)
    page.add_init_script(f"""{{
        const create = GPUDevice.prototype.{method};
        GPUDevice.prototype.{method} = function (descriptor) {{
            if ({condition}) throw new TypeError('refused');
            return create.call(this, descriptor);
        }};
    }}""")
    page.goto(url)
    assert_works(page, "WebGL2 + CPU, as WebGPU failed")


def test_a_failure_is_shown_where_webgpu_is_demanded(page, url):
    page.add_init_script(breaking("createRenderPipeline", "vertex"))
    page.goto(demanding_webgpu(url))
    expect(page.locator(".stage")).to_contain_text(re.compile("absent.*Remove device=gpu", re.DOTALL))


def test_the_workers_compute_when_a_compute_pipeline_fails(page, url):
    page.add_init_script(AS_HARDWARE)
    page.add_init_script(breaking("createComputePipeline", "compute"))
    show(page, url)
    assert_works(page, "WebGPU + CPU, as compute shaders failed")


def test_styles_have_the_prefixes_that_safari_needs():
    styles = "".join(path.read_text() for path in (ROOT / "web/styles").glob("*.css"))
    needing = "user-select|backdrop-filter|text-size-adjust|box-decoration-break|initial-letter|line-clamp"
    found = [
        (f"-webkit-{declaration}", rule)
        for rule in re.findall(r"{([^{}]*)}", styles)
        for declaration in re.findall(rf"(?<![\w-])(?:{needing}):[^;]*", rule)
    ]
    assert found
    assert [rule for prefixed, rule in found if prefixed not in rule] == []
