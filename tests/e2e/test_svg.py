"""-o flame.svg: valid XML without script, whose boxes have the widths and numbers of the stacks."""

import collections
from xml.etree import ElementTree

import pytest

SVG = "{http://www.w3.org/2000/svg}"
Box = collections.namedtuple("Box", "left top width colour label")


def draw(bpfprof, *args, **inputs):
    """The boxes by their titles. Each keyword is a file of folded stacks."""
    for name, text in inputs.items():
        (bpfprof.dir / name).write_text(text)
    bpfprof.run("-q", "-o", "flame.svg", *args)
    root = ElementTree.parse(bpfprof.dir / "flame.svg").getroot()
    assert {element.tag.removeprefix(SVG) for element in root.iter()} <= \
        {"svg", "style", "rect", "text", "g", "title"}
    boxes = {}
    for group in root.iter(SVG + "g"):
        rect = group.find(SVG + "rect").attrib
        box = Box(*(float(rect[key]) for key in ("x", "y", "width")), rect["class"],
                  group.findtext(SVG + "text"))
        assert box.left + box.width <= float(root.get("width"))
        assert box.top < float(root.get("height"))
        boxes[group.findtext(SVG + "title")] = box
    return boxes


def test_boxes_nest_and_are_as_wide_as_their_share(bpfprof):
    boxes = draw(bpfprof, "-i", "stacks",
                 stacks="app;main;small 1000\napp;main;big 1000\napp;main;big;read_[k] 2000\n")
    whole, big, small = (boxes[title] for title in (
        "all (4,000 samples, 100.00%)", "big (3,000 samples, 75.00%)",
        "small (1,000 samples, 25.00%)"))
    read = next(box for title, box in boxes.items() if title.startswith("read [k]"))
    assert [box.width / whole.width for box in (big, small, read)] == \
        pytest.approx([0.75, 0.25, 0.5], abs=0.002)
    assert (big.top, read.left) == (small.top, big.left) and read.top > big.top
    assert small.left == pytest.approx(big.left + big.width, abs=2)
    assert (big.colour, read.colour, read.label) == ("user", "kernel", "read [k]")


@pytest.mark.parametrize("name, shown", [
    ("</text><script>alert(1)</script>", None), ("<!--&amp\"']]>", None),
    ("a\uffffb\ufffe", "a?b?"), ("a\x01b", "a?b")])
def test_names_stay_text(bpfprof, name, shown):
    boxes = draw(bpfprof, "-i", "stacks", stacks=f"app;{name} 1\n")
    assert boxes[f"{shown or name} (1 sample, 100.00%)"].label == (shown or name)


def test_a_large_profile_gives_a_small_picture(bpfprof):
    stacks = "".join(f"app;main;f{i % 1000}{';deep' * 30};g{i} 1\n" for i in range(20_000))
    assert "main (20,000 samples, 100.00%)" in draw(bpfprof, "-i", "stacks", stacks=stacks)
    assert (bpfprof.dir / "flame.svg").stat().st_size < 2_000_000


def test_no_samples_give_an_empty_picture(bpfprof):
    assert draw(bpfprof, "-i", "stacks", "--comm", "none", stacks="app;main 1\n") == {}


def test_blocked_time_is_a_second_graph(bpfprof):
    boxes = draw(bpfprof, "--off-cpu", "--", "sh", "-c", "seq 5000000 >/dev/null; sleep 0.1")
    running, waiting = (title for title in boxes if title.startswith("all ("))
    assert "samples" in running and "blocked" in waiting
    assert {box.colour for box in boxes.values() if box.top > boxes[waiting].top} <= \
        {"waiting", "kernel", "plain"}


def test_a_diff_colours_what_changed_beyond_noise(bpfprof):
    boxes = draw(bpfprof, "--diff", "old", "new", "--diff-by", "share",
                 old="app;grows 2000\napp;wobbles 5000\napp;goes 3000\n",
                 new="app;grows 4950\napp;wobbles 5050\n")
    assert {title: box.colour for title, box in boxes.items()} == {
        "all (100.00 → 100.00 percent, +0.0%)": "plain",
        "wobbles (50.00 → 50.50 percent, +1.0%)": "plain",
        "grows (20.00 → 49.50 percent, +147.5%)": "worse",
        "goes (30.00 → 0.00 percent, gone)": "better"}


def test_a_rare_deep_stack_does_not_stretch_the_picture(bpfprof):
    boxes = draw(bpfprof, "-i", "stacks",
                 stacks=f"app;main 997\napp;main;{';'.join(f'f{i}' for i in range(200))} 3\n")
    assert 2 < len(boxes) < 10
