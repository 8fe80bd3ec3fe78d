"""Exported models whose sizes depend on data, and the resizing and pooling around a detector."""

import re

import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_leaves
from torchvision import ops
from torchvision.models import detection
from torchvision.transforms import v2

import pumice
from pumice._cli import main as pumice_command
from pumice._graph import compile as compiling
from support.archives import edited, in_json
from support.compare import assert_same
from support.detector import Detector, detector_cases, export_detector, mosaic
from support.graphs import (
    Dispatched,
    Function,
    Stateful,
    pumice_run,
    run_exported,
    run_in_turn,
)

WAIT = "the host waits for a size"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.pt2"


def check(model, path, *runs, dynamic_shapes=None, **tolerance):
    """Exports from the first tuple of inputs, and runs on each."""
    pumice.export(model, runs[0], path, dynamic_shapes=dynamic_shapes)
    for inputs in runs:
        expected = tree_leaves(model(*inputs))
        assert_same(run_exported(path, inputs, len(expected)), expected, **tolerance)


def last_plan(path, inputs=1):
    given = [path.with_name(f"in{number}.npy") for number in range(inputs)]
    return pumice_run(path, "--input", *given, "--plan").stdout


def test_a_detector_ships_with_its_pre_and_post_processing(path):
    export_detector(path)
    cases = detector_cases()
    assert [len(expected["scores"]) for _, expected in cases] == [16, 15, 0]
    for image, expected in reversed(cases):
        assert_same(run_exported(path, [image], 3), [*expected.values()], rtol=0, atol=1e-3)
    plan = last_plan(path)
    assert plan.count(WAIT) == 2
    assert all(name in plan for name in ("resize_by_tables", "nonzero", "sweep", "roi_align"))
    described = pumice_run(path, "--describe").stdout
    assert re.search(r"output labels: int64\[.*u\d+ depends on data", described)
    image, expected = cases[0]
    assert_same(torch.export.load(path).module()(image), expected)


def test_convert_takes_a_detector(path, capsys):
    image, expected = detector_cases()[0]
    torch.export.save(torch.export.export(Detector(), (image,)), path)
    assert pumice_command(["convert", str(path), str(path)]) == 0
    assert "nms keeps at least 2 boxes" in capsys.readouterr().err
    assert_same(run_exported(path, [image], 3), [*expected.values()], rtol=0, atol=1e-3)


def test_masks(path):
    def select(x):
        mask, rows = x > 0, x[:, 0] > 0
        doubled, zeroed = x.clone(), x.clone()
        doubled[mask] = x[mask] * 2
        zeroed[:, x[0] > 0] = 0
        positions = x.relu().nonzero(), torch.where(rows), torch.nonzero_static(mask, size=7)
        selected = x[mask], x[rows], x[:, x[0] > 0], x.masked_select(rows[:, None])
        changed = doubled, zeroed, x.masked_scatter(mask, -x[mask])
        return positions, selected, changed, x[rows].sum(0), x[rows].t() @ x[rows]

    one = -torch.ones(3, 5).index_put((torch.tensor(0), torch.tensor(0)), torch.tensor(-1.0))
    runs = torch.randn(6, 5), -torch.ones(4, 5), one, torch.randn(900, 5)
    shapes = (({0: Dim("rows", min=2, max=999)},),)
    check(Function(select), path, *zip(runs), dynamic_shapes=shapes, rtol=1e-4, atol=1e-3)
    assert last_plan(path).count(WAIT) == 1


def test_item_as_a_size_a_bound_and_a_number(path):
    def cut(x, bounds):
        count, start, place = bounds.tolist()
        torch._check(count >= 0)
        torch._check(count <= len(x))
        made = torch.arange(count), x.new_full((count, 2), start), *x.topk(count)
        return made, x[:count] + place, x[start:], x[start:count:2].cumsum(0), x[place]

    x = torch.randn(8)
    bounds = map(torch.tensor, ([5, 2, 3], [0, -3, -1], [8, 99, 0], [1, -99, 7]))
    check(Function(cut), path, *((x, each) for each in bounds))
    assert last_plan(path, 2).count(WAIT) == 1
    for wrong, complaint in (([9, 0, 0], "assertion failed"), ([1, 0, 8], "out of bounds|failed")):
        with pytest.raises(AssertionError, match=complaint):
            run_exported(path, [x, torch.tensor(wrong)], 8)


