"""Times the 3-D volume and face fluxes of samples/flow beside their copy floors, through `kgenc bench`."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from flow_inputs import periodic_faces, random_states, to_aosoa

FLOW = Path(__file__).resolve().parents[2] / "samples" / "flow"
VOLUMES = {
    "euler_curved": ("euler.kg", "flux_curved"),
    "euler_linear": ("euler.kg", "flux_linear"),
    "navier_stokes": ("navier_stokes.kg", "viscous_flux_curved"),
}
SOLVERS = ("rusanov", "hllc")
SHAPES = ((64, 131072), (125, 8192))  # points and elements
ACROSS, PER_FACE, NVARS = 48, 16, 5  # a cube of cubic hexahedra, with 5.3 million pairs


def face_arguments(folder: Path, real: str, lanes: int, across: int) -> list[str]:
    """Pairs are sorted by their left side's address, as a solver would have them."""
    dtype = np.float32 if real == "f32" else np.float64
    pool = to_aosoa(random_states(np.random.default_rng(1), (6 * PER_FACE, across**3), 3, dtype), 2, lanes)
    left, right = (
        (point * pool.shape[1] + element // lanes) * NVARS * lanes + element % lanes
        for point, element in periodic_faces(3, across, PER_FACE)
    )
    order = np.argsort(left)
    arrays = {"pool": pool.ravel(), "left": left[order].astype(np.int32), "right": right[order].astype(np.int32)}
    for name, array in arrays.items():
        np.save(folder / name, array)
    return [
        word
        for side in ("left", "right")
        for word in (f"{side}={folder}/pool.npy", f"{side}.offsets={folder}/{side}.npy")
    ]


def workloads(options: argparse.Namespace, folder: Path) -> Iterator[tuple[str, list[object]]]:
    for real in options.real:
        defines = ["-D", f"real={real}", "-D", "ndims=3", "-D", f"lanes={options.lanes}"]
        for points, elements in SHAPES[: 1 if options.large_only else None]:
            sizes = [f"points={points}", f"elements={elements // options.shrink**3}"]
            for name, (source, kernel) in VOLUMES.items():
                if name in options.only:
                    yield f"{name} {real} {points} points", [FLOW / source, kernel, *sizes, *defines]
        solvers = [name for name in SOLVERS if name in options.only]
        views = face_arguments(folder, real, options.lanes, ACROSS // options.shrink) if solvers else []
        for name in solvers:
            yield f"{name} {real}", [FLOW / "euler.kg", "face_flux", *views, *defines, "-D", f"riemann={name}"]


def main() -> None:
    names = [*VOLUMES, *SOLVERS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-t", "--target", default="cuda")
    parser.add_argument("--kgenc", default=os.environ.get("KGENC", "kgenc"))
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--real", nargs="+", choices=["f64", "f32"], default=["f64", "f32"])
    parser.add_argument("--lanes", type=int, default=32)
    parser.add_argument("--large-only", action="store_true", help="leave out the smaller shape")
    parser.add_argument("--shrink", type=int, default=1, choices=[1, 2, 4, 8], help="divide each side of the meshes")
    options = parser.parse_args()

    failed = False
    print(f"{'workload':32}{'us':>10}{'floor us':>10}{'ratio':>8}  device")
    with tempfile.TemporaryDirectory() as folder:
        for name, words in workloads(options, Path(folder)):
            command = [options.kgenc, "bench", *map(str, words), "-t", options.target, "--json"]
            run = subprocess.run(command, stdout=subprocess.PIPE, check=False)
            if run.returncode != 0:
                print(f"{name:32}{'failed':>10}", flush=True)
                failed = True
                continue
            result = json.loads(run.stdout)
            time, floor = result["microseconds"], result["floor_microseconds"]
            print(f"{name:32}{time:10.1f}{floor:10.1f}{time / floor:8.2f}  {result['device']}", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
