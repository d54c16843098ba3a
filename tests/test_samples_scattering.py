"""samples/scattering, in the interpreter, against sasmodels' published figures and brute-force sums in SciPy."""

import inspect
import itertools
import re

import numpy as np
import pytest
from arrays import run_sample_host, sample_runner
from numpy import pi
from numpy.testing import assert_allclose
from scipy import special
from scipy.spatial.transform import Rotation


@pytest.fixture
def scatter(tmp_path):
    run = sample_runner(tmp_path, "scattering")

    def intensity(module, kernel, real, angles=None, jitters=({0: 1},) * 3, **inputs):
        """A dict is a distribution, from values to weights."""
        defines = [f"real={real}"]
        if angles:
            spreads = dict(zip(("pitch", "roll", "twist"), map(pairs, jitters)))
            view = dict(zip(("theta", "phi", "psi"), angles))
            inputs["pose"] = run("poses", "make_poses", "poses", defines, **view, **spreads).reshape(-1, 7)
        inputs = {name: pairs(value) if isinstance(value, dict) else value for name, value in inputs.items()}
        return run(module, kernel, "intensity", defines, **inputs)

    return intensity


def pairs(distribution):
    return np.array(list(distribution.items()), float)


def one(value):
    return {value: 1}


# From the test tables of sasmodels (BSD-3-Clause): module, kernel, parameters, q, intensities, f64 tolerance.
SPHERE = {"background": 0, "sld": 6, "sld_solvent": 1}
ROD = {"background": 0.001, "sld": 4, "sld_solvent": 1, "radius": one(20), "length": one(400)}
GAUSSIAN = {120 * (1 + 0.2 * z): np.exp(-z * z / 2) for z in np.linspace(-3, 3, 45)}
# fmt: off
PUBLISHED = [
    ("spheres", "sphere", {"background": 0.001, "sld": 1, "sld_solvent": 6, "radius": one(50)},
     [0.2], [0.726362], 1e-6),
    ("spheres", "sphere", SPHERE | {"radius": one(120)},
     [0.01, 0.1, 0.2], [13483.6265, 6.20114062, 0.104733914], 1e-8),
    ("spheres", "sphere", SPHERE | {"radius": GAUSSIAN},
     [0.01, 0.1, 0.2], [17439.5295, 3.68016987, 0.228843099], 1e-8),
    ("spheres", "core_shell_sphere",
     {"background": 0, "radius": one(60), "thickness": one(10), "sld_core": 1, "sld_shell": 2, "sld_solvent": 3},
     [0.4], [0.000698838], 1e-6),
    ("cylinders", "cylinder", ROD, [0.2], [0.04276138679078045], 1e-8),
    ("cylinders", "cylinder", ROD | {"background": 0}, [0.01, 0.05, 0.2], [301.823887, 53.6661653, 0.0417613868], 1e-8),
    ("cylinders", "cylinder_2d", ROD | {"angles": (80.1534480601659, 10.1510817110481, 0)},
     [[-0.16022872310938674, 0.11969442882079132]], [0.03514647218513852], 1e-8),
    ("ellipsoids", "ellipsoid",
     {"background": 0.001, "sld": 4, "sld_solvent": 1, "radius_polar": one(20), "radius_equatorial": one(400)},
     [0.05], [54.8525847025], 1e-8),
    ("spheres", "fuzzy_sphere",
     {"background": 0.001, "sld": 1, "sld_solvent": 3, "radius": one(60), "fuzziness": one(10)},
     [0.00301005], [359.2315], 1e-5),
    ("lamellae", "lamellar", {"background": 0, "thickness": one(50), "sld": 1, "sld_solvent": 6.3},
     [0.001], [882289.54309], 1e-8),
]
# fmt: on


@pytest.mark.parametrize("real", ["f32", "f64"])
@pytest.mark.parametrize("case", PUBLISHED, ids=lambda case: case[1])
def test_published_figures(scatter, case, real):
    module, kernel, parameters, q, expected, tolerance = case
    actual = scatter(module, kernel, real, scale=1, q=q, **parameters)
    assert_allclose(actual, expected, rtol=tolerance if real == "f64" else 2e-5)


# Each model below gives one particle's {squared amplitude, volume}, at q or at its components along a, b and c.


def sinc(x):
    return np.sinc(x / pi)


def phi(x):
    return 3 * special.spherical_jn(1, x) / x


def volume(r):
    return 4 * pi / 3 * r**3


def ball(q, r):
    return volume(r) * phi(q * r)


def rod(q, r, length, ratio=1):
    x = r * np.hypot(q[0], ratio * q[1])
    return 2 * pi * ratio * r * r * length * special.j1(x) / x * sinc(q[2] * length / 2)


