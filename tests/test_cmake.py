"""Builds tests/consumer in each way that a project can get kgenc, in folders whose names have spaces."""

import re
import shutil
import tarfile
import time

import pytest
from conftest import KGENC, ROOT, require, run


@pytest.fixture
def consumer(tmp_path):
    require("cmake", "opencl_headers")
    return shutil.copytree(ROOT / "tests" / "consumer", tmp_path / "my project")


def configure(consumer, *options, generator="Ninja", status=0):
    return run("cmake", "-S", consumer, "-B", consumer / "a build", "-G", generator, *options, status=status)


def build(consumer, *options):
    return run("cmake", "--build", consumer / "a build", "-j", "4", *options, timeout=1800).stdout


def result(consumer):
    return run(consumer / "a build" / "consumer").stdout


def check_builds(consumer):
    """The first build runs the generator once, and later ones do only what an edit calls for."""

    def steps():
        log = build(consumer)
        return log.count("Generating kernels"), log.count("Building C object")

    def is_idle():
        return not re.search("Generating|Embedding|Building|Linking", build(consumer))

    assert (steps(), is_idle(), result(consumer)) == ((1, 2), True, "6 24\n")
    time.sleep(0.05)
    (consumer / "my imports" / "bias.kg").touch()
    assert (steps(), is_idle()) == ((1, 0), True)
    (consumer / "my imports" / "bias.kg").write_text("const int bias = 100;\n")
    assert (steps(), is_idle(), result(consumer)) == ((1, 1), True, "105 123\n")


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_installed_package(consumer, installed, generator):
    configure(consumer, f"-DCMAKE_PREFIX_PATH={installed}", generator=generator)
    check_builds(consumer)


@pytest.fixture
def fetched(consumer, tmp_path):
    """The consumer, configured to fetch kgenc's sources."""
    origin = tmp_path / "the origin"
    origin.mkdir()
    for name in ("parser", "codegen", "backends", "runner", "cli", "cmake", "stdlib"):
        shutil.copytree(ROOT / name, origin / name)
    shutil.copy(ROOT / "CMakeLists.txt", origin)
    run("git", "init", "-q", "-b", "main", cwd=origin)
    run("git", "add", ".", cwd=origin)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "Test", cwd=origin)
    configure(consumer, f"-DKGENC_URL=file://{origin}")
    return consumer


def test_fetched_sources_compile_and_come_before_the_kernels(fetched):
    assert "libkgenc_parser.a" in build(fetched, "--target", "kgenc_parser", "kgenc_embedded")
    commands = run("ninja", "-C", fetched / "a build", "-t", "commands", "consumer").stdout
    assert commands.index("-o _deps/kgenc-build/kgenc ") < commands.index("--depfile")


def test_fetch_content(request):
    """Builds kgenc again. The consumer has no build type, so that is done without optimisation."""
    if not request.config.getoption("--slow"):
        pytest.skip("it takes minutes; give --slow")
    consumer = request.getfixturevalue("fetched")
    check_builds(consumer)
    assert run(consumer / "a build/_deps/kgenc-build/kgenc", "--version").stdout == run(KGENC, "--version").stdout


def test_a_named_kgenc_is_not_built(consumer):
    configure(consumer, f"-DSUBDIRECTORY={ROOT}", f"-DKGENC_EXECUTABLE={KGENC}")
    assert "CXX" not in build(consumer)
    assert result(consumer) == "6 24\n"


def test_a_cross_build_runs_the_hosts_kgenc(consumer, installed):
    cross = ["-DCMAKE_SYSTEM_NAME=Linux", f"-DSUBDIRECTORY={ROOT}"]
    configure(consumer, *cross, f"-DCMAKE_PROGRAM_PATH={installed}/bin", "-DMANIFEST=ON")
    assert "CXX" not in build(consumer)
    assert result(consumer) == "6 24\n"
    assert (consumer / "a build/variants_kgenc/kg_2d_scale_f32_opencl.h").exists()
    assert {"scale32.py", "libscale32.so"} <= {path.name for path in (consumer / "a build/binding_kgenc").iterdir()}


def test_cuda_in_a_c_project(consumer, installed):
    require("nvcc")
    configure(consumer, f"-DCMAKE_PREFIX_PATH={installed}", "-DMORE_TARGETS=cuda;opencl")
    assert "Building CUDA" in build(consumer)
    assert result(consumer) == "6 24\n"


def test_a_wrong_target_stops_the_configuration(consumer, installed):
    assert "'metal'" in configure(consumer, f"-DCMAKE_PREFIX_PATH={installed}", "-DMORE_TARGETS=metal", status=1).stderr


def test_packages(tmp_path):
    require("cmake")
    has_dpkg = shutil.which("dpkg-shlibdeps")
    run("cpack", "--config", KGENC.parent / "CPackConfig.cmake", "-B", tmp_path, "-G", "TGZ;DEB" if has_dpkg else "TGZ")
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as archive:
        listings = [" ".join(archive.getnames())]
    if has_dpkg:
        listings.append(run("dpkg-deb", "--contents", next(tmp_path.glob("*.deb"))).stdout)
        assert "notices/libgmp-dev" in listings[-1]
    for listing in listings:
        for name in ("bin/kgenc", "cmake/kgenc/kgencConfig.cmake", "doc/kgenc/LICENSE", "doc/kgenc/NOTICE.md"):
            assert name in listing
