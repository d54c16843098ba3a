"""Input past each limit of docs/limits.md is refused by name, and shapes that once took exponential time compile."""

import re

import pytest
from conftest import ROOT, generated_targets


def kernel(body, arguments="in f32 x(n), out f32 y(n)"):
    return f"kernel k({arguments}) {{\n{body}\n}}\n"


def chain(count, line):
    """`line` with {0} as each number from 0, and {1} as the next."""
    return "\n".join(line.format(k, k + 1) for k in range(count)) + "\n"


def doubling(count, parameter="f32 a", result="f32", first="a"):
    step = f"{result} g{{1}}({parameter}) {{{{ return g{{0}}(a) + g{{0}}(a); }}}}"
    return f"{result} g0({parameter}) {{ return {first}; }}\n" + chain(count, step)


def calls(depth):
    return "f32 g0(f32 a) { return a; }\n" + chain(depth - 1, "f32 g{1}(f32 a) {{ return g{0}(a); }}")


LAST_KERNEL = "kernel k0(int s, inout f32 a(n)) { a += s; }\n"

# The kind of message, the figure that it and the manual both state, and a source that passes it.
PAST = {
    "source": ("too large", 16, lambda: "//" + " " * (16 << 20)),
    "brackets": ("[too-deep]", 256, lambda: kernel("y = " + "(" * 300 + "x" + ")" * 300 + ";")),
    "expression": ("[too-deep]", 1000, lambda: kernel("y = " + " + ".join("x" * 100000) + ";")),
    "else if": ("[too-deep]", 500, lambda: kernel(chain(600, "if (x == {0}) y = {0}; else") + "y = 0;")),
    "returns": ("[too-many-returns]", 500, lambda: kernel(chain(501, "if (x == {0}) return;") + "y = 0;")),
    "dimensions": ("[bad-dimension]", 8, lambda: kernel("", "in f32 x(a, b, c, d, e, f, g, h, i)")),
    "size": ("[bad-dimension]", 2**48, lambda: kernel("", f"in f32 x({2**48 + 1})")),
    "dimension": ("[bad-dimension]", 200, lambda: kernel("", f"in f32 x({' + '.join('n' * 101)})")),
    "block": ("[bad-extent]", 2**30, lambda: kernel("", f"in f32 x(n)[2] aosoa({2**30 + 1})")),
    "extents": ("[array-too-large]", 8, lambda: "const int t" + "[1]" * 9 + " = 0;"),
    "ranges": ("[too-many-axes]", 16, lambda: kernel("y = sum(" + chain(17, "j{0} : 1,") + "x);")),
    "array": ("[bad-extent]", 4194304, lambda: "const u8 t[4194305] = 0;"),
    "tables": (
        "[array-too-large]",
        16777216,
        lambda: "const u8 t0[4000000] = 1;" + chain(1000, "const u8 t{1}[4000000] = t{0};"),
    ),
    "local array": ("[local-array-too-large]", 65536, lambda: kernel("f32 a[16385]; y = a[int(x)];")),
    "by value": ("[arguments-too-large]", 2048, lambda: kernel("y = a[0];", "f32 a[513], out f32 y(n)")),
    "constant steps": ("[constant-too-slow]", 200000000, lambda: "const i64 c = sum(i : 1000000000000000000, i);"),
    "constants in a chain": (
        "[checking-too-deep]",
        1500,
        lambda: chain(2000, "const int c{0} = c{1};") + "const int c2000 = 1;",
    ),
    "call depth": ("[calls-too-deep]", 64, lambda: calls(70) + kernel("y = g69(x);")),
    "functions": ("[too-many-instances]", 10000, lambda: chain(10001, "void g{0}() {{}}")),
    "doubling calls": ("[kernel-too-large]", 2000000, lambda: doubling(60) + kernel("y = g60(x);")),
    "doubling with buffers": (
        "[too-much-inlining]",
        50000,
        lambda: doubling(60, "f32 a(n)", "auto", "a(0)") + kernel("y = g60(x);"),
    ),
}

WITHIN = {
    "a long loop": kernel("for (i : 1000000000000000000) y = x;"),
    "slow conditions": kernel(
        chain(120, "if (sum(i : 1000000000000000000, i) > {0}) y = 1;") + "f32 _a[sum(i : 3, i)];"
    ),
    "call depth": calls(64) + kernel("y = g63(x);"),
    "ranges in ranges": kernel("y = " + "sum(a : 1, b : " * 50 + "n" + ", 1)" * 50 + ";"),
    "squared sizes": kernel("index c0 = n;" + chain(60, "index c{1} = c{0} * c{0};") + "y = x(c60);"),
    "squared arguments": LAST_KERNEL + chain(40, "kernel k{1}(int s, inout f32 a(n)) {{ k{0}(s * s, a); }}"),
    "errors that are ruled out": "auto g0(auto a) { return a & 1; }\n"
    + chain(50, "auto g{1}(auto a) {{ a = g{0}(a); a = g{0}(a); return a; }}")
    + kernel("y = true ? x : g50(x);"),
}


@pytest.mark.parametrize("name", PAST)
def test_refused_with_the_figure_that_the_manual_states(kgenc, tmp_path, name):
    kind, figure, source = PAST[name]
    (tmp_path / "big.kg").write_text(source())
    message = kgenc("check", "big.kg", cwd=tmp_path, status=1).stderr.partition("error:")[2].splitlines()[0]
    assert kind in message
    assert re.search(rf"\b{figure}\b", message), message
    assert re.search(rf"\| {figure:,}\b", (ROOT / "docs/limits.md").read_text(encoding="utf-8"))


def test_import_depth(kgenc, tmp_path):
    for level in range(202):
        (tmp_path / f"{level}.kg").write_text(f'import "{level + 1}.kg";' if level < 201 else "")
    kgenc("check", tmp_path / "1.kg")
    assert "more than 200 deep" in kgenc("check", tmp_path / "0.kg", status=1).stderr


@pytest.mark.parametrize("name", WITHIN)
def test_generated_for_every_target(kgenc, tmp_path, name):
    (tmp_path / "big.kg").write_text(WITHIN[name])
    assert kgenc("big.kg", "-t", ",".join(generated_targets()), cwd=tmp_path).stderr == ""
