from conftest import KGENC, ROOT, require, run


def test_demo_builds_cleanly_and_checks_five_kernels(tmp_path):
    require("opencl_headers")
    flags = "CFLAGS=-O1 -Wall -Wextra -Werror"
    out = f"OUT={tmp_path}"
    run("make", "-C", ROOT / "samples" / "demo", f"KGENC={KGENC}", out, flags, tmp_path / "demo")
    assert run(tmp_path / "demo", "small").stdout.count(" ok ") == 5