def egg(q, a, b, c):
    return volume(1) * a * b * c * phi(np.sqrt((q[0] * a) ** 2 + (q[1] * b) ** 2 + (q[2] * c) ** 2))


def box(q, *edges):
    return np.prod([edge * sinc(part * edge / 2) for part, edge in zip(q, edges)], axis=0)


def teixeira(q, r, d, xi):
    envelope = d * special.gamma(d - 1) / (1 + (q * xi) ** -2) ** ((d - 1) / 2)
    return 1 + envelope * np.sin((d - 1) * np.arctan(q * xi)) / (q * r) ** d


def mildner(q, p, xi):
    return special.gamma(p) * xi**p * (1 + (q * xi) ** 2) ** (-p / 2) * np.sin(p * np.arctan(q * xi)) / q


MODELS = {}
RELATIVE = 1e-4  # as the volume, this cancels the conversion to 1 / cm
SLDS = {"sld": 4, "sld_solvent": 1}
LAYERS = {"sld_core": 4, "sld_shell": 2.5, "sld_solvent": 1}


def model(module, fixed=SLDS, oriented=False):
    """The function's defaults are the parameters that it reads. A tuple is a size with two values."""

    def register(function):
        defaults = {name: p.default for name, p in inspect.signature(function).parameters.items() if name != "q"}
        MODELS[function.__name__] = (module, function, fixed, defaults, oriented)

    return register


@model("spheres")
def sphere(q, radius=(30, 37)):
    return (3 * ball(q, radius)) ** 2, volume(radius)


@model("spheres")
def fuzzy_sphere(q, radius=(30, 37), fuzziness=(3, 5)):
    return (3 * ball(q, radius)) ** 2 * np.exp(-((q * fuzziness) ** 2)), volume(radius)


@model("spheres", LAYERS)
def core_shell_sphere(q, radius=(30, 37), thickness=(5, 9)):
    return (3 * ball(q, radius) + 1.5 * (ball(q, radius + thickness) - ball(q, radius))) ** 2, volume(
        radius + thickness
    )


@model("spheres")
def vesicle(q, volfraction=0.05, radius=(30, 37), thickness=(5, 9)):
    shell = ball(q, radius + thickness) - ball(q, radius)
    return volfraction * (3 * shell) ** 2, volume(radius + thickness) - volume(radius)


@model("spheres")
def multilayer_vesicle(q, volfraction=0.05, thick_shell=6, thick_solvent=9, n_shells=3, radius=(30, 37)):
    inner = radius + np.arange(n_shells) * (thick_shell + thick_solvent)
    shells = sum(ball(q, r + thick_shell) - ball(q, r) for r in inner)
    return volfraction * (3 * shells) ** 2, volume(inner[-1] + thick_shell)


@model("spheres")
def linear_pearls(q, radius=20, edge_sep=35, num_pearls=4):
    centres = np.arange(num_pearls) * (2 * radius + edge_sep)
    debye_sum = sum(sinc(q * (a - b)) for a in centres for b in centres)
    return (3 * ball(q, radius)) ** 2 * debye_sum, num_pearls * volume(radius)


@model("cylinders", oriented=True)
def cylinder(q, radius=(12, 15), length=(70, 90)):
    return (3 * rod(q, radius, length)) ** 2, pi * radius**2 * length


@model("cylinders", oriented=True)
def hollow_cylinder(q, radius=(12, 15), thickness=(4, 6), length=(70, 90)):
    outer = radius + thickness
    return (3 * (rod(q, outer, length) - rod(q, radius, length))) ** 2, pi * (outer**2 - radius**2) * length


@model("cylinders", LAYERS, oriented=True)
def core_shell_cylinder(q, thickness=5, radius=(12, 15), length=(70, 90)):
    core, outer = rod(q, radius, length), (radius + thickness, length + 2 * thickness)
    return (3 * core + 1.5 * (rod(q, *outer) - core)) ** 2, pi * outer[0] ** 2 * outer[1]


@model("cylinders", {"sld_core": 4, "sld_face": 0, "sld_rim": 3, "sld_solvent": 1}, oriented=True)
def core_shell_bicelle(q, thick_rim=5, thick_face=7, radius=(30, 36), length=(20, 25)):
    height = length + 2 * thick_face
    core, stack, whole = rod(q, radius, length), rod(q, radius, height), rod(q, radius + thick_rim, height)
    return (3 * core - (stack - core) + 2 * (whole - stack)) ** 2, pi * (radius + thick_rim) ** 2 * height


