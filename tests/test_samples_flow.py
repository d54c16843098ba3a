"""samples/flow against NumPy and the physics, in the interpreter, and the solver on the cpu target."""

import sys

import numpy as np
import pytest
from arrays import sample_runner
from conftest import KGENC, ROOT, require, run
from numpy.testing import assert_allclose, assert_array_equal

GAMMA, VISCOSITY, PRANDTL = 1.4, 0.001, 0.72
SOLVER = ROOT / "samples" / "flow" / "solver"


@pytest.fixture
def rng():
    return np.random.default_rng(3)


@pytest.fixture(params=[2, 3], ids=["2-D", "3-D"])
def ndims(request):
    return request.param


@pytest.fixture
def flow(tmp_path, ndims):
    """With one lane, a pool is a plain array of states. Arguments named in `views` become views of all their rows."""
    run_sample = sample_runner(tmp_path, "flow")

    def run_flow(module, kernel, outputs, *defines, views="", **inputs):
        shapes = {name: inputs[name].shape for name in views.split()}
        for name, shape in shapes.items():
            inputs[f"{name}.offsets"] = np.arange(shape[0]) * inputs[name][0].size
            if len(shape) == 3:
                inputs[f"{name}.steps"] = np.full(shape[0], shape[2])
            inputs[name] = inputs[name].ravel()
        results = run_sample(module, kernel, outputs, [f"ndims={ndims}", "lanes=1", *defines], **inputs)
        if " " not in outputs:
            return results.reshape(shapes.get(outputs, results.shape))
        return [result.reshape(shapes.get(name, result.shape)) for name, result in zip(outputs.split(), results)]

    return run_flow


def dot(a, b):
    return (a * b).sum(axis=-1, keepdims=True)


def primitives(rng, ndims, *shape):
    return rng.uniform(0.5, 1.5, (*shape, 1)), rng.uniform(-1, 1, (*shape, ndims)), rng.uniform(0.5, 1.5, (*shape, 1))


def state(rho, v, p):
    return np.concatenate([rho, rho * v, p / (GAMMA - 1) + rho * dot(v, v) / 2], axis=-1)


def euler_flux(rho, v, p, normal):
    return dot(v, normal) * state(rho, v, p) + p * np.concatenate([0 * p, normal, dot(v, normal)], axis=-1)


def viscous_flux(rho, v, p, slopes, normal):
    """From the slopes of the primitives, each with a first axis of directions."""
    drho, dv, dp = slopes
    strain = np.einsum("i...j->...ij", dv) + np.einsum("i...j->...ji", dv)
    stress = strain - np.einsum("...ii", strain)[..., None, None] / 3 * np.eye(len(dv))
    traction = np.einsum("...ij,...j->...i", stress, normal)
    heat = GAMMA / (GAMMA - 1) / PRANDTL * np.moveaxis((dp / rho - p * drho / rho**2)[..., 0], 0, -1)
    return -VISCOSITY * np.concatenate([0 * p, traction, dot(v, traction) + dot(heat, normal)], axis=-1)


def random_gradient(rng, gas):
    """The slopes of the primitives, and by a complex step those of the state."""
    slopes = [rng.normal(size=(gas[1].shape[-1], *part.shape)) for part in gas]
    return slopes, np.moveaxis(state(*(x + 1e-30j * dx for x, dx in zip(gas, slopes))).imag * 1e30, 0, -2)


def random_elements(rng, ndims, points, elements):
    """The arguments that give linear elements, and the metric and Jacobian that they stand for."""
    ends = 2 * (np.arange(2**ndims)[:, None] >> np.arange(ndims) & 1) - 1
    corners, at = ends + rng.uniform(-0.2, 0.2, (elements, *ends.shape)), rng.uniform(-1, 1, (points, ndims))
    shapes = ((1 + ends * (at[:, None] + 1e-30j * np.eye(ndims))[:, :, None]) / 2).prod(axis=-1)
    tangents = np.einsum("pac,ecx->pexa", shapes.imag * 1e30, corners)
    jacobian = np.linalg.det(tangents)
    return {"corners": corners, "at": at}, np.linalg.inv(tangents) * jacobian[..., None, None], jacobian


def close(actual, expected):
    assert_allclose(actual, expected, rtol=1e-12, atol=1e-13)


