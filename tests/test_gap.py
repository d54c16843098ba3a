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


FIRMWARE = r"""
#include "m_gap.h"
#include "pmsis.h"
static char* l1;
static float x[3000], y[3000], scratch[3001];
static m_gap handle;
static void show(kg_status status) { printf("%d %s\n", status, status == KG_OK ? "" : m_gap_error(&handle)); }
static void task(void* unused) {
    (void)unused;
    show(m_gap_open(&handle, l1, m_gap_least_l1 - 1));
    m_flip_twice_gap_args args = m_flip_twice_gap_init(3000);
    args.x = x, args.y = y, x[17] = 5;
    printf("%d\n", m_flip_twice_gap(&handle, &args));
    show(m_gap_open(&handle, l1, m_gap_least_l1));
    printf("%d\n", (int)m_flip_twice_gap_scratch(&handle, &args));
    show(m_flip_twice_gap(&handle, &args));
    show(m_gap_set_scratch(&handle, scratch, sizeof scratch));
    show(m_flip_twice_gap(&handle, &args));
    printf("%g\n", y[17]);
    for (int cycle = 0; cycle < 500; cycle++)
        if (m_gap_open(&handle, l1, m_gap_least_l1) || m_gap_set_scratch(&handle, scratch, sizeof scratch) ||
            m_flip_twice_gap(&handle, &args))
            puts(m_gap_error(&handle));
    args.n = (int64_t)1 << 32;
    show(m_flip_twice_gap(&handle, &args));
    m_fill_gap_args rows = m_fill_gap_init(3, 2);
    rows.y = y, rows.y_stride[0] = ((int64_t)1 << 31) + 1;
    show(m_fill_gap(&handle, &rows));
}
int main(void) {
    struct pi_device cluster;
    struct pi_cluster_conf conf;
    struct pi_cluster_task job;
    pi_cluster_conf_init(&conf);
    pi_open_from_conf(&cluster, &conf);
    pi_cluster_open(&cluster);
    l1 = pi_cl_l1_malloc(&cluster, m_gap_least_l1);
    return pi_cluster_send_task_to_cl(&cluster, pi_cluster_task(&job, task, NULL));
}
"""


def test_a_handle_allocates_nothing_and_says_what_memory_it_lacks(kgenc, stand_in, tmp_path):
    (tmp_path / "m.kg").write_text("""
        kernel flip_twice(in f32 x(n), out f32 y(n)) {
            temp f32 flipped(n);
            foreach (i : n) flipped = x(n - 1 - i);
            foreach (i : n) y = flipped(n - 1 - i);
        }
        kernel fill(out f32 y(h, w)) { y = 1; }""")
    (tmp_path / "main.c").write_text(FIRMWARE)
    kgenc("m.kg", "-t", "gap", cwd=tmp_path)
    run("cc", *stand_in[:-2], "-c", "m_gap.c", cwd=tmp_path)
    assert "alloc" not in run("nm", "--undefined-only", "m_gap.o", cwd=tmp_path).stdout
    run("cc", *stand_in, "main.c", "m_gap.o", cwd=tmp_path)
    run("c++", "-fsyntax-only", "-Wall", "-Werror", "-xc++", "m_gap.h", cwd=tmp_path)
    lines = [line.strip() for line in run(tmp_path / "a.out").stdout.splitlines()]
    assert re.fullmatch(r"4 the L1 block has \d+ bytes, and needs \d+", lines[0])
    assert lines[1:] == [
        "1",
        "0",
        "12000",
        "4 flip_twice: it needs 12000 bytes of scratch, aligned to 8; see m_gap_set_scratch",
        "0",
        "0",
        "5",
        "1 flip_twice: n is 4294967296, which is too large",
        "1 fill: y is too large",
    ]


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