@model("cylinders", oriented=True)
def elliptical_cylinder(q, axis_ratio=1.7, radius_minor=(12, 15), length=(70, 90)):
    return (3 * rod(q, radius_minor, length, axis_ratio)) ** 2, pi * axis_ratio * radius_minor**2 * length


@model("ellipsoids", oriented=True)
def ellipsoid(q, radius_polar=(10, 13), radius_equatorial=(40, 50)):
    radii = radius_equatorial, radius_equatorial, radius_polar
    return (3 * egg(q, *radii)) ** 2, volume(1) * np.prod(radii)


@model("ellipsoids", LAYERS, oriented=True)
def core_shell_ellipsoid(q, x_core=2.5, x_polar_shell=0.7, radius_equat_core=(15, 18), thick_shell=(6, 8)):
    inner = radius_equat_core * np.array([1, 1, x_core])
    outer = inner + thick_shell * np.array([1, 1, x_polar_shell])
    return (3 * egg(q, *inner) + 1.5 * (egg(q, *outer) - egg(q, *inner))) ** 2, volume(1) * outer.prod()


@model("ellipsoids", oriented=True)
def triaxial_ellipsoid(q, radius_equat_minor=(10, 13), radius_equat_major=(40, 50), radius_polar=(20, 24)):
    radii = radius_equat_minor, radius_equat_major, radius_polar
    return (3 * egg(q, *radii)) ** 2, volume(1) * np.prod(radii)


@model("parallelepipeds", oriented=True)
def parallelepiped(q, length_a=(20, 25), length_b=(40, 46), length_c=(70, 90)):
    return (3 * box(q, length_a, length_b, length_c)) ** 2, length_a * length_b * length_c


@model("parallelepipeds", oriented=True)
def rectangular_prism(q, b2a_ratio=1.5, c2a_ratio=3, length_a=(20, 25)):
    edges = length_a * np.array([1, b2a_ratio, c2a_ratio])
    return (3 * box(q, *edges)) ** 2, edges.prod()


@model("parallelepipeds", oriented=True)
def hollow_rectangular_prism(q, b2a_ratio=1.5, c2a_ratio=3, thickness=3, length_a=(20, 25)):
    outer = length_a * np.array([1, b2a_ratio, c2a_ratio])
    inner = outer - 2 * thickness
    return (3 * (box(q, *outer) - box(q, *inner))) ** 2, outer.prod() - inner.prod()


@model("lamellae")
def lamellar(q, thickness=(30, 37)):
    return 8 * pi * (3 * np.sin(q * thickness / 2)) ** 2 / (thickness * q**4), 1


@model("lamellae", SLDS | {"sld_head": 3})
def lamellar_hg(q, length_tail=(15, 18), length_head=(8, 11)):
    tails, half = np.sin(q * length_tail), length_tail + length_head
    return 4 * pi * (2 * (np.sin(q * half) - tails) + 3 * tails) ** 2 / (half * q**4), 1


@model("polymers", {})
def mono_gauss_coil(q, i_zero=70, rg=(30, 37)):
    x = (q * rg) ** 2
    return i_zero * 2 * (np.expm1(-x) + x) / x**2, RELATIVE


@model("polymers", {})
def poly_gauss_coil(q, i_zero=70, rg=40, polydispersity=1.75):
    u = polydispersity - 1
    z = (q * rg) ** 2 / (1 + 2 * u)
    return i_zero * 2 * (special.powm1(1 + u * z, -1 / u) + z) / ((1 + u) * z * z), RELATIVE


@model("polymers", {})
def star_polymer(q, rg_squared=900, arms=5):
    v = q * q * rg_squared * arms / (3 * arms - 2)
    return 2 / (arms * v * v) * (v + np.expm1(-v) + (arms - 1) / 2 * np.expm1(-v) ** 2), RELATIVE


@model("fractals", {"sld_block": 4, "sld_solvent": 1})
def fractal(q, volfraction=0.05, fractal_dim=2.2, cor_length=100, radius=(5, 7)):
    return volfraction * (3 * ball(q, radius)) ** 2 * teixeira(q, radius, fractal_dim, cor_length), volume(radius)


@model("fractals", LAYERS)
def fractal_core_shell(q, volfraction=0.05, fractal_dim=1.8, cor_length=100, radius=(10, 14), thickness=(3, 4)):
    outer = radius + thickness
    power = (1.5 * ball(q, radius) + 1.5 * ball(q, outer)) ** 2
    return volfraction * power * teixeira(q, outer, fractal_dim, cor_length), volume(outer)


@model("fractals", {})
def mass_fractal(q, radius=10, fractal_dim_mass=1.9, cutoff_length=100):
    return phi(q * radius) ** 2 * mildner(q, fractal_dim_mass - 1, cutoff_length), RELATIVE