def test_euler_volumes(flow, rng, ndims):
    gas, (linear, metric, jacobian) = primitives(rng, ndims, 3, 4), random_elements(rng, ndims, 3, 4)
    u, expected = state(*gas), np.stack([euler_flux(*gas, metric[:, :, i]) for i in range(ndims)], axis=2)
    close(flow("euler", "flux_curved", "f", u=u, metric=metric), expected)
    close(flow("euler", "flux_linear", "f", u=u, **linear), expected)
    rate = flow("euler", "rate_of_change", "divergence", divergence=u, inverse_jacobian=1 / jacobian)
    close(rate, -u / jacobian[..., None])
    rho, v, p = (part[:, :, None] for part in gas)
    speeds = abs(dot(v, metric)) + np.sqrt(GAMMA * p / rho * dot(metric, metric))
    close(flow("euler", "wave_speed", "fastest", u=u, **linear), (speeds.sum(axis=(2, 3)) / jacobian).max())


def test_navier_stokes_volumes(flow, rng, ndims):
    gas, (linear, metric, jacobian) = primitives(rng, ndims, 3, 4), random_elements(rng, ndims, 3, 4)
    slopes, gradient = random_gradient(rng, gas)
    fluxes = [euler_flux(*gas, n) + viscous_flux(*gas, slopes, n) for n in np.moveaxis(metric, 2, 0)]
    along_axes = np.linalg.solve(metric.swapaxes(2, 3), gradient) * jacobian[..., None, None]
    for form, shape in (("curved", {"metric": metric}), ("linear", linear)):
        actual = flow("navier_stokes", f"viscous_flux_{form}", "f", u=state(*gas), f=gradient, **shape)
        close(actual, np.stack(fluxes, axis=2))
        shape |= {"inverse_jacobian": 1 / jacobian} if form == "curved" else {}
        close(flow("navier_stokes", f"gradient_{form}", "gradient", gradient=along_axes, **shape), gradient)


@pytest.mark.parametrize("solver", ["rusanov", "hll", "hllc", "roe"])
def test_riemann_solvers(flow, rng, ndims, solver):
    normal = rng.normal(size=(20, ndims))
    unit = normal / np.sqrt(dot(normal, normal))
    a, b = primitives(rng, ndims, 20), primitives(rng, ndims, 20)
    fast_a, fast_b = ((rho, v + 6 * unit, p) for rho, v, p in (a, b))
    still_a, still_b = ((rho, v - dot(v, unit) * unit, a[2]) for rho, v, _ in (a, b))
    pairs = [(a, a, normal), (a, b, normal), (b, a, -normal), (fast_a, fast_b, normal), (still_a, still_b, normal)]
    left, right = (np.concatenate([state(*pair[side]) for pair in pairs]) for side in (0, 1))
    inputs = {"left": left, "right": right, "normal": np.concatenate([pair[2] for pair in pairs])}

    flux, opposite = flow("euler", "face_flux", "left right", f"riemann={solver}", views="left right", **inputs)
    assert_array_equal(opposite, -flux)
    assert_array_equal(flow("euler", "halo_flux", "left", f"riemann={solver}", views="left", **inputs), flux)
    same, forward, backward, supersonic, contact = np.split(flux, len(pairs))
    close(same, euler_flux(*a, normal))
    close(forward, -backward)
    if solver == "rusanov":
        speed = np.sqrt(GAMMA * (a[2] + b[2]) / (a[0] + b[0]) * dot(normal, normal)) + abs(dot(a[1] + b[1], normal)) / 2
        close(forward, (euler_flux(*a, normal) + euler_flux(*b, normal) + speed * (state(*a) - state(*b))) / 2)
    else:
        close(supersonic, euler_flux(*fast_a, normal))
    # Only a solver that resolves the contact leaves a standing one alone.
    assert np.allclose(contact, euler_flux(*still_a, normal), rtol=0, atol=1e-12) == (solver in ("hllc", "roe"))


def test_boundaries(flow, rng, ndims):
    gas, normal = primitives(rng, ndims, 12), rng.normal(size=(12, ndims))
    face = {"views": "left", "left": state(*gas), "normal": normal}
    flux = flow("euler", "wall_flux", "left", **face)
    close(flux[:, [0, -1]], 0)
    close(flux[:, 1:-1], dot(flux[:, 1:-1], normal) / dot(normal, normal) * normal)

    stream = tuple(part[[0] * 12] for part in gas)
    undisturbed = face | {"left": state(*stream), "stream": state(*stream)[0]}
    close(flow("euler", "far_field_flux", "left", **undisturbed), euler_flux(*stream, normal))
    close(flow("navier_stokes", "viscous_far_field_flux", "left", **undisturbed), euler_flux(*stream, normal))

    # Where the stream is supersonic, the state beyond is the one upwind.
    rushing = (gas[0], gas[1] + 6 * np.eye(ndims)[0], gas[2])
    u, facing = state(*rushing), np.outer([1, -1] * 6, np.eye(ndims)[0])
    inputs = {"stream": u[0], "left": u, "normal": facing, "common": 0 * u}
    beyond = flow("navier_stokes", "far_field_solution", "common", views="left common", **inputs)
    close(beyond, np.where(facing[:, :1] > 0, u, u[0]))