def test_a_size_that_the_model_fixes_is_checked(path):
    def pair(x):
        found = x[x > 0]
        torch._check(found.shape[0] == 2)
        return found * torch.tensor([1, 10])

    check(Function(pair), path, (torch.tensor([1.0, -1, 2]),))
    for wrong in ([1.0, 1, 1], [1.0, 0, 0]):
        with pytest.raises(AssertionError, match=r"came to|assertion failed"):
            run_exported(path, [torch.tensor(wrong)])


@pytest.mark.skipif(torch.__version__ < "2.13", reason="this PyTorch cannot trace it again")
def test_a_bool_that_the_model_fixes_is_checked(path):
    def doubled(x):
        torch._check((x < 9).all().item())
        return x * 2

    check(Function(doubled), path, (torch.tensor([1.0, 2]),))
    with pytest.raises(AssertionError, match=r"came to|assertion failed"):
        run_exported(path, [torch.tensor([1.0, 9])])


def test_the_largest_of_nothing_is_an_error(path):
    check(Function(lambda x: x[x > 0].max()), path, (torch.tensor([-1.0, 1, 2]),))
    with pytest.raises(AssertionError, match=r"max.*no elements|assertion failed"):
        run_exported(path, [torch.zeros(3)])


def test_a_float_item_is_refused(path):
    with pytest.raises(NotImplementedError, match=r"floating-point number for item\(\)"):
        pumice.export(Function(lambda x: x * x.max().item()), (torch.ones(2),), path)


def test_batched_nms_and_topk_of_what_is_left(path):
    def suppress(boxes, scores, labels):
        likely = scores > 0.5
        kept = ops.batched_nms(boxes[likely], scores[likely], labels[likely], 0.2)
        left = scores[likely][kept]
        return kept, *left.topk(torch.sym_min(left.shape[0], 3)), ops.nms(boxes, scores, 0.2)

    corners = torch.rand(70, 2) * 30
    boxes, labels = torch.cat([corners, corners + 9], 1), torch.randint(3, (70,))
    scores = torch.randperm(70) / 70
    original = ops.batched_nms.__code__
    check(Function(suppress), path, *((boxes, scores * by, labels) for by in (1, 0.515, 0)))
    assert ops.batched_nms.__code__ is original


def test_faster_rcnn(path):
    class Backbone(torch.nn.Conv2d):
        def forward(self, x):
            fine = super().forward(x)
            return {"0": fine, "1": F.max_pool2d(fine, 2)}

    anchors = detection.rpn.AnchorGenerator(((16,), (40,)), ((1.0,),) * 2)
    pool = ops.MultiScaleRoIAlign(["0", "1"], 2, 2, canonical_scale=24)
    options = {"rpn_anchor_generator": anchors, "box_roi_pool": pool, "box_detections_per_img": 5}
    model = Function(lambda image: model.detector([image]))
    model.detector = detection.FasterRCNN(Backbone(3, 4, 16, 16), 3, 64, 64, **options)
    image = torch.rand(3, 40, 50)
    assert len(model.eval().requires_grad_(False)(image)[0]["boxes"]) == 5
    check(model, path, (image,), rtol=0, atol=1e-3)
    assert "len" not in vars(ops.poolers)


def test_weights_are_not_copied_between_stages(path):
    model = Function(lambda x: model.head(x[x[:, 0] > 0]))
    model.head = torch.nn.Linear(64, 32).requires_grad_(False)
    check(model, path, (torch.randn(9, 64),), rtol=1e-4, atol=1e-4)
    assert "permute" not in last_plan(path).partition(WAIT)[0]


