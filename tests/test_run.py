"""kgenc run: arguments, files and errors."""

import json
import os
import struct

import numpy as np
import pytest

MODULE = """
kernel saxpy(f32 a, in f32 x(n), inout f32 y(n)) { y = a * x + y; }
kernel copy(in f64 x(h, w), out f64 y(h, w)) { y = x; }
kernel transpose(in f32 a(m, n), out f32 b(n, m)) { b = a; }
kernel magnitude(in f32 z(h, w)[2], out f32 y(h, w)) { y = z[0] * z[0] + 2 * z[1]; }
kernel relay(in i32 a(h, w)[2][3] aosoa(4), out i32 b(h, w)[2][3] soa, out i32 c(h, w)[2][3]) { b = a; c = -a; }
kernel crop(in u8 x(h + 4, 2 * w), out u8 y(h, w)) { foreach (i : h, j : w) y = x(i + 2, 2 * j); }
kernel halve(in u8 x(n / 2), out u8 y(n)) { y = 1; }
kernel fill(u64 big, f16 pair[2], bool flag, in f32 unused(k), out u64 y(n), out bf16 z(n)) {
    y = big;
    z = bf16(flag ? pair[0] : pair[1]);
}
kernel total(in i32 x(n), in i32 scale(), out i32 y()) { y = scale * sum(i : n, x); }
kernel swap(inout i32 left(n)[2] view(2), inout i32 right(n)[2] view(2)) {
    i32 kept[2] = left;
    left = right;
    right = kept;
}
kernel spread(in i32 x(n), out i32 y(n)[2][2] view(1)) { y = x; }
kernel gather(in i32 x(m), in i32 at(n), out i32 y(n)) { y = x(at); }
kernel even(out i32 y(n)) { require(n % 2 == 0); y = 1; }
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "2d m.kg").write_text(MODULE)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def printed(result):
    return {name: json.loads(text) for name, text in (line.split(" = ") for line in result.stdout.splitlines())}


def test_inline_values(target):
    def run(*words):
        return printed(target.kgenc("run", "2d m.kg", *words))

    assert run("saxpy", "a=2", "x=[1, 2, 3]", "y=[10, 20, 30]", "x.offset=1") == {"y": [12, 24, 36]}
    assert run("saxpy", "a=2", "y=@x", "x=[1, 2]") == {"y": [3, 6]}
    assert run("saxpy", "a=2", "x=[]", "y=[]") == {"y": []}
    assert run("fill", "big=18446744073709551615", "pair=[0.5, 2]", "flag=true", "n=2e0") == {
        "y": [2**64 - 1] * 2,
        "z": [0.5] * 2,
    }
    assert run("total", "x=[1, 2, 3]", "scale=2") == {"y": 12}
    assert run("spread", "x=[7, 8]", "y.offsets=[0, 2]", "y.steps=[4, 5]") == {"y": [7, 7, 8, 8, 7, 7, 0, 8, 8]}


def test_layouts_padding_and_saving(target):
    a = np.arange(3 * 5 * 6).reshape(3, 5, 2, 3)
    np.save("a.npy", a)
    for placement in [], ["a.pad=3", "a.offset=1", "b.pad=1", "c.offset=5", "c.pad=2"]:
        result = target.kgenc("run", "2d m.kg", "relay", "--save", "b=out/b.npy", "a=a.npy", *placement)
        assert printed(result) == {"c": (-a).tolist()}
        assert np.load("out/b.npy").dtype == np.int32
        assert np.array_equal(np.load("out/b.npy"), a)


def test_one_file_is_one_buffer(target, folder):
    np.save("pool.npy", np.arange(8))
    np.save("square.npy", np.eye(2))
    os.symlink("pool.npy", "link.npy")
    before = (folder / "pool.npy").read_bytes()
    words = ["left=pool.npy", "right=link.npy", "left.offsets=[0, 1]", "right.offsets=[5, 4]"]
    swapped = [5, 4, 7, 6, 1, 0, 3, 2]
    assert printed(target.kgenc("run", "2d m.kg", "swap", *words)) == {"left": swapped, "right": swapped}
    assert (folder / "pool.npy").read_bytes() == before
    result = target.kgenc("run", "2d m.kg", "transpose", "a=square.npy", "b=./square.npy", status=1)
    assert "shares memory" in result.stderr


def test_refusals_and_faults_save_nothing(target, folder):
    fault = target.kgenc("run", "2d m.kg", "gather", "x=[1, 2]", "at=[0, 2]", "--save", "y=y.npy", status=1)
    assert "gather" in fault.stderr and "m.kg:20" in fault.stderr
    refusal = target.kgenc("run", "2d m.kg", "even", "n=3", "--save", "y=y.npy", status=1)
    assert "n % 2 == 0" in refusal.stderr
    assert os.listdir(folder) == ["2d m.kg"]


def test_files_as_numpy_saves_them(kgenc):
    x = np.arange(6).reshape(2, 3)
    for dtype in ["?", "i1", "<i2", ">i4", "i8", "u1", ">u2", "u4", "u8", ">f2", "f4", ">f8"]:
        for order, version in ("C", (1, 0)), ("F", (2, 0)), ("F", (3, 0)):
            array = x.astype(dtype, order=order)
            with open("x.npy", "wb") as file:
                np.lib.format.write_array(file, array, version)
            assert printed(kgenc("run", "2d m.kg", "copy", "x=x.npy")) == {"y": array.astype(float).tolist()}
    for dtype, order in ("c8", "C"), (">c16", "F"):
        np.save("z.npy", (x + 10j * x).astype(dtype, order=order))
        assert printed(kgenc("run", "2d m.kg", "magnitude", "z=z.npy")) == {"y": (x * x + 20 * x).tolist()}
    np.save("scale.npy", 3)
    kgenc("run", "2d m.kg", "total", "x=[1, 2]", "scale=scale.npy", "--save", "y=y.npy")
    assert np.load("y.npy").shape == () and np.load("y.npy") == 9
    kgenc("run", "2d m.kg", "fill", "big=1", "pair=[0, 0.1]", "flag=0", "n=1", "--save", "z=z.npy")
    assert np.load("z.npy").dtype == np.float32 and np.load("z.npy")[0] == 0.10009765625


def test_an_array_large_enough_for_several_threads(kgenc):
    x = np.asfortranarray(np.random.default_rng(0).random((1031, 2053), dtype=np.float32).astype(">f4"))
    np.save("x.npy", x)
    kgenc("run", "2d m.kg", "copy", "x=x.npy", "y.pad=1", "--save", "y=y.npy")
    assert np.array_equal(np.load("y.npy"), x)


def test_sizes_are_solved_through_expressions(kgenc):
    x = np.arange(20).reshape(5, 4)
    assert printed(kgenc("run", "2d m.kg", "crop", f"x={x.tolist()}")) == {"y": [[8, 10]]}
    assert printed(kgenc("run", "2d m.kg", "halve", "x=[0]", "n=3")) == {"y": [1, 1, 1]}


def npy_with_header(header):
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode() + bytes(16)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a .npy file"),
        (b"1,2,3\n4,5,6\n", "not a .npy file"),
        (b"PK\x03\x04" + bytes(20), ".npz"),
        (b"\x93NUMPY\x09\x00" + bytes(20), "version 9"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "too long"),
        (npy_with_header("{'descr': '<f8', 'fortran_order': False, 'shape': (1000000, 1000000)}"), "truncated"),
        (npy_with_header("{'descr': '<f8', 'fortran_order': False, 'shape': (99999999999, 99999999999)}"), "too large"),
        (npy_with_header("{'descr': '<f8', 'fortran_order': False, 'shape': (-1, 2)}"), "'shape'"),
        (npy_with_header("{'descr': '|O', 'fortran_order': False, 'shape': (1, 1)}"), "'|O' is not supported"),
        (npy_with_header("{'descr': [('a', '<f8')], 'fortran_order': False, 'shape': (1, 1)}"), "records"),
        (npy_with_header("{'descr': '<f8', 'shape': (1, 1)}"), "'fortran_order'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files(kgenc, folder, content, message):
    (folder / "x.npy").write_bytes(content)
    error = kgenc("run", "2d m.kg", "copy", "x=x.npy", status=1).stderr
    assert message in error and "'x.npy'" in error


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("saxpi", 1, "did you mean 'saxpy'"),
        ("total x=[1] scael=2", 1, "did you mean 'scale'"),
        ("saxpy a=1 x=[1] y=[1] x.ofset=1", 1, "did you mean 'x.offset'"),
        ("saxpy x=[1] y=[1]", 1, "'a' is missing"),
        ("saxpy a=1 x=[1]", 1, "'y' is missing"),
        ("saxpy a=1 a=2", 1, "given twice"),
        ("saxpy a=[1,2] x=[1] y=[1]", 1, "shape (2)"),
        ("saxpy a=1 x=[1,2] y=[1]", 1, "n = 2 from the shape of 'x'"),
        ("saxpy a=1 x=[1] y=[1] n=2", 1, "n = 2 as given"),
        ("saxpy a=1 x=[[1]] y=[1]", 1, "needs 1 axis"),
        ("saxpy a=1 x=absent.npy y=[1]", 1, "'absent.npy': No such file"),
        ("magnitude z=[[[1,2,3]]]", 1, "needs 2 where it has 3"),
        ("magnitude z=[] h=1 w=1", 1, "needs (1, 1, 2)"),
        ("crop x=[[1,2]]", 1, "no h for which h + 4 is 1"),
        ("halve x=[1]", 1, "give n="),
        ("even n=-2", 1, "negative"),
        ("even n=2.5", 1, "2.5 does not fit"),
        ("even n=1e15", 1, "too large"),
        ("even n=2e14", 1, "not enough memory"),
        ("total x=half.npy scale=1", 1, "would change the value 0.5"),
        ("spread x=[1] y.offsets=[0]", 1, "'y.steps' is missing"),
        ("saxpy a=1 x=half.npy y=@x x.offset=1 y.offset=2", 1, "shares memory"),
        ("saxpy a=1 x=half.npy y=[1] --save y=./half.npy", 1, "never changed"),
        ("saxpy a=1 x=[1] y=[1] --save z=z.npy", 1, "cannot save 'z'"),
        ("fill big=1 pair=[1,2] flag=1 n=1 --save y=y.npy --save z=y.npy", 1, "clashes"),
        ("fill big=1 pair=[1,2] flag=1 n=1 --save y=y.npy --save z=half.npy/z.npy", 1, "half.npy"),
        ("even n=2 --save y=/dev/stdout", 1, "'/dev/stdout' is not a regular file"),
        ("saxpy a=1 x=[1, 2]", 2, "not name=value"),
        ("even n=2 --save y", 2, "not name=value"),
        ("even n=2 -t opncl", 2, "did you mean 'opencl'"),
        ("even n=2 -t opencl --device no-such-device", 1, "the devices are"),
    ],
)
def test_bad_arguments(kgenc, folder, words, status, message):
    np.save("half.npy", [0.5])
    result = kgenc("run", "2d m.kg", *words.split(), status=status)
    assert message in result.stderr
    assert result.stdout == "" and sorted(os.listdir(folder)) == ["2d m.kg", "half.npy"]


def test_compilers_and_the_cache(kgenc, folder):
    def run(status=0, **env):
        env["XDG_CACHE_HOME"] = str(folder / "a cache $x")
        return kgenc("run", "2d m.kg", "even", "n=2", "-t", "opencl", status=status, env=env)

    assert "$CC" in run(1, CC="no-such-compiler").stderr
    assert "--no-such-flag" in run(1, CFLAGS="--no-such-flag").stderr

    counting = folder / "counting-cc"
    counting.write_text(f'#!/bin/sh\necho >> "{folder}/builds"\nexec cc "$@"\n')
    counting.chmod(0o755)
    for flags, builds in ("", 1), ("", 1), ("-Wall -Wextra -Werror", 2):
        assert printed(run(CC="./counting-cc", CFLAGS=flags)) == {"y": [1, 1]}
        assert len((folder / "builds").read_text()) == builds
    (folder / "2d m.kg").write_text(MODULE.replace("== 0); y = 1", "== 0); y = 2"))
    assert printed(run(CC="./counting-cc")) == {"y": [2, 2]}
    assert {path.suffix for path in (folder / "a cache $x" / "kgenc").iterdir()} == {".so"}