def test_no_slip_wall(flow, rng, ndims):
    (rho, v, p), normal = primitives(rng, ndims, 6), rng.normal(size=(6, ndims))
    wall = {"wall_velocity": v[0], "wall_enthalpy": 3}
    stuck = rho, v[[0] * 6], 3 * rho * (GAMMA - 1) / GAMMA
    inputs = {"left": state(rho, v, p), "common": 0 * state(rho, v, p)}
    close(flow("navier_stokes", "wall_solution", "common", views="left common", **wall, **inputs), state(*stuck))
    slopes, gradient = random_gradient(rng, stuck)
    inputs = {"left": state(*stuck), "left_gradient": gradient, "normal": normal}
    flux = flow("navier_stokes", "viscous_wall_flux", "left", views="left left_gradient", **wall, **inputs)
    close(flux, euler_flux(*stuck, normal) + viscous_flux(*stuck, slopes, normal))


@pytest.mark.parametrize("bias", [0.5, 0.2])
def test_viscous_faces(flow, rng, ndims, bias):
    a, b, normal = primitives(rng, ndims, 6), primitives(rng, ndims, 6), rng.normal(size=(6, ndims))
    (a_slopes, a_gradient), (b_slopes, b_gradient) = random_gradient(rng, a), random_gradient(rng, b)
    left, right, define = state(*a), state(*b), f"ldg_bias={bias}"
    sides = {"left": left, "right": right}
    expected = flow("euler", "halo_flux", "left", views="left", normal=normal, **sides)
    expected += (0.5 + bias) * viscous_flux(*a, a_slopes, normal) + (0.5 - bias) * viscous_flux(*b, b_slopes, normal)
    expected += 0.1 * np.sqrt(dot(normal, normal)) * (left - right)
    inputs = sides | {"left_gradient": a_gradient, "right_gradient": b_gradient, "normal": normal}
    near, both = "left left_gradient", "left right left_gradient right_gradient"
    close(flow("navier_stokes", "viscous_face_flux", "left right", define, views=both, **inputs), [expected, -expected])
    close(flow("navier_stokes", "viscous_halo_flux", "left", define, views=near, **inputs), expected)

    common = (0.5 + bias) * right + (0.5 - bias) * left
    inputs = sides | {"left_common": left, "right_common": right}
    actual = flow(
        "navier_stokes", "face_solution", "left_common right_common", define, views=" ".join(inputs), **inputs
    )
    close(actual, [common, common])
    close(flow("navier_stokes", "halo_solution", "common", define, views="left common", common=-left, **sides), common)


def test_exchange(flow, rng, ndims):
    for suffix, name, shape in (("", "u", (5, ndims + 2)), ("_gradient", "gradient", (5, ndims, ndims + 2))):
        values = rng.random(shape)
        assert_array_equal(flow("exchange", "pack" + suffix, "message", views=name, **{name: values}), values)
        back = flow("exchange", "unpack" + suffix, name, views=name, message=values, **{name: 0 * values})
        assert_array_equal(back, values)


def test_stepping(flow, rng, ndims):
    u, rate, error = rng.normal(size=(3, 2, 5, ndims + 2))
    weights, stepped = {"a": 0.3, "b": 0.2, "u": u, "stage": rate}, [u + 0.2 * rate, u + 0.3 * rate]
    close(flow("stepping", "rk_stage", "u stage", **weights), stepped)
    close(flow("stepping", "rk_last_stage", "u", b=0.2, u=u, stage=rate), stepped[0])
    first = flow("stepping", "rk_first_adaptive_stage", "u stage old error", e=0.1, **weights)
    close(first, [*stepped, u, 0.1 * rate])
    later = flow("stepping", "rk_adaptive_stage", "u stage error", e=0.1, error=error, **weights)
    close(later, [*stepped, error + 0.1 * rate])
    total = flow("stepping", "error_norm", "total", absolute=0.1, relative=0.5, u=u, old=rate, error=error)
    close(total, ((error / (0.1 + 0.5 * np.maximum(abs(u), abs(rate)))) ** 2).sum(axis=(0, 1)))


def test_solver(tmp_path):
    """Sod's tube, the order of accuracy, the agreement of 1, 2 and 4 ranks, and the picture."""
    require("mpicc")
    flags = "CFLAGS=-O2 -march=native -Wall -Wextra -Werror"
    run("make", "-C", SOLVER, f"KGENC={KGENC}", f"OUT={tmp_path}", flags, f"PYTHON={sys.executable}", "check")