def test_state_beside_a_size_from_data(path):
    def gather(model, x):
        before = model.total.clone()
        model.runs += 1
        model.total += x[x > model.total[0] / 10].sum()
        return before, x[x > model.runs], model.total[:1]

    def fresh():
        return Stateful(gather, total=torch.zeros(2), runs=torch.zeros(()))

    runs = [(torch.arange(5.0) * by,) for by in (1, -1, 2)]
    pumice.export(fresh(), runs[0], path)
    model = fresh()
    expected = [each.clone() for inputs in runs for each in model(*inputs)]
    assert_same(run_in_turn(path, runs, expected), expected)


def first_call(program, name):
    return next(n for n in program["graph_module"]["graph"]["nodes"] if name in n["target"])


def resize_result(name, *sizes):
    def change(program):
        result = first_call(program, name)["outputs"][0]["as_tensor"]["name"]
        values = program["graph_module"]["graph"]["tensor_values"]
        values[result]["sizes"] = [{"as_int": size} for size in sizes]

    return change


def set_argument(name, key, value):
    def change(program):
        next(a for a in first_call(program, name)["inputs"] if a["name"] == key)["arg"] = value

    return change


def test_a_damaged_detector_is_refused(path):
    export_detector(path)
    whole, (image, _) = path.read_bytes(), detector_cases()[0]
    for change, complaint in (
        (resize_result("nms"), "its result is not a list"),
        (resize_result("nms", 3), "depends on data that it does not read"),
        (resize_result("roi_align", 16, 9, 2, 2), "channels do not match"),
        (resize_result("_aa", 1, 3, 32, 2**24), "too long"),
        (set_argument("roi_align", "sampling_ratio", {"as_int": 2**30}), "too large"),
        (set_argument("nms", "dets", {"as_tensor": {"name": "image"}}), "four floating-point"),
    ):
        path.write_bytes(whole)
        edited(path, "model.json", in_json(change))
        with pytest.raises(AssertionError, match=complaint):
            run_exported(path, [image], 3)


def resize_every_way(image):
    return [
        F.interpolate(x, mode=mode, antialias=antialias, **how)
        for x, antialias in ((image, True), (image, False), (image.float(), True))
        for mode, how in (("bilinear", {"size": (9, 40)}), ("bicubic", {"scale_factor": 0.4}))
    ]


def test_antialiased_and_uint8_resizing(path):
    images = [
        mosaic(0, *sides).permute(2, 0, 1)[None].contiguous() for sides in ((30, 21), (9, 57))
    ]
    shapes = (({2: Dim.AUTO, 3: Dim.AUTO},),)
    check(Function(resize_every_way), path, *zip(images), dynamic_shapes=shapes, rtol=0, atol=1e-3)


def test_torchvisions_transforms(path):
    steps = v2.Resize(20), v2.CenterCrop(16), v2.ToDtype(torch.float32, scale=True)
    transforms = v2.Compose([*steps, v2.Normalize([0.4, 0.5, 0.6], [0.2, 0.3, 0.4])])
    check(Function(lambda image: transforms(image.permute(2, 0, 1))), path, (mosaic(0, 45, 60),))


def test_only_bytes_need_operator_set_2_to_be_interpolated(path):
    model = Function(lambda x: F.interpolate(x, (3, 3), mode="bilinear"))
    for dtype, wanted in ((torch.float32, 1), (torch.uint8, 2)):
        pumice.export(model, (torch.ones(1, 1, 2, 2, dtype=dtype),), path)
        assert f'"operator_set": {wanted}'.encode() in path.read_bytes()


def test_torch_compile_resizes_in_its_plan():
    image = mosaic(0, 30, 21).permute(2, 0, 1)[None]
    given = image.vulkan()
    compiled = compiling.backend(make_fx(resize_every_way, tracing_mode="fake")(given), [given])
    with Dispatched() as mode:
        resized = compiled(given)
    assert mode.names == {"pumice.run_graph.default"}
    assert_same(resized, resize_every_way(image), rtol=0, atol=1e-3)


def test_torch_compile_still_runs_a_detector():
    image, expected = detector_cases()[0]
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        found = torch.compile(Detector().vulkan())(image.vulkan())
    assert_same(found, expected, rtol=0, atol=1e-3)
