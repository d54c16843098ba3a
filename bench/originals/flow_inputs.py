"""Inputs for the kernels of samples/flow. Arrays are logical: dimensions first, then extents."""

from typing import Any

import numpy as np

GAMMA = 1.4


def random_states(random: Any, shape: tuple[int, ...], ndims: int, real: Any, same_sound: bool = False) -> Any:
    """Physical states, from rest to about twice the speed of sound, which `same_sound` makes the same in all."""
    rho, pressure = (0.5 + random.random(shape, real) for _ in range(2))
    velocity = 3 * (random.random((*shape, ndims), real) - 0.5)
    energy = (rho if same_sound else pressure) / (GAMMA - 1) + 0.5 * rho * np.einsum("...i,...i", velocity, velocity)
    return np.concatenate([rho[..., None], rho[..., None] * velocity, energy[..., None]], axis=-1)


def periodic_faces(ndims: int, across: int, per_face: int) -> tuple[Any, Any]:
    """Both sides of each pair of face points in a periodic square or cube of elements, each as (point, element)."""
    elements = np.arange(across**ndims).reshape((across,) * ndims)
    point = np.arange(per_face)[:, None]
    sides: tuple[list[Any], list[Any]] = [], []
    for axis in range(ndims):
        for side, face, owners in zip(sides, (2 * axis + 1, 2 * axis), (elements, np.roll(elements, -1, axis))):
            side.append(np.stack(np.broadcast_arrays(face * per_face + point, owners.ravel())).reshape(2, -1))
    return np.concatenate(sides[0], axis=1), np.concatenate(sides[1], axis=1)


def to_aosoa(array: Any, dimensions: int, lanes: int) -> Any:
    """As `aosoa(lanes)` stores it. The padding repeats the last element."""
    last = dimensions - 1
    if extra := -array.shape[last] % lanes:
        array = np.pad(array, [(0, extra * (axis == last)) for axis in range(array.ndim)], mode="edge")
    array = array.reshape(*array.shape[:last], -1, lanes, *array.shape[dimensions:])
    outer = range(dimensions + 1, array.ndim - 1)
    return np.ascontiguousarray(array.transpose(*outer, *range(dimensions), array.ndim - 1, dimensions))
