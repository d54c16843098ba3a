"""The gap target on its stand-in runtime, on this machine and on rv32. `make -f Makefile.ci test-gap` goes further."""

import json
import re

import pytest
from conftest import ROOT, require, run

FOLDER = ROOT / "tests" / "gap"
EXPRESSIONS = ROOT / "bench" / "gap" / "expressions.kg"
WARNINGS = ["-std=gnu99", "-Wall", "-Wextra", "-Werror"]
ADDRESSES = {"CFLAGS": "-O0 -fsanitize=address,undefined"}
THREADS = {"CFLAGS": "-O0 -fsanitize=thread"}


def bench(kgenc, *words):
    return json.loads(kgenc("bench", *words, "-t", "gap", "--json").stdout)


@pytest.fixture(scope="module")
def stand_in(kgenc, tmp_path_factory):
    """The compiler's words for a program on the stand-in."""
    folder = tmp_path_factory.mktemp("stand_in")
    kgenc("gap-stand-in", "-o", folder)
    return [*WARNINGS, "-pthread", f"-I{folder}", folder / "gap_stand_in.c", folder / "gap_threads.c"]


def test_tiles_stay_in_the_least_l1(kgenc):
    sizes = ["n=700", "a=5", "b=9", "c=3", "h=19", "w=71"]
    result = kgenc("test", FOLDER / "tiles.kg", "-t", "gap", "--device", "least", *sizes, env=ADDRESSES)
    assert "least L1" in result.stdout


def test_cores_do_not_race(kgenc):
    kernels = ["in_and_out", "clamped", "count_keys", "total_and_peak", "large_locals", "gather"]
    kgenc("test", FOLDER / "tiles.kg", "-t", "gap", *kernels, "n=90", "h=19", "w=21", env=THREADS)


def test_packed_lanes_and_tables_are_exact(kgenc, tmp_path):
    kgenc("test", FOLDER / "lanes.kg", "-t", "gap", "n=1101", "m=3", env=ADDRESSES)
    kgenc(FOLDER / "lanes.kg", "-t", "gap", "-o", tmp_path)
    bodies = dict(
        re.findall(r"^void lanes_(\w+)_gap_tile2?\((.*?)^}", (tmp_path / "lanes_gap.c").read_text(), re.M | re.S)
    )
    uses = {name: set(re.findall(r"kg_(packed|dot|clip|copy_or)", body)) for name, body in bodies.items()}
    assert {name for name in uses if "packed" in uses[name] and "dot" not in uses[name]} == {
        "relu6",
        "darker",
        "wrapping",
    }
    assert {name for name in uses if "dot" in uses[name]} == {"dense", "energy", "row_sums"}
    assert {name for name in uses if "copy_or" in uses[name]} == {"curve", "guarded"}
    assert "of_x[(uint8_t)x[" in bodies["soft_sign"]
    assert "guarded_gap_tile2" not in (tmp_path / "lanes_gap.h").read_text()
    assert "clip" in uses["clips"]


@pytest.mark.parametrize(
    ("module", "words"),
    [
        ("gap/tiles.kg", "wrapped planes count_keys total_and_peak large_locals n=300 h=19 w=71 --gap-chip gap9"),
        ("gap/lanes.kg", "clips reciprocal product_error n=300"),
        ("kernels/examples.kg", "bias softmax blur_twice crop rows=9 c=33 n=40 h=12 w=70"),
    ],
)
def test_on_rv32_within_the_stacks_of_the_header(kgenc, module, words):
    require("rv32")
    kgenc("test", ROOT / "tests" / module, "-t", "gap", "--device", "QEMU, least", *words.split())


@pytest.mark.parametrize(
    ("kernel", "sizes", "most"),
    [
        ("rescaled_add", "n=16384", 14),
        ("hard_swish", "n=16384", 5),
        ("scale_channels", "c=16 h=32 w=32", 8),
        ("gate_channels", "c=16 h=32 w=32", 8),
        ("scale_channels_last", "h=32 w=32 c=16", 8),
    ],
)
def test_instructions_an_element(kgenc, kernel, sizes, most):
    """The counts are the same on every run and machine."""
    require("rv32")
    counts = bench(kgenc, EXPRESSIONS, kernel, *sizes.split())
    assert 3 * 16384 < counts["instructions"] <= most * 16384
    # Channels differ in how often they saturate.
    assert counts["busiest_core_instructions"] < 1.05 * counts["instructions"] / 8


@pytest.mark.parametrize(
    ("words", "extra"),
    [
        ("in_and_out h=3 w=50000", 0),
        ("in_and_out h=150 w=301 x.pad=20000 y.pad=1", 0),
        ("middle_broadcast c=70 h=20 w=50", 0),
        ("swap_axes a=30 b=50 c=70", 0),
        ("clamped h=200 w=256 by=0", 2 * 2 * 256),
    ],
)
def test_each_byte_crosses_the_dma_once(kgenc, words, extra):
    counts = bench(kgenc, FOLDER / "tiles.kg", *words.split(), "--device", "machine")
    assert counts["tiles"] > 2
    assert counts["bytes"] <= counts["dma_bytes"] <= counts["bytes"] + extra * counts["tiles"]


def test_a_handle_allocates_nothing_and_says_what_memory_it_lacks(kgenc, stand_in, tmp_path):
    kgenc(ROOT / "tests" / "host" / "m.kg", "-t", "gap", cwd=tmp_path)
    run("cc", *stand_in[:-2], "-c", "m_gap.c", cwd=tmp_path)
    assert "alloc" not in run("nm", "--undefined-only", "m_gap.o", cwd=tmp_path).stdout
    run("cc", *stand_in, "-I.", FOLDER / "handle.c", "m_gap.o", "-lm", cwd=tmp_path)
    run("c++", "-fsyntax-only", "-Wall", "-Werror", "-xc++", "m_gap.h", cwd=tmp_path)
    assert run(tmp_path / "a.out").stdout == "passed\n"


def test_the_stand_in_shows_each_mistake(stand_in, tmp_path):
    program = tmp_path / "misuse"
    run("cc", *stand_in, "-fsanitize=thread", FOLDER / "misuse.c", "-o", program)
    assert run(program, "none").stdout == "1\n"
    assert run(program, "early").stdout == "0\n1\n"
    run(program, "greedy", status=1)
    assert "data race" in run(program, "race", status=66).stderr
    for mistake, reason in {
        "barrier": "without reaching",
        "outside": "not inside one block",
        "long": "at most 32767",
        "stride": "at most 32767",
        "overwritten": "written while",
        "many": "more than 16",
        "unwaited": "never waited",
        "twice": "not in flight",
    }.items():
        assert reason in run(program, mistake, status=70).stderr


def test_a_larger_chip_takes_larger_arrays(kgenc, tmp_path):
    source = ROOT / "tests" / "diagnostics" / "fail_gap_l1.kg"
    kgenc(source, "-t", "gap", "--gap-chip", "gap9", "-o", tmp_path)
    result = kgenc("run", source, "tally", "-t", "gap", "--gap-chip", "gap9", "x=[3, 9]")
    assert "[4, 10]" in result.stdout


def test_explain_shows_boxes_and_halos(kgenc):
    text = kgenc("explain", FOLDER / "tiles.kg", "halved", "-t", "gap").stdout
    assert "x: a box of (2 * r + 1, 2 * c + 1) goes in by DMA" in text
    assert "y: a box of (r, c) goes out by DMA" in text
