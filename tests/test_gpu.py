"""Every GPU plan is run, and the launchers' files compile cleanly."""

import re

import pytest
from conftest import ROOT, require, run, target_named

PLANS = ROOT / "tests" / "gpu" / "plans.kg"
PAIRS = PLANS.with_name("pairs.kg")
SHAPES = PLANS.with_name("shapes.kg")
SHAPES_BY_PLAN = {
    1: "smooth_along erode_planes turn_pixels turn_words cap margins centre_columns distance peaks_down_columns paint",
    2: "filter product turn_pixels centre_serially inner_ring below_diagonal smear_pixels peaks_down_columns",
    3: "inner_ring turn_words mirror_pixels",
}
MOST_PLANS = 5
STRICT = ["-Wall", "-Wextra", "-Wshadow", "-Werror"]


def sizes_for(gpu):
    """The simulator is slow, so it gets one size, with whole tiles and ragged ones."""
    return ["rows=18", "n=44"] if gpu.oclgrind else []


@pytest.fixture
def gpu(name, request):
    if name not in (request.config.getoption("--targets") or name).split(","):
        pytest.skip("not among --targets")
    return target_named(name)


@pytest.fixture(scope="module")
def plan_counts(kgenc):
    """For each kernel, the most plans that a stage has."""
    texts = re.split(r"^kernel ", kgenc("explain", PLANS, "-t", "cuda").stdout, flags=re.MULTILINE)[1:]
    plan = re.compile(r"^      (?:if|otherwise|always|first)", re.MULTILINE)
    return {text.split()[0]: max(len(plan.findall(stage)) for stage in text.split("\n    stage")) for text in texts}


@pytest.mark.parametrize("plan", range(1, MOST_PLANS + 1))
@pytest.mark.parametrize("name", ["cuda", "opencl", "oclgrind"])
def test_each_plan_agrees_with_the_interpreter(gpu, plan, plan_counts):
    kernels = [name for name, count in plan_counts.items() if count >= plan]
    gpu.kgenc("test", PLANS, *kernels, *sizes_for(gpu), "--knob", f"plan={plan},group=64")


@pytest.mark.parametrize("plan", SHAPES_BY_PLAN)
@pytest.mark.parametrize("name", ["cuda", "opencl", "oclgrind"])
def test_each_shape_agrees_with_the_interpreter(gpu, plan):
    gpu.kgenc("test", SHAPES, *SHAPES_BY_PLAN[plan].split(), *sizes_for(gpu), "--knob", f"plan={plan},group=64")


@pytest.mark.parametrize("name", ["cuda", "opencl"])
def test_two_points_in_a_word_agree_with_the_interpreter(gpu):
    gpu.kgenc("test", PAIRS, "h=40", "w=50", "--knob", "rows=2")


@pytest.mark.parametrize("name", ["cuda", "opencl", "oclgrind"])
def test_channels_and_signed_bytes_share_a_word(gpu):
    kernels = ["colours", "signed_bytes", "fourth_least"]
    gpu.kgenc("test", ROOT / "tests/kernels/windows.kg", *kernels, "h=9", "w=104", "--knob", "group=64,rows=2")


@pytest.mark.parametrize("name", ["cuda", "opencl"])
def test_a_group_may_be_narrower_than_its_tile(gpu):
    knobs = "plan=1,group=64,vector=1,read_side=128,written_side=32"
    gpu.kgenc("test", PLANS, "rotate", "rows=200", "n=200", "--knob", knobs)


@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize("name", ["cuda", "opencl", "oclgrind"])
def test_channels_that_are_counted_at_launch(gpu, channels):
    gpu.kgenc("test", SHAPES, "mirror_pixels", "rows=18", f"n={channels}", "--knob", "group=64")


@pytest.mark.parametrize("plan", [2, 3])
@pytest.mark.parametrize("name", ["cuda", "opencl", "oclgrind"])
def test_odd_rows_have_whole_tiles_and_loose_ends(gpu, plan):
    kernels = ["centre_bytes", "row_totals", "masked_softmax", "shares_of_growth", "first_peak_over_mean"]
    length = "n=531" if gpu.oclgrind else "n=8231"
    gpu.kgenc("test", SHAPES, *kernels, "rows=3", length, "--knob", f"plan={plan},group=64")


