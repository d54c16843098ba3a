"""Runs each command that the manual gives in a sentence or a table, and each use of Makefile.ci, in its smallest form.

Those that build kgenc afresh, install from PyPI or take minutes run only with --slow, in the checkout itself:
`make -f Makefile.ci test-manual`.
"""

import os
import re
import shutil
import sys
from typing import NamedTuple

import pytest
from conftest import KGENC, ROOT, require, run, why_missing
from test_docs import BLOCK, MAKE, PAGES, Reader

PROGRAMS = "make|cmake|python3|pytest|kgenc|build/|nvcc|gcc|cc|mkdir|cp|mpirun"
COMMAND = re.compile(rf"(?:\w+=\S+ )*(?:{PROGRAMS})\S* .*|bench/[\w/]+\.py")
SMALL_MODULE = "bench/workloads/saxpy_f32.kg"
ONE_TEST = "PYTEST_OPTIONS+='-k test_generated_text'"
GENERATE = f"kgenc {SMALL_MODULE} -t cuda,cpu --name small; "


class Form(NamedTuple):
    """The text that is put round a command to make it small, and what it must then print."""

    after: str = ""
    prints: str = ""
    before: str = ""
    needs: str = ""
    slow: bool = False


MAKE_FORMS = {
    "build": Form(slow=True),
    "test": Form(ONE_TEST, " passed", slow=True),
    "test-samples": Form(f"MODULES={SMALL_MODULE}", "ok +saxpy_f32 on cpu"),
    "test-cpu": Form(f"MODULES={SMALL_MODULE}", "(ok +saxpy_f32 on cpu.*){2}"),
    "test-gap": Form(f"MODULES={SMALL_MODULE}", "(ok +saxpy_f32 on gap.*){5}", needs="rv32"),
    "test-leaks": Form("OPENCL_CYCLES=8", " passed", slow=True),
    "test-manual": Form("PYTEST_OPTIONS='-k version'", "1 passed", slow=True),
    "fuzz": Form("FUZZ_KERNELS=20 FUZZ_TARGET_KERNELS=2", "gap from.* 0 differ", slow=True),
    "planted-bugs": Form("", "no bug: .* 0 differ", slow=True),
    "fuzz-readers": Form("READER_SECONDS=2", "(number_of_executed_units.*){4}", slow=True),
    "coverage": Form(f"{ONE_TEST} LEAST_COVERAGE=20", "TOTAL", slow=True),
    "compare-cpu": Form("COMPARE_OPTIONS+='saxpy --rounds 1'", "the best peer", slow=True),
    "compare-flow": Form("COMPARE_OPTIONS+='--ndims 2 --real f32 --across 4'", "results agree", slow=True),
    "compare-radio": Form("COMPARE_OPTIONS+='fill --baselines 32'", "results agree", slow=True),
    "compare-scattering": Form("COMPARE_OPTIONS+=fuzzy_sphere", "results agree", slow=True),
    "compare-tensor": Form("COMPARE_OPTIONS+=add", "results agree", needs="deepfacelive", slow=True),
}
# By how the command starts.
OTHER_FORMS = {
    "kgenc --help": Form("", "Commands"),
    "kgenc --version": Form("", r"kgenc \d"),
    "mkdir -p ~/": Form("&& find ~/.[cv]* -type f", r"kg\.(vim|tmLanguage)"),
    "gcc ": Form("-c small_cpu.c", before=GENERATE),
    "nvcc -O2 -arch=sm_": Form("small_cuda.cu", before=GENERATE, needs="nvcc"),
    "nvcc -O2 -arch=native": Form("-c small_cuda.cu", before=GENERATE, needs="cuda"),
    "pytest -s tests/test_stdlib.py": Form("--targets interp -k 'special_and_complex and f32'", "bessel_j0"),
    "bench/python_overhead.py": Form("--calls 20", r"numpy +\d", before="python3 ", needs="opencl_headers"),
    "OMP_PROC_BIND=true python3 bench/cpu/shapes.py": Form("decimate --threads 1", r"decimate.*\| \d"),
    "python3 bench/originals/flow_workloads.py": Form(
        "--only euler_curved rusanov --real f32 --large-only --shrink 8" + (" -t cpu" if why_missing("cuda") else ""),
        r"rusanov f32 +\d",
    ),
}
RUN_BY_OTHER_TESTS = ("make check", "pytest --update")


