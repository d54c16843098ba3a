"""A short run of kgenc_random. `make -f Makefile.ci fuzz` is the long one."""

import re
import runpy

import pytest
from conftest import KGENC, ROOT, generated_targets, run

PROGRAM = KGENC.parent / "tests" / "kgenc_random"
pytestmark = pytest.mark.skipif(not PROGRAM.exists(), reason="kgenc_random is not built")


def agreeing(result):
    return int(re.search(r"(\d+) kernels agree", result.stdout)[1])


def test_every_pass_keeps_the_results():
    assert agreeing(run(PROGRAM, "--count", 400)) >= 350


@pytest.mark.parametrize("name", generated_targets())
def test_code_is_generated_with_any_knobs(name):
    headers = run(PROGRAM, "--count", 200, "--target", name, "--print", f"_{name}.h").stdout
    assert len(set(re.findall(rf"random_k(\d+)_{name}_init", headers))) >= 190


def test_targets_give_the_same_results(device_target):
    if device_target.oclgrind:
        pytest.skip("Oclgrind takes minutes over these sizes")
    assert agreeing(run(PROGRAM, "--count", 6, "--target", device_target.name)) >= 4


def test_a_seed_replays(kgenc, tmp_path):
    module = tmp_path / "random.kg"
    module.write_text(run(PROGRAM, "--seed", 7, "--count", 8, "--print", "source").stdout, encoding="utf-8")
    assert run(PROGRAM, "--seed", 8, "--count", 1, "--print", "source").stdout in module.read_text(encoding="utf-8")
    assert "k8 on interp" in kgenc("test", module, "k8", "-t", "interp").stdout


def test_a_run_that_compares_nothing_fails():
    assert "no kernel was compared" in run(PROGRAM, "--count", 0, status=2).stderr


def test_each_planted_bug_still_has_its_place():
    """`make -f Makefile.ci planted-bugs` is seldom run, and an edit to a pass can leave it behind."""
    script = runpy.run_path(ROOT / "tests/random_kernels/plant_bugs.py")
    for name in script["BUGS"]:
        assert f'is_planted("{name}")' in script["text_of"](script["PASSES"] / f"{name}.cpp")