@pytest.mark.parametrize("name", ["cuda", "opencl", "oclgrind"])
def test_a_range_of_several_rows_is_taken_by_turns(gpu):
    sizes = ["rows=3", "n=531" if gpu.oclgrind else "n=4231"]
    for plan in [2, 3]:
        gpu.kgenc("test", SHAPES, "scale_planes", "b=3", *sizes, "--knob", f"plan={plan},group=64")
    gpu.kgenc("test", SHAPES, "distance", *sizes, "--knob", "plan=2,group=64")
    gpu.kgenc("test", SHAPES, "count_widely", *sizes, "--knob", "plan=1,group=64")


@pytest.mark.parametrize("name", ["cuda", "opencl", "oclgrind"])
def test_dense_dimensions_of_a_total_are_joined(gpu):
    gpu.kgenc("test", SHAPES, "channel_levels", "frame_changes", "b=2", "rows=1061", "n=3", "--knob", "plan=1,group=64")


@pytest.mark.parametrize("name", ["cuda", "opencl", "oclgrind"])
def test_rows_are_kept_after_they_are_filled_and_for_their_first_parts(gpu):
    gpu.kgenc("test", SHAPES, "causal_shares", "centre_sums", "rows=70", "n=67", "--knob", "plan=2,group=64")


@pytest.mark.parametrize("name", ["cuda", "opencl", "oclgrind"])
def test_tiles_that_align_to_one_row_may_straddle_the_blocks_of_another(gpu):
    gpu.kgenc("test", SHAPES, "centre_blocks", "rows=2", "n=17", "--knob", "plan=3,group=64")


def test_such_rows_are_kept(kgenc):
    plans = kgenc("explain", SHAPES, "-t", "cuda").stdout
    assert "keeps its row of x" in plans.split("kernel causal_shares")[1].split("kernel ")[0]
    centre_sums = plans.split("kernel centre_sums")[1].split("kernel ")[0]
    assert "keeps its row of sums" in centre_sums
    assert "stage 2" not in centre_sums


@pytest.mark.parametrize("name", ["cuda", "opencl", "oclgrind"])
def test_groups_write_stretches_of_rows_of_records(gpu):
    gpu.kgenc("test", SHAPES, "slopes_of_records", "rows=4", "n=141", "--knob", "group=64")


@pytest.mark.parametrize("name", ["cuda", "opencl", "oclgrind"])
def test_a_large_shared_buffer_is_taken_in_blocks(gpu):
    gpu.kgenc("test", SHAPES, "calibrate", "rows=3", "n=12402", "--knob", "group=64")


@pytest.mark.parametrize("name", ["cuda", "opencl", "oclgrind"])
def test_points_that_share_short_columns_go_abreast(gpu):
    gpu.kgenc("test", ROOT / "tests/kernels/programs.kg", "mixed_channels", "o=11", "n=45", "--knob", "plan=1,group=64")


def test_the_kernels_reach_every_routine_for_pairs(kgenc, tmp_path):
    kgenc(PAIRS, "-t", "cuda", "-o", tmp_path)
    for routine in ["small_max", "distance", "differs", "select"]:
        assert f"kg_pair_{routine}" in (tmp_path / "pairs_cuda.cu").read_text()


def test_the_kernels_reach_every_plan(kgenc, tmp_path, plan_counts):
    for module in (PLANS, SHAPES):
        kgenc(module, "-t", "cuda", "-o", tmp_path)
    text = "".join(path.read_text() for path in tmp_path.glob("*.cu"))
    entries = " ".join(re.findall(r"void (run_\w+)\(", text))
    for suffix in [
        "dense",
        "wrapped",
        "packed",
        "records",
        "plain",
        "turned",
        "turned_odd",
        "wide",
        "rows_totals",
        "dense_teams",
        "short",
        "swept",
        "slim",
        "dilate_odd",
        "band",
        "few",
        "abreast",
        "apart",
        "bins",
        "teams",
        "kept",
        "kept_even",
        "kept_long",
        "cached",
        "parts",
        "merge",
        "spread",
    ]:
        assert re.search(rf"_{suffix}(_|\b)", entries), suffix
    assert max(plan_counts.values()) == MOST_PLANS