def texts():
    return [page.read_text(encoding="utf-8") for page in PAGES]


def commands_in_prose():
    prose = "".join(BLOCK.sub("", text) for text in texts())
    table = re.search(r"^\| `make -f Makefile\.ci` .*?\n\n", prose, re.MULTILINE | re.DOTALL)[0]
    targets = re.findall(r"`([\w-]+)`", " ".join(row.split("|")[1] for row in table.strip().splitlines()))
    spans = {" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose)}
    commands = {span for span in spans - {"make -f Makefile.ci"} if COMMAND.fullmatch(span)}
    # A file with no `main` is named to be read.
    read = {span for span in commands if span.endswith(".py") and " " not in span and not has_main(span)}
    return commands - read | {f"make -f Makefile.ci {target}" for target in targets}


def has_main(script):
    return '"__main__"' in (ROOT / script).read_text(encoding="utf-8")


def blocks():
    return "\n".join(block for text in texts() for _, _, language, block in BLOCK.findall(text) if language != "text")


def form_of(command):
    if use := MAKE.match(command):
        return MAKE_FORMS.get(use["target"])
    return next((form for start, form in OTHER_FORMS.items() if command.startswith(start)), None)


def runnable():
    in_blocks = {"make -f Makefile.ci " + use["arguments"].strip() for use in MAKE.finditer(blocks())}
    return sorted(filter(form_of, commands_in_prose() | in_blocks))


@pytest.mark.parametrize("command", runnable(), ids=lambda command: " ".join(command.split())[:70])
def test_command(command, tmp_path, request):
    form = form_of(command)
    require(*form.needs.split())
    if form.slow and not request.config.getoption("--slow"):
        pytest.skip("`make -f Makefile.ci test-manual` runs it")
    script = f"{form.before}{command} {form.after}".replace("FOLDER", "'$DEEPFACELIVE'")
    if form.slow:
        result = run("bash", "-ec", f"exec 2>&1; {script} BUILD='{KGENC.parent}'", cwd=ROOT, timeout=3600)
    else:
        result = Reader(tmp_path, "", ROOT / "README.md").shell(script, runs_make=True)
    assert re.search(form.prints, result.stdout, re.DOTALL), result.stdout


def test_no_command_is_left_out():
    """What has no form here must be the start of a command in a block, but for its placeholders."""
    lines = [line.removeprefix("$ ").replace("build/kgenc", "kgenc") for line in blocks().splitlines()]
    names = re.findall(r"^  ([a-z][a-z-]*)  ", run(KGENC, "--help").stdout, re.MULTILINE)
    for command in commands_in_prose().difference(runnable(), RUN_BY_OTHER_TESTS):
        if command == "kgenc COMMAND --help":
            assert all(f"kgenc {name}" in run(KGENC, name, "--help").stdout for name in names) and names
            continue
        words = [word for word in command.split() if re.fullmatch(r"[a-z-][\w.-]*|Makefile\.ci", word)]
        pattern = r"\b.*".join(map(re.escape, words))
        assert any(re.search(pattern, line) for line in lines), f"nothing runs {command}"


def test_update_rewrites_expected_text(tmp_path):
    shutil.copytree(ROOT / "tests/golden", tmp_path / "tests/golden")
    for name in ("conftest.py", "test_golden.py"):
        shutil.copy(ROOT / "tests" / name, tmp_path / "tests")
    header = tmp_path / "tests/golden/blas/blas_cpu.h"
    right = header.read_text(encoding="utf-8")
    header.write_text("stale", encoding="utf-8")
    run(sys.executable, "-m", "pytest", "tests", "--update", cwd=tmp_path, env={"KGENC": os.fspath(KGENC)})
    assert header.read_text(encoding="utf-8") == right
