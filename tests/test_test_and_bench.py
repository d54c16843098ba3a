"""kgenc test and kgenc bench: that they find valid inputs, and that they catch a wrong result."""

import json
import re
import shlex

import pytest

NEEDS_CARE = """
kernel blocks(i32 step, f32 rate, in f32 x(n), out f32 y(m)) {
    require(n % 12 == 0 && n == 2 * m && step > 20 && rate < 0.25);
    foreach (i : m) y = x(2 * i) * rate + f32(step);
}
kernel valid(in f32 x(n), in f32 w(k), out f32 y(n - k + 1)) { foreach (i : n - k + 1) y = sum(j : k, x(i + j) * w); }
kernel shifted(i32 start, in i32 x(m), out i32 y(n)) { foreach (i : n) y = x(i + start); }
kernel scatter(in i32 x(n), in i32 at(n), out i32 y(n) unique) { foreach (i : n) y(at) = x; }
kernel sparse(in i32 starts(rows + 1), in i32 column(k), in f32 a(k), in f32 x(n) unchecked, out f32 y(rows)) {
    foreach (r : rows) y = sum(j : starts(r) .. starts(r + 1), a(j) * x(column(j)));
}
kernel faces(inout f32 left(n)[3] view(4), inout f32 right(n)[2][3] view(4, i64)) { left += right[1]; right[0] = left; }
/// test: kind.min=10 kind.max=12
/// test: kind=[10, 12]
kernel hinted(in i32 kind(n), out i32 y(n)) {
    i32 weights[3] = {5, 6, 7};
    y = weights[kind - 10];
}
"""

