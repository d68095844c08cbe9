"""Pairs of rows that share a frame or a photo, for many of those at once."""

from collections.abc import Callable, Iterator

import numpy as np

from awapose_ext.poses import Array

_BLOCK = 1 << 15


def all_pairs(a_frames: Array, b_frames: Array) -> Iterator[tuple[Array, Array]]:
    """In blocks, the rows i of a and j of b that share a frame, by i and then j. `b_frames` is ascending."""
    firsts = np.searchsorted(b_frames, a_frames)
    counts = np.searchsorted(b_frames, a_frames, "right") - firsts
    step = max(_BLOCK // counts.max(initial=1), 1)
    for start in range(0, len(a_frames), step):
        sizes = counts[start : start + step]
        i = np.repeat(np.arange(start, start + len(sizes)), sizes)
        yield i, np.arange(len(i)) + np.repeat(firsts[start : start + step] - (np.cumsum(sizes) - sizes), sizes)


def find_pairs(a_frames: Array, b_frames: Array, keep: Callable[[Array, Array], Array]) -> tuple[Array, Array]:
    """Those of `all_pairs` that the mask `keep(i, j)` picks."""
    found = [np.zeros((2, 0), np.int64)]
    for i, j in all_pairs(a_frames, b_frames):
        kept = keep(i, j)
        found.append(np.stack([i[kept], j[kept]]))
    rows = np.concatenate(found, axis=1)
    return rows[0], rows[1]


def greedy(a: Array, b: Array) -> Array:
    """Of pairs of rows, best first, the places of those that are taken if each row can be taken once."""
    places, taken = np.arange(len(a)), [np.zeros(0, np.int64)]
    while len(places):  # a pair that is the best left for both of its rows is taken whatever happens to the others
        for_a, for_b = (np.unique(rows[places], return_index=True)[1] for rows in (a, b))
        taken.append(places[np.intersect1d(for_a, for_b, assume_unique=True)])
        places = places[~np.isin(a[places], a[taken[-1]]) & ~np.isin(b[places], b[taken[-1]])]
    return np.sort(np.concatenate(taken))
