"""The module that --python writes, with each array library that can run here."""

import ast
import builtins
import importlib.util
import inspect
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import ROOT, require, run, run_kgenc

SOURCE = r'''
/// Ends a docstring: """ \N \
kernel saxpy(f32 a, in f32 x(n), inout f32 y(n)) { y = a * x + y; }
kernel add(in f32 x(h, w), in f32 like(h, w), out f32 y(h, w)) { y = x + like; }
kernel sum(out i32 y(n), out i32 lambda(n), i8 small, bool flag, f64 table[2][2], in u8 _unused(n)) {
    foreach (i : n) { y = i32(i) + small; lambda = flag ? i32(table[1][0]) : 0; }
}
kernel len(i32 gap, in f32 x(2 * n + gap), out f32 y(n)) { foreach (i : n) y = x(2 * i + gap); }
kernel layouts(in f32 a(n)[2][3] aosoa(4), out f32 b(n)[2][3] soa) { b = a; }
kernel real_part(in f32 z(n)[2], out f32 y(n)) { y = z[0]; }
kernel scatter(in f32 x(n), inout f32 pool(n)[2] view(4)) { pool = x; }
kernel gather(in f32 x(m), in i32 at(n), out f32 y(n)) { y = x(at); }
'''
COMPILE = {
    "cpu": ["cc", "-fopenmp", "-fPIC", "m_cpu.c", "-lm"],
    "opencl": ["cc", "-fPIC", "m_opencl.c", "-lOpenCL", "-lm"],
    "cuda": ["nvcc", "-arch=native", "-Xcompiler", "-fPIC", "m_cuda.cu"],
}


def generate(folder, target, source=SOURCE):
    (folder / "m.kg").write_text(source)
    run_kgenc("m.kg", "-t", target, "--python", cwd=folder)
    spec = importlib.util.spec_from_file_location("m", folder / "m.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def library_named(name):
    """Its target, and how to move an array there and back."""
    if name == "numpy":
        return "cpu", np.array, np.array
    if name == "pyopencl":
        require("pyopencl", "opencl_headers")
        import pyopencl.array

        queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))
        return "opencl", lambda host: pyopencl.array.to_device(queue, host), lambda array: array.get()
    require("cuda", name)
    library = importlib.import_module(name)
    if name == "cupy":
        return "cuda", library.array, library.asnumpy
    return "cuda", lambda host: library.from_numpy(host).cuda(), lambda array: array.cpu().numpy()


@pytest.fixture(scope="module", params=["numpy", "pyopencl", "torch", "cupy"])
def on(request, tmp_path_factory):
    target, put, get = library_named(request.param)
    folder = tmp_path_factory.mktemp(request.param)
    module = generate(folder, target)
    run(*COMPILE[target], "-shared", "-o", "libm.so", cwd=folder)
    yield SimpleNamespace(
        name=request.param,
        m=module,
        put=lambda values, dtype=np.float32: put(np.array(values, dtype)),
        get=lambda array: get(array).tolist(),
    )
    module.close()


def test_calls(on):
    m, put, get = on.m, on.put, on.get
    x, y = put([1, 2, 3]), put([10, 20, 30])
    assert m.saxpy(2, x, y) is None
    m.saxpy(y=y, x=put([1, 1, 1]), a=np.float32(0.5))
    m.saxpy(1, x[:2], y[1:])
    m.saxpy(1, put([]), put([]))
    assert get(y) == [12.5, 25.5, 38.5]

    host = np.arange(24).reshape(4, 6)
    grid = put(host)
    assert get(m.add(grid[::2, 1:3], grid[1:3, 4:])) == (host[::2, 1:3] + host[1:3, 4:]).tolist()
    assert get(m.add(grid[:, 2:3], grid[:, ::6])) == (host[:, 2:3] + host[:, ::6]).tolist()
    assert m.add(grid, grid, grid) is grid and get(grid) == (2 * host).tolist()

    results = m.sum(small=-2, flag=True, table=[[1, 2], [3, 4]], kg_unused=None, n=3, like=x)
    assert [get(result) for result in results] == [[-2, -1, 0], [3, 3, 3]]
    assert [get(m.len_(gap, put(range(7)))) for gap in (1, 3)] == [[1, 3, 5], [3, 5]]
    assert get(m.real_part(put([1 + 2j, 3 + 4j], np.complex64))) == [1, 3]

    blocked = np.arange(48).reshape(2, 2, 3, 4)
    assert get(m.layouts(put(blocked), n=7)) == blocked.swapaxes(1, 2).reshape(2, 3, 8)[..., :7].tolist()
    pool = put([0] * 7)
    m.scatter(x[:2], pool, put([2, 0], np.int32))
    assert get(pool) == [2, 0, 1, 0, 2, 0, 1]

    total = put([0, 0, 0])
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda a: m.saxpy(a, x, total), range(100)))
    m.close()
    assert get(total) == [4950, 9900, 14850]


def test_a_bound_call(on):
    m, put, get = on.m, on.put, on.get
    x, y = put([1, 2, 3]), put([10, 20, 30])
    step = m.bind(m.saxpy, 2, put([1, 1, 1]), y=y)
    assert get(y) == [10, 20, 30]
    step()
    m.close()
    step()
    assert get(y) == [14, 24, 34]

    pick = m.bind(m.gather, y, put([2, 0], np.int32))
    first = pick()
    assert get(first) == [34, 14]
    step()
    assert pick() is first and get(first) == [36, 16]

    with pytest.raises(ValueError, match="y must have the shape"):
        m.bind(m.saxpy, 1, x[:2], y)
    for other in (step, m.finish, print):
        with pytest.raises(TypeError, match="is not a kernel of m"):
            m.bind(other)
    m.saxpy(1, x, y)
    assert get(y) == [17, 28, 39]
    if on.name == "torch":
        y.resize_(1 << 20)
        with pytest.raises(ValueError, match="moved since it was bound"):
            step()