# The compiler below turns each 7777 in the generated code into 7778.
SPOILED = """
param int late = 0;
kernel tail(in i32 x(n), out i32 y(n)) { foreach (i : n) y = i >= late ? x ^ 7777 : x; }
kernel close(in f32 x(n), out f32 y(n)) { y = x * 7777.25; }
kernel total(in i32 x(n), out i32 y()) { y = sum(i : n, x ^ 7777); }
kernel right(in i32 x(n), out i32 y(n)) { y = x + 1; }
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    (tmp_path / "care.kg").write_text(NEEDS_CARE)
    (tmp_path / "it's.kg").write_text(SPOILED)
    return tmp_path


def test_a_manifest_is_tested_with_each_parameter_set(kgenc, folder):
    (folder / "scale.kg").write_text("param int by; kernel scale(in i32 x(n), out i32 y(n)) { y = by * x; }")
    (folder / "sets.yaml").write_text("version: 1\nmodules:\n  - {source: scale.kg, product: {by: [2, 3]}}\n")
    report = kgenc("test", "sets.yaml", "-t", "interp").stdout
    assert re.findall(r"module (\w+)\nok +scale on", report) == ["scale_2", "scale_3"]
    assert "only with a .kg file" in kgenc("test", "sets.yaml", "scale", status=2).stderr


@pytest.fixture
def spoiling(folder):
    compiler = folder / "spoiling-cc"
    compiler.write_text('#!/bin/sh\nsed -i s/7777/7778/g *_opencl.c\nexec cc "$@"\n')
    compiler.chmod(0o755)
    return {"CC": str(compiler), "XDG_CACHE_HOME": str(folder)}


def test_valid_inputs_are_found(kgenc):
    report = kgenc("test", "care.kg", "-t", "opencl").stdout
    cases = {name: int(count) for name, count in re.findall(r"^ok +(\w+) on opencl: (\d+) cases", report, re.MULTILINE)}
    assert len(cases) == 7 and min(cases.values()) >= 15, report
    assert re.search(r"scatter.*refusals or faults", report)


def test_a_kernel_that_cannot_be_tested_does_not_pass(kgenc, folder):
    (folder / "hard.kg").write_text("""
        kernel far(in i32 kind(n), out i32 y(n)) { i32 weights[2] = {5, 6}; y = weights[kind - 1000]; }
        kernel racy(out i32 y(n) unique) { require(n > 1); foreach (i : n) y(i * i % 1) = i32(i); }
        kernel noise(in f32 x(n), out bool y(n)) { y = exp(log(fabs(x) + 2)) < fabs(x) + 2; }
    """)
    report = kgenc("test", "hard.kg", "x.min=1", "x.max=2", "-t", "opencl", status=1).stdout
    assert "FAIL  far: no valid inputs" in report
    assert "FAIL  racy: no valid inputs" in report and "broke a promise" in report
    assert "FAIL  noise on opencl: no result could be judged" in report
    (folder / "empty.kg").write_text("kernel k(in i32 x(m), out i32 y(n)) { y = m > 0 ? x(0) : 0; }")
    assert "is empty in every case" in kgenc("test", "empty.kg", "m=0", "-t", "interp", status=1).stdout
    kgenc("test", "hard.kg", "far", "kind=[1000, 1001]", "-t", "interp")
    assert "did you mean 'kind'" in kgenc("test", "hard.kg", "knid=1", status=1).stderr


@pytest.mark.parametrize("late", [40, 5000])
def test_a_wrong_result_is_caught_shrunk_and_repeated(kgenc, spoiling, late):
    report = kgenc("test", "it's.kg", "-D", f"late={late}", "-t", "opencl", env=spoiling, status=1).stdout
    assert re.findall(r"^FAIL +(\w+)", report, re.MULTILINE) == ["tail", "close", "total"]
    assert "ok    right on opencl" in report
    failure = re.search(r"tail on opencl: y\((\d+)\) is (\S+), but the interpreter gives (\S+)\n(.*)", report)
    command = shlex.split(failure[4])[1:]
    assert int(failure[1]) == late
    assert late < int(re.search(r" n=(\d+)", failure[4])[1]) < late * 1.2
    for env, value in (spoiling, failure[2]), ({}, failure[3]):
        assert json.loads(kgenc(*command, env=env).stdout.split(" = ")[1])[late] == int(value)


def test_a_seed_decides_the_cases(kgenc, spoiling):
    def report(seed):
        return kgenc("test", "it's.kg", "close", "-t", "opencl", "--seed", seed, env=spoiling, status=1).stdout

    assert report(1) == report(1) != report(2)


def test_a_missing_target_is_skipped_only_if_it_is_not_named(kgenc):
    env = {"NVCC": "no-such-compiler"}
    report = kgenc("test", "it's.kg", "right", "n=3", env=env).stdout
    assert "cuda: skipped" in report and "ok    right on opencl" in report
    assert "cuda" in kgenc("test", "it's.kg", "right", "-t", "cuda", env=env, status=1).stderr


@pytest.mark.parametrize(
    ("words", "checked", "size"),
    [
        ("care.kg faces n=1000", "whole", 1000 * (2 * 9 * 4 + 4 + 2 * 8)),
        ("it's.kg tail n=4e6", "sample", 32e6),
        ("it's.kg total n=4e7", "smaller_sizes", 16e7 + 4),
    ],
)
def test_bench_checks_and_then_times(kgenc, spoiling, words, checked, size):
    result = json.loads(kgenc("bench", *words.split(), "-t", "opencl", "--json").stdout)
    assert (result["kernel"], result["target"]) == (words.split()[1], "opencl")
    assert (result["checked"], result["bytes"]) == (checked, size)
    assert result["device"] and result["microseconds"] > 0 and result["checked_results"] > 0
    assert result["floor_microseconds"] == pytest.approx(size / result["copy_gigabytes_per_second"] / 1e3)
    if checked != "whole":
        wrong = kgenc("bench", *words.split(), "-D", "late=3999999", "-t", "opencl", env=spoiling, status=1)
        assert "is wrong" in wrong.stderr and wrong.stdout == ""


def test_bench_needs_sizes(kgenc):
    assert "give n=" in kgenc("bench", "it's.kg", "tail", status=1).stderr
