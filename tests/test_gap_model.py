"""Records what --gap-model declares, holds it to the AutoTiler's rules, and runs the basic kernels as it says."""

import ctypes
import itertools
from collections import namedtuple

import numpy as np
import pytest
from conftest import ROOT, run

MODULE = """
kernel scale(i8 bias, in i8 a(c, h, w), in i8 b(c), in i16 gain(), out i32 y(c, h, w)) { y = a * b * gain + bias; }
kernel middle(in i16 a(c, h, w), in i16 b(h), inout i32 y(c, h, w)) { y += a * b + i32(w); }
kernel curve(in i8 a(n), out i32 y(n)) { y = a * a * a / 7 + 1; }
"""
MAIN = """
#include "m_gap_model.c"
int main(void) {
    m_scale_gap_library(), m_middle_gap_library(), m_curve_gap_library();
    return !(m_scale_gap_model("scale", 4, 6, 5) && m_middle_gap_model("middle", 4, 6, 5) &&
             m_curve_gap_model("curve", 120) && !m_curve_gap_model("empty", 0));
}
"""
# The cores take turns.
CORES = """
int core;
int pi_core_id(void) { return core; }
void pi_cl_team_barrier(void) {}
"""
PLANE, IN, OUT, DOUBLE, WHOLE = 4, 1, 2, 4, 8 | 16
SCALARS = {"int32_t": ctypes.c_int32, "int8_t": ctypes.c_int8}
Buffer = namedtuple("Buffer", "name space flags plane item argument")


class Model:
    def __init__(self, text):
        self.templates, self.basics, self.kernels, self.shapes, self.traffic = {}, {}, {}, {}, {}
        names = ("counted", "template", "library", "kernel", "info", "shape")
        exec(text, {"Buffer": Buffer, **{name: getattr(self, name) for name in names}})

    def counted(self, count, *items):
        assert count == len(items)
        return items

    def template(self, name, fields):
        self.templates[name] = fields

    def library(self, function, is_parallel, template):
        assert is_parallel
        self.basics[function] = self.templates[template]

    def kernel(self, name, space, is_vertical, arguments, calls, buffers):
        *loops, plane = space
        ((function, place, bindings),) = calls
        assert is_vertical and plane == (PLANE, "plane") and place == len(loops) - 1
        assert [loop[0] for loop in loops] == list(range(len(loops))) and len(loops) <= 4
        assert [loop[1] for loop in loops] == (["fixed"] * 2 + ["cut"] * 2)[-len(loops) :]
        assert len(bindings) == len(self.basics[function])
        for buffer in buffers:
            assert buffer.argument in [argument for _, argument in arguments] and buffer.plane == (1, 1, 0, 0, 0)
            assert buffer.flags == IN | WHOLE if buffer.space == (PLANE,) else buffer.flags & DOUBLE
        self.kernels[name] = loops, function, bindings, {buffer.name: buffer for buffer in buffers}

    def info(self, name, is_traffic, value):
        assert name in self.kernels and value > 0
        if is_traffic:
            self.traffic[name] = value

    def shape(self, name, buffer, numbers):
        assert numbers[-1] == self.kernels[name][3][buffer].item
        self.shapes[name, buffer] = numbers[:-1]

    def call(self, library, name, **arguments):
        """Cuts each loop that may be cut into pieces of 3 times its divisor, and gives the cores dense tiles."""
        loops, function, bindings, buffers = self.kernels[name]
        fields = [(field, SCALARS.get(kind, ctypes.c_void_p)) for kind, field in self.basics[function]]
        struct = type("Args", (ctypes.Structure,), {"_fields_": fields})
        steps = [3 * loop[3] if loop[1] == "cut" else 1 for loop in loops]
        assert self.traffic[name] == sum(arguments[buffer].size for buffer in buffers)
        for origin in itertools.product(*(range(0, loop[2], step) for loop, step in zip(loops, steps, strict=True))):
            boxes, tiles, values = {}, {}, []
            for buffer in buffers.values():
                along = [k for k in buffer.space if k != PLANE]
                assert self.shapes[name, buffer.name] == arguments[buffer.argument].shape
                whole = arguments[buffer.argument].reshape([loops[k][2] for k in along])
                box = boxes[buffer.name] = whole[(*(slice(origin[k], origin[k] + steps[k]) for k in along), ...)]
                tiles[buffer.name] = box.copy() if buffer.flags & IN else np.full_like(box, 77)
            for kind, what, *rest in bindings:
                assert not rest or rest[0]
                if kind == "extent":
                    assert buffers[what].flags & OUT and loops[rest[1]][1] == "cut"
                    values.append(tiles[what].shape[buffers[what].space.index(rest[1])])
                else:
                    values.append(tiles[what].ctypes.data if kind == "tile" else arguments.get(what, what))
            for core in range(8):
                ctypes.c_int.in_dll(library, "core").value = core
                getattr(library, function)(ctypes.byref(struct(*values)))
            for buffer in buffers.values():
                if buffer.flags & OUT:
                    boxes[buffer.name][...] = tiles[buffer.name]