def test_mistakes(on):
    m, put = on.m, on.put
    x, y, grid = put([1, 2, 3]), put([10, 20, 30]), put(np.ones((3, 3)))
    others = {"flag": False, "kg_unused": None, "n": 1, "like": x}
    m.saxpy(0, x, y)
    for error, message, call in [
        (TypeError, "x must be a NumPy.*not list", lambda: m.saxpy(1, [1, 2, 3], y)),
        (TypeError, "x must be an array, not None", lambda: m.saxpy(1, None, y)),
        (TypeError, "x must hold float32, not float64", lambda: m.saxpy(1, put([1, 2, 3], np.float64), y)),
        (TypeError, "a is f32", lambda: m.saxpy("1", x, y)),
        (TypeError, "pass n=", lambda: m.layouts(put(np.ones((2, 2, 3, 4))))),
        (TypeError, "small is missing", lambda: m.sum(table=[[1, 2], [3, 4]], **others)),
        (ValueError, "small is i8, which cannot hold 128", lambda: m.sum(small=128, table=[[1, 2], [3, 4]], **others)),
        (ValueError, "table must be a sequence of 2", lambda: m.sum(small=1, table=[[1, 2], [3]], **others)),
        (ValueError, r"y must have the shape \(n\) = \(2,\), not \(3,\)", lambda: m.saxpy(1, x[:2], y)),
        (ValueError, "x must have the shape", lambda: m.saxpy(1, x, y, n=4)),
        (ValueError, "x must have the shape", lambda: m.saxpy(1, grid, y)),
        (ValueError, "x must have the shape", lambda: m.len_(2, put(range(7)))),
        (ValueError, "x has a stride of 12 bytes", lambda: m.saxpy(1, grid[:, 0], y)),
        (m.KernelError, "y", lambda: m.saxpy(1, y[:2], y[1:])),
        (m.KernelError, "gather.*m.kg:12|m.kg:12.*gather", lambda: (m.gather(x, put([3], np.int32)), m.finish())),
    ]:
        with pytest.raises(error, match=message):
            call()
    if on.name != "torch":  # which has no reversed views
        with pytest.raises(ValueError, match="stride of -12 bytes"):
            m.add(grid[::-1], grid)
    m.finish()
    assert on.get(y) == [10, 20, 30]
    if on.name != "numpy":
        with pytest.raises(ValueError, match="but x is on the CPU"):
            m.saxpy(1, np.ones(3, np.float32), y)


def test_what_is_particular_to_the_library(on):
    m, x, y = on.m, on.put([1, 2, 3]), on.put([10, 20, 30])
    grid = on.put(np.ones((2, 3)))
    if on.name == "pyopencl":
        wide = type(x)(x.queue, (2, 3), x.dtype, data=x.data, strides=(0, 4))
        with pytest.raises(ValueError, match="no queue"):
            m.saxpy(1, x.with_queue(None), y)
    elif on.name == "numpy":
        wide = np.broadcast_to(x, (2, 3))
        with pytest.raises(ValueError, match="read-only"):
            m.add(grid, grid, wide)
        with pytest.raises(TypeError, match="not >f4"):
            m.saxpy(1, x.astype(">f4"), y)
    else:
        wide = sys.modules[on.name].broadcast_to(x, (2, 3))
    assert on.get(m.add(wide, grid)) == [[2, 3, 4]] * 2

    if on.name == "torch":
        torch = sys.modules["torch"]
        with pytest.raises(ValueError, match="requires a gradient"):
            m.saxpy(1, x.clone().requires_grad_(), y)
        # A capture records only the launches on the current stream.
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        with torch.cuda.stream(stream):
            m.saxpy(0, x, y)
        with torch.cuda.graph(graph, stream=stream):
            m.saxpy(1, x, y)
        graph.replay()
        graph.replay()
        assert on.get(y) == [12, 24, 36]


def test_without_a_library(tmp_path):
    m = generate(tmp_path, "opencl")
    assert str(inspect.signature(m.saxpy)).startswith("(a: 'float', x: 'Array', y: 'Array', *, n: 'int | None' = None")
    assert m.saxpy.__doc__.startswith('Ends a docstring: """ \\N \\\n')
    with pytest.raises(ValueError, match="on the CPU, but m was generated only for opencl"):
        m.saxpy(1, np.ones(1, np.float32), np.ones(1, np.float32))


def test_the_module_is_strictly_typed(tmp_path):
    pytest.importorskip("mypy")
    generate(tmp_path, "opencl")
    options = ["--strict", "--ignore-missing-imports", "--no-site-packages"]
    run(sys.executable, "-m", "mypy", *options, "m.py", cwd=tmp_path)


def test_no_kernel_hides_a_name_that_the_runtime_uses(tmp_path):
    tree = ast.parse("".join(path.read_text() for path in (ROOT / "backends/python/support").glob("*.py")))
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} & set(dir(builtins))
    names = (used | {"bind", "finish", "close", "Array", "_module"}) - {"bool", "int", "float"}
    m = generate(tmp_path, "cuda", "".join(f"kernel {name}(out u8 y()) {{ y = 1; }}\n" for name in names))
    functions = [value for value in vars(m).values() if inspect.isfunction(value)]
    kernels = {function.__name__ for function in functions if "like" in inspect.signature(function).parameters}
    assert len(kernels) == len(names) and not kernels & names
