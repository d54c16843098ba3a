"""kgenc tune, and tuning files."""

import json
import re
import signal
import subprocess
from pathlib import Path

import pytest
from conftest import KGENC, run_kgenc

MODULE = """import "step.kg";
param type number = i32;
kernel bump(inout number x(n)) { x = step(x); }
kernel fill(out i32 y(n)) { y = 7777; }
"""
STEP = "const u8 table[2] = {1, 2};\nauto step(auto x) { return x + table[x < 0 ? 1 : 0]; }\n"
TUNE = ["tune", "m.kg", "bump", "n=5000", "-t", "opencl", "--tuning", "plans.yaml", "--seconds", "1"]
GENERATE = ["m.kg", "-t", "opencl", "-o", "gen", "--tuning", "plans.yaml"]


def write_module(folder):
    (folder / "m.kg").write_text(MODULE)
    (folder / "step.kg").write_text(STEP)


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    """What one search printed, and the file that it wrote."""
    folder = tmp_path_factory.mktemp("search")
    write_module(folder)
    return run_kgenc(*TUNE, cwd=folder).stdout, (folder / "plans.yaml").read_text()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_module(tmp_path)
    return tmp_path


def with_knob(search, value=None):
    """The file, with the first candidate as its plan whichever won."""
    name, tried = re.search(r" us  (\S+)=(\d+)", search[0]).groups()
    return re.sub(r"knobs: .*", f"knobs: {{{name}: {value or tried}}}", search[1])


def generated(kgenc, folder, *options):
    return kgenc(*GENERATE, *options).stderr, (folder / "gen/m_opencl.c").read_text()


def test_a_setting_that_changes_nothing_is_not_timed(kgenc):
    # Without an axis there is one thread whatever the knobs say, so only the first setting is new.
    Path("one.kg").write_text("kernel one(out i32 y()) { y = 7; }")
    assert len(re.findall(r" us  \w+=", kgenc("tune", "one.kg", "one", "--tuning", "plans.yaml").stdout)) == 1


def test_a_plan_is_built_in_for_its_device(kgenc, folder, search):
    assert "the default plan" in search[0] and "rejected" not in search[0]
    device = re.search(r"saved for bump on (.*?): ", search[0])[1]
    plan = with_knob(search)
    other = re.sub(r"device: .*", r'device: "a \\"GPU\\" */ ??/"', plan.split("plans:\n")[1])
    (folder / "plans.yaml").write_bytes(("\ufeff" + plan + other).replace("\n", "\r\n").encode())
    warnings, code = generated(kgenc, folder, "--depfile", "d")
    assert warnings == "" and device in code and "plans.yaml" in (folder / "d").read_text()
    assert device in kgenc("explain", "m.kg", "bump", "-t", "opencl", "--tuning", "plans.yaml").stdout
    kgenc("test", "m.kg", "bump", "-t", "opencl", "--tuning", "plans.yaml")

    (folder / "sub").mkdir()
    (folder / "sub/k.yaml").write_text("tuning: ../plans.yaml\ntargets: opencl\nmodules: [../m.kg]")
    kgenc("sub/k.yaml", "-o", "gen", "--verify")


@pytest.mark.parametrize(("old", "new"), [("x + table", "x - table"), ("{1, 2}", "{1, 3}")])
def test_an_edited_import_makes_a_plan_stale(kgenc, folder, search, old, new):
    (folder / "plans.yaml").write_text(with_knob(search))
    (folder / "step.kg").write_text("// A comment.\n\n" + STEP.replace(" + ", "+"))
    assert generated(kgenc, folder)[0] == ""
    (folder / "step.kg").write_text(STEP.replace(old, new))
    assert "plans.yaml:4:13: warning" in generated(kgenc, folder)[0]
    kgenc("m.kg", "-t", "opencl", "-o", "gen", "--verify")
    kgenc(*GENERATE, "--werror", status=1)


def test_a_plan_that_is_not_offered_is_dropped(kgenc, folder, search):
    (folder / "plans.yaml").write_text(with_knob(search, 8191))
    result = kgenc("run", "m.kg", "bump", "x=[0, -5]", "-t", "opencl", "--tuning", "plans.yaml")
    assert "is 8191, which is not one of" in result.stderr and json.loads(result.stdout[4:]) == [1, -3]


def test_tuning_again_replaces_only_its_own_entry(kgenc, folder, search):
    entry = re.sub(r'fingerprint: ".', 'fingerprint: "x', search[1].split("plans:\n")[1])
    variant = entry.replace('"x', '"y').replace("module: m", "module: m\n    defines: [number=i64]")
    (folder / "plans.yaml").write_text("plans:\n" + entry + variant + re.sub("device: .*", "device: other", entry))
    before = (folder / "plans.yaml").read_text()

    with subprocess.Popen([KGENC, *TUNE], stdout=subprocess.PIPE) as interrupted:
        interrupted.stdout.readline()
        interrupted.send_signal(signal.SIGTERM)
    assert interrupted.returncode == -signal.SIGTERM and (folder / "plans.yaml").read_text() == before

    kgenc(*TUNE)
    fingerprints = re.findall(r'fingerprint: "(.)', (folder / "plans.yaml").read_text())
    assert len(fingerprints) == 3 and (fingerprints.count("x"), fingerprints.count("y")) == (1, 1)
    assert re.findall(r"warning: the plan for 'bump' on (.*) is not", generated(kgenc, folder)[0]) == ["other"]


@pytest.mark.parametrize("device_target", ["opencl", "cuda"], indirect=True)
@pytest.mark.parametrize(("spoil", "shown"), [("s/7777/7778/g", "is 7778"), ("s/= 7777/+= 0/g", "7777")])
def test_a_wrong_candidate_or_one_that_leaves_a_gap_is_rejected(device_target, folder, spoil, shown):
    variable, real = ("NVCC", "nvcc") if device_target.name == "cuda" else ("CC", "cc")
    # The first build, which is the default plan's, is left alone.
    compiler = folder / "spoiling-compiler"
    compiler.write_text(
        f'#!/bin/sh\n[ -e "{folder}/once" ] && sed -i "{spoil}" m_*.c*\ntouch "{folder}/once"\nexec {real} "$@"\n'
    )
    compiler.chmod(0o755)
    env = {variable: str(compiler), "XDG_CACHE_HOME": str(folder)}
    result = device_target.kgenc("tune", "m.kg", "fill", "n=5000", "--tuning", "plans.yaml", "--seconds", 1, env=env)
    lines = result.stdout.splitlines()
    assert len(lines) > 2 and all("rejected" in line and shown in line for line in lines[1:-1])
    assert "knobs: {}" in (folder / "plans.yaml").read_text()


PLAN = "{kernel: k, module: m, fingerprint: a, target: cuda, device: d, knobs: {}}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version: 2", "version 1, not 2"),
        ("plan: []", "did you mean 'plans'"),
        ("version: 1", "'plans' is missing"),
        ("plans: [{kernel: k}]", "'target' is missing"),
        (f"plans: [{PLAN}, {PLAN}]", "two plans for one device"),
        (f"plans: [{PLAN.replace('{}', '{threads: many}')}]", "whole number"),
        (MODULE, "plans.yaml:1:"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_refused_before_any_work(kgenc, folder, text, message):
    (folder / "plans.yaml").write_text(text)
    for command in TUNE, GENERATE:
        result = kgenc(*command, status=1)
        assert message in result.stderr and result.stdout == ""
    assert (folder / "plans.yaml").read_text() == text and not (folder / "gen").exists()
