"""How a kernel is spelt does not decide its plans. tests/kernels/habits.kg has the results checked."""

import re

import numpy as np
import pytest
from arrays import run_arrays
from conftest import ROOT

HABITS = ROOT / "tests" / "kernels" / "habits.kg"
PLAIN = "o = max(i : -1 .. 2, j : -1 .. 2, s(y + i, x + j));"
SPELLINGS = {
    "named radius": ("border(clamp)", "int r = 1; o = max(i : -r .. r + 1, j : -r .. r + 1, s(y + i, x + j));"),
    "counting down": (
        "border(clamp)",
        "u8 m; for (int i = 1; i >= -1; i--) for (int j = 1; j > -2; j--) "
        "if (s(y + i, x + j) > m) m = s(y + i, x + j); o = m;",
    ),
    "local offsets": (
        "border(clamp)",
        "int d[3] = {0, -1, 1}; o = max(i : 3, j : 3, s(y + d[i], x + d[j]));",
    ),
    "counter": (
        "border(clamp)",
        "u8 v[9]; int n; for (i : -1 .. 2, j : -1 .. 2) { v[n] = s(y + i, x + j); n++; } o = max(k : 9, v[k]);",
    ),
    "border by branches": (
        "",
        "u8 m; for (i : -1 .. 2, j : -1 .. 2) { index a = y + i, b = x + j;"
        " if (a < 0) a += h; if (a >= h) a -= h; b = b < 0 ? w - 1 : b == w ? 0 : b; m = max(m, s(a, b)); } o = m;",
    ),
}


def plans_of(kgenc, folder, border, point):
    module = folder / "m.kg"
    module.write_text(f"kernel k(in u8 s(h, w) {border}, out u8 o(h, w)) {{ foreach (y : h, x : w) {{ {point} }} }}")
    return kgenc("explain", module, "-t", "cuda,cpu").stdout.split("checked at launch")[0]


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_window_gets_the_plans_of_its_plain_form(kgenc, tmp_path, name):
    plain = plans_of(kgenc, tmp_path, "border(clamp)", PLAIN)
    assert "8 along y by 8 along x" in plain
    assert plans_of(kgenc, tmp_path, *SPELLINGS[name]) == plain


@pytest.mark.parametrize(
    ("kernel", "tile"),
    [("dequantise_nibbles", "along k_block"), ("butterfly", "8 along k"), ("swap_channels", "4 along i")],
)
def test_packed_and_paired_elements_are_moved_in_tiles(kgenc, kernel, tile):
    plans = kgenc("explain", HABITS, kernel, "-t", "cuda").stdout
    assert re.search(rf"takes a tile of (\d+ )?{tile}", plans)
    assert "one thread" not in plans


@pytest.mark.parametrize("kernel", ["best_by_hand", "bits_by_hand", "first_match", "first_of_all"])
def test_a_long_loop_whose_order_changes_nothing_is_shared_out(kgenc, kernel):
    assert "threads shares each point's ranges" in kgenc("explain", HABITS, kernel, "-t", "cuda").stdout


@pytest.mark.parametrize("length", [1024, 1025, 3073])
def test_a_search_finds_the_first_match_on_either_side_of_a_stretch(target, tmp_path, length):
    places = [place for place in (0, 1023, 1024, 1025, 2047, 2048, 3071, 3072, -1) if place < length]
    rows = np.zeros((len(places), length), np.uint8)
    for row, place in zip(rows[:-1], places, strict=False):
        row[place::5] = 255
    [found] = run_arrays(target, tmp_path, HABITS.read_text(), "first_match", {"x": rows}, ["place"])
    assert found.tolist() == places