@pytest.mark.parametrize("kernel", ["masked_softmax", "shares_of_growth"])
def test_a_term_that_two_passes_share_is_kept(kgenc, tmp_path, kernel):
    kgenc(SHAPES, "-t", "cuda", "-o", tmp_path)
    text = (tmp_path / "shapes_cuda.cu").read_text()
    function = re.search(rf"void run_{kernel}_kept_even\(.*?^}}", text, re.DOTALL | re.MULTILINE)[0]
    assert function.count("expf(") == 1


def test_schedules_follow_the_pattern_and_not_the_name(kgenc, tmp_path):
    (tmp_path / "m.kg").write_text("kernel saxpy(in u8 a(m, n), out u8 b(n, m)) { b = a; }")
    assert "round in shared memory" in kgenc("explain", tmp_path / "m.kg", "-t", "cuda").stdout


def test_an_unknown_knob_is_refused(kgenc, tmp_path):
    assert "group=256" in kgenc(PLANS, "-t", "cuda", "--knob", "group=8192", "-o", tmp_path, status=2).stderr


@pytest.mark.parametrize(
    "module", [PLANS, SHAPES, ROOT / "tests" / "kernels" / "arithmetic.kg"], ids=lambda path: path.stem
)
def test_no_warnings(kgenc, tmp_path, module):
    require("opencl_headers")
    kgenc(module, "-t", "cuda,opencl", "--name", "m", "-o", tmp_path)
    files = ["m_opencl.c", "m_opencl.h", "m_cuda.h"]
    run("cc", "-std=c99", "-pedantic", *STRICT, "-fsyntax-only", "-xc", *files, cwd=tmp_path)
    run("c++", "-std=c++11", *STRICT, "-fsyntax-only", "-xc++", *files, cwd=tmp_path)
    require("nvcc")
    run("nvcc", "-c", "-Werror=all-warnings", "-Xcompiler=-Wall,-Wextra,-Werror", "m_cuda.cu", cwd=tmp_path)


def test_a_written_buffer_is_never_read_through_the_read_only_cache(kgenc, tmp_path):
    require("nvcc")
    (tmp_path / "m.kg").write_text(
        """kernel k(bool original, inout f64 total(n), in f64 x(n)[1], in i32 at(n), out f64 y(n) unique unchecked) {
            foreach (i : n) {
                total += f64(i8(x[0]));
                y(at) = original ? x[0] : total;
            }
        }"""
    )
    kgenc("m.kg", "-t", "cuda", cwd=tmp_path)
    run("nvcc", "-ptx", "m_cuda.cu", cwd=tmp_path)
    after_the_write = (tmp_path / "m_cuda.ptx").read_text().split("st.global.f64", 1)[1]
    assert "ld.global.nc.f64" not in after_the_write


def test_a_view_is_tested_once_and_read_before_any_division(kgenc, tmp_path):
    (tmp_path / "m.kg").write_text(
        """kernel k(in f32 normal(n)[3] soa, inout f32 u(n)[5] view(32)) {
            f32 scale = 1 / normal[0], state[5] = u;
            u = state * scale;
        }"""
    )
    kgenc("m.kg", "-t", "cuda", "--knob", "repeats=1", cwd=tmp_path)
    quick = (tmp_path / "m_cuda.cu").read_text().split("void run_k(")[1].split("} else {")[0]
    assert "kg_checked" not in quick
    assert quick.index("state[e] = u[") < quick.rindex("kg_hold_reads") < quick.index("1.0f /")


@pytest.mark.parametrize(
    "index", ["(j + 1) % w", "(j - 1 + w) % w", "mod(j - 2, w)", "min(j + 1, w - 1)", "clamp(j - 1, 0, w - 1)"]
)
def test_a_border_that_is_spelt_out_gets_the_plan_of_a_window(kgenc, tmp_path, index):
    body = f"foreach (i : h, j : w) y = max(x(i, j), x(i + 1, j)) > 7 ? z(i, {index}) : 0;"
    (tmp_path / "m.kg").write_text(f"kernel k(in u8 x(h + 1, w), in u8 z(h, w), out u8 y(h, w)) {{ {body} }}")
    kgenc("m.kg", "-t", "cuda", cwd=tmp_path)
    assert "z_tile" in (tmp_path / "m_cuda.cu").read_text()