@pytest.fixture(scope="module")
def call(kgenc, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    for name, text in {"m.kg": MODULE, "main.c": MAIN, "cores.c": CORES}.items():
        (folder / name).write_text(text)
    kgenc("m.kg", "-t", "gap", "--gap-model", cwd=folder)
    kgenc("gap-stand-in", "-o", folder)
    run("cc", "-Wall", "-Wextra", "-Werror", "-I", ROOT / "tests" / "gap", "main.c", cwd=folder)
    run("cc", "-shared", "-fPIC", "m_gap.c", "cores.c", "-o", "m.so", cwd=folder)
    model = Model(run(folder / "a.out").stdout)
    # The driver's calls of the runtime are never made, so they are bound lazily.
    libc = ctypes.CDLL(None)
    libc.dlopen.restype = ctypes.c_void_p
    library = ctypes.CDLL("m", handle=libc.dlopen(bytes(folder / "m.so"), 1))
    return lambda name, **arguments: model.call(library, name, **arguments)


def random(dtype, *shape):
    return np.random.default_rng(len(shape)).integers(-128, 128, shape).astype(dtype)


def test_values_and_broadcasts(call):
    a, b, gain, y = random("i1", 4, 6, 5), random("i1", 4), np.array([-3], "i2"), np.zeros((4, 6, 5), "i4")
    call("scale", bias=9, a=a, b=b, gain=gain, y=y)
    assert (y == a.astype(int) * b[:, None, None] * -3 + 9).all()


def test_axes_that_are_not_neighbours_stay_apart(call):
    a, b, y = random("i2", 4, 6, 5), random("i2", 6), random("i4", 4, 6, 5)
    expected = y + a.astype(int) * b[:, None] + 5
    call("middle", a=a, b=b, y=y)
    assert (y == expected).all()


def test_a_table_needs_no_copy(call):
    a, y = random("i1", 120), np.zeros(120, "i4")
    call("curve", a=a, y=y)
    assert (y == np.trunc(a.astype(int) ** 3 / 7) + 1).all()


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("kernel k(in i8 a(m, n), out i8 y(n, m)) { y = a; }", "a is not used one element at a point"),
        ("kernel k(in i8 a(n), out i32 y()) { y = sum(i : n, a); }", "not a single stage"),
        ("kernel k(out i64 y(n)) { foreach (i : n) y = i; }", "uses the value of i"),
        ("kernel k(in i32 a(n), out i32 y(n)) { y = 7 / a; }", "checks that can fault"),
        ("kernel k(in i32 a(n), out i32 y(n)) { require(n > 2); y = a; }", "conditions to check"),
    ],
)
def test_what_it_cannot_express_is_refused(kgenc, tmp_path, source, reason):
    (tmp_path / "m.kg").write_text(source)
    assert reason in kgenc("m.kg", "-t", "gap", "--gap-model", cwd=tmp_path, status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["m.kg"]
