"""Checks a built solver against the exact shock tube, for its order of accuracy, and on 1, 2 and 4 ranks."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

GAMMA = 1.4
# Open MPI otherwise refuses more ranks than cores, and the root of a container.
MPI_SETTINGS = {
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}


def solve(solver: Path, ranks: int, *arguments: object) -> tuple[Any, str]:
    """Gives what the solver saves, as (columns, rows, points, position and state), and what it prints."""
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "points.npy")
        command = ["mpirun", "-n", ranks, solver.resolve(), *arguments, "--save", saved]
        environment = {**MPI_SETTINGS, **os.environ}
        text = subprocess.check_output([str(word) for word in command], env=environment, text=True)
        return np.load(saved), text


def exact_sod(x: Any, time: float) -> tuple[Any, Any, Any]:
    """Density, velocity and pressure: a fan runs left, and a contact and a shock run right."""
    left_sound, rho, p = np.sqrt(GAMMA), 0.125, 0.1
    mu = (GAMMA - 1) / (GAMMA + 1)

    def behind_fan(pressure: float) -> Any:
        return 2 * left_sound / (GAMMA - 1) * (1 - pressure ** ((GAMMA - 1) / (2 * GAMMA)))

    def behind_shock(pressure: float) -> Any:
        return (pressure - p) * np.sqrt((1 - mu) / (rho * (pressure + mu * p)))

    low, high = p, 1.0
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if behind_shock(middle) < behind_fan(middle) else (low, middle)
    speed = behind_fan(middle)
    shocked = rho * (middle + mu * p) / (p + mu * middle)
    shock = speed * shocked / (shocked - rho)

    ray = (x - 0.5) / time
    velocity = np.clip(2 / (GAMMA + 1) * (left_sound + ray), 0, speed)
    expanded = (1 - (GAMMA - 1) / 2 * velocity / left_sound) ** (2 / (GAMMA - 1))
    return (
        np.where(ray < speed, expanded, np.where(ray < shock, shocked, rho)),
        np.where(ray < shock, velocity, 0),
        np.where(ray < shock, expanded**GAMMA, p),
    )


def check_sod(solver: Path) -> bool:
    """A jump can be no sharper than an element, so the mean error may be that of a unit jump moved by half of one."""
    columns = 128
    x, _, rho, mx, my, energy = solve(solver, 2, "sod", "--columns", columns)[0].reshape(-1, 6).T
    found = rho, mx / rho, (GAMMA - 1) * (energy - (mx**2 + my**2) / (2 * rho))
    errors = [np.abs(ours - exact).mean() for ours, exact in zip(found, exact_sod(x, 0.2))]
    print("Sod's tube: mean errors of {:.2e} in density, {:.2e} in velocity, {:.2e} in pressure".format(*errors))
    return bool(np.max(errors) < 0.5 / columns)


def check_order(solver: Path) -> bool:
    errors = []
    for columns in (32, 64):
        points, text = solve(solver, 1, "vortex", "--columns", columns, "--time", 0.5)
        errors.append(float(re.findall(r"density (\S+)", text)[-1]))
    order, design = np.log2(errors[0] / errors[1]), np.sqrt(points.shape[2])
    print(f"Vortex: errors of {errors[0]:.2e} and {errors[1]:.2e} give order {order:.2f}, by design {design:.0f}")
    return bool(order > design - 0.25)


def check_ranks(solver: Path) -> bool:
    differences = []
    for arguments in (("vortex", "--columns", 18, "--time", 0.5), ("sod", "--columns", 66, "--time", 0.05)):
        alone, *shared = (solve(solver, ranks, *arguments)[0] for ranks in (1, 2, 4))
        differences += [np.abs(points - alone).max() for points in shared]
    print(f"Ranks: 2 and 4 differ from 1 by at most {np.max(differences):.1e}")
    return bool(np.max(differences) <= 1e-12)


def check_picture(solver: Path) -> bool:
    """Before the tube bursts, its halves have the colours at the two ends of the palette."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tube.ppm")
        solve(solver, 3, "sod", "--time", 0, "--picture", path)
        _, size, _, pixels = path.read_bytes().split(b"\n", 3)
    width, height = map(int, size.split())
    return pixels == (bytes([120, 20, 30]) * (width // 2) + bytes([8, 20, 60]) * (width // 2)) * height


CHECKS = {"sod": check_sod, "order": check_order, "ranks": check_ranks, "picture": check_picture}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("solver", type=Path)
    parser.add_argument("--only", choices=CHECKS)
    options = parser.parse_args()
    failed = [name for name, check in CHECKS.items() if options.only in (None, name) and not check(options.solver)]
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