@model("fractals", {})
def surface_fractal(q, radius=10, fractal_dim_surf=2.3, cutoff_length=500):
    return phi(q * radius) ** 2 * np.maximum(-mildner(q, 5 - fractal_dim_surf, cutoff_length), 0), RELATIVE


def every_direction(latitudes, longitudes):
    """Unit vectors over an eighth of the sphere, and their shares."""
    (polar, polar_weights), (azimuth, azimuth_weights) = map(special.roots_legendre, (latitudes, longitudes))
    polar, azimuth = (angle.ravel() for angle in np.meshgrid(pi / 4 * (polar + 1), pi / 4 * (azimuth + 1)))
    shares = np.outer(azimuth_weights, polar_weights).ravel() * np.sin(polar)
    return np.array([np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)]), shares


def brute_force(function, parameters, q, shares=None):
    """Sums over every combination of sizes, and over the last axis of `q` if it has `shares`."""
    choices = [(value if isinstance(value, dict) else one(value)).items() for value in parameters.values()]
    power = total_volume = 0
    for choice in itertools.product(*choices):
        values, weights = zip(*choice)
        own_power, own_volume = function(q, *values)
        power += np.prod(weights) * (own_power if shares is None else own_power @ shares / shares.sum())
        total_volume += np.prod(weights) * own_volume
    return 2 * 1e-4 * power / total_volume + 0.001


ANGLES = (50, 20, 35)
JITTERS = ({-10: 1, 25: 2}, {-5: 3, 15: 1}, {0: 1, 30: 1})


def every_pose():
    """Matrices whose columns are a particle's axes, and their shares."""
    view, matrices, shares = Rotation.from_euler("ZYZ", np.take(ANGLES, [1, 0, 2]), degrees=True), [], []
    for (pitch, a), (roll, b), (twist, c) in itertools.product(*(jitter.items() for jitter in JITTERS)):
        matrices.append((view * Rotation.from_euler("XYZ", [roll, pitch, twist], degrees=True)).as_matrix())
        shares.append(a * b * c * np.cos(np.radians(pitch)))
    return np.array(matrices), np.array(shares)


@pytest.mark.parametrize("name", MODELS)
def test_models_against_brute_force(scatter, name):
    module, function, fixed, defaults, oriented = MODELS[name]
    parameters = {key: dict(zip(v, (2, 3))) if isinstance(v, tuple) else v for key, v in defaults.items()}
    q = np.array([0.002, 0.012, 0.07, 0.25])
    if oriented:
        directions, shares = every_direction(48, 48)
        pixels, (matrices, pose_shares) = np.outer(q, [0.6, -0.8]), every_pose()
        in_particle = np.einsum("nk,pka->anp", pixels, matrices[:, :2])
        runs = [
            (name, {"q": q}, brute_force(function, parameters, q[:, None] * directions[:, None], shares)),
            (
                f"{name}_2d",
                {"q": pixels, "angles": ANGLES, "jitters": JITTERS},
                brute_force(function, parameters, in_particle, pose_shares),
            ),
        ]
    else:
        runs = [(name, {"q": q}, brute_force(function, parameters, q))]
    for (kernel, inputs, expected), (real, tolerance) in itertools.product(runs, [("f64", 1e-10), ("f32", 2e-5)]):
        actual = scatter(module, kernel, real, scale=2, background=0.001, **fixed, **parameters, **inputs)
        assert_allclose(actual, expected, rtol=tolerance, err_msg=f"{kernel} in {real}")


def test_orientation_average_keeps_up_with_long_rods(scatter):
    q, parameters = np.array([0.05, 0.055, 0.06, 0.1, 0.4]), {"radius": one(20), "length": one(4000)}
    directions, shares = every_direction(1500, 1)
    expected = brute_force(MODELS["cylinder"][1], parameters, q[:, None] * directions[:, None], shares)
    actual = scatter("cylinders", "cylinder", "f64", scale=2, background=0.001, **SLDS, **parameters, q=np.r_[q, 0, 11])
    assert_allclose(actual[:-2], expected, rtol=1e-9)
    assert_allclose(actual[-2], 2e-4 * 9 * pi * 20**2 * 4000 + 0.001, rtol=1e-14)
    assert np.isnan(actual[-1])  # past the limit on q * diameter


def test_host_prints_the_published_curve(tmp_path):
    printed = re.findall(r"= (\S+)", run_sample_host(tmp_path, "scattering"))
    assert_allclose(np.float64(printed), PUBLISHED[2][4], rtol=2e-5)
