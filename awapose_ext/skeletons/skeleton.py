"""A skeleton, defined by keypoint names. Indices are always derived."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

from awapose_ext.errors import InputError, some
from awapose_ext.limits import MAX_KEYPOINTS
from awapose_ext.skeletons.sides import is_right

Colour = tuple[int, int, int]
# RGB, from Okabe and Ito's palette, which colour-blind readers can tell apart.
LEFT: Colour = (86, 180, 233)
RIGHT: Colour = (230, 159, 0)
CENTRE: Colour = (0, 200, 145)
DEFAULT_SIGMA = 0.072
"""Stands in where no OKS sigmas are published. Scores that use it say so."""


def name_key(name: str) -> str:
    """What two spellings of one keypoint share: 'Left Eye', 'left-eye' and 'left_eye' are the same."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


@dataclass(frozen=True)
class Skeleton:
    """Keypoint names in channel order, and the relations between them.

    Attributes:
        flip_pairs: (left, right) names that swap when the image is mirrored.
        upper_body: The names in the upper half, for half-body crops. The rest are the lower half.
        sigmas: OKS sigmas in channel order, or empty where none are known.
    """

    name: str
    keypoints: tuple[str, ...]
    flip_pairs: tuple[tuple[str, str], ...] = ()
    edges: tuple[tuple[str, str], ...] = ()
    upper_body: tuple[str, ...] = ()
    sigmas: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if not 0 < len(self) <= MAX_KEYPOINTS:
            raise InputError(f"skeleton {self.name!r} has {len(self):,} keypoints; expected 1 to {MAX_KEYPOINTS:,}")
        paired = [name for pair in self.flip_pairs for name in pair]
        for names, where in ((self.keypoints, "keypoints"), (paired, "flip pairs")):
            if repeated := [repr(name) for name, count in Counter(names).items() if count > 1]:
                raise InputError(f"skeleton {self.name!r} repeats {some(repeated)} in its {where}")
        used = {*paired, *self.upper_body, *(name for edge in self.edges for name in edge)}
        if unknown := sorted(used - set(self.keypoints)):
            raise InputError(f"skeleton {self.name!r} refers to {some(map(repr, unknown))}, not among its keypoints")
        if self.sigmas and (len(self.sigmas) != len(self) or not all(sigma > 0 for sigma in self.sigmas)):
            raise InputError(f"skeleton {self.name!r} needs one positive sigma for each of its {len(self)} keypoints")

    def __len__(self) -> int:
        return len(self.keypoints)

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.keypoints)}

    @cached_property
    def flip_indices(self) -> list[int]:
        swap = dict(self.flip_pairs) | {right: left for left, right in self.flip_pairs}
        return [self.index[swap.get(name, name)] for name in self.keypoints]

    @cached_property
    def edge_indices(self) -> list[tuple[int, int]]:
        return [(self.index[a], self.index[b]) for a, b in self.edges]

    @cached_property
    def oks_sigmas(self) -> tuple[float, ...]:
        return self.sigmas or (DEFAULT_SIGMA,) * len(self)

    @cached_property
    def colours(self) -> list[Colour]:
        """RGB for each keypoint: one colour for the left side, one for the right and one for the rest."""
        side = {left: LEFT for left, _ in self.flip_pairs} | {right: RIGHT for _, right in self.flip_pairs}
        return [side.get(name, CENTRE) for name in self.keypoints]

    @cached_property
    def edge_colours(self) -> list[Colour]:
        """RGB for each edge: its side's colour, unless it joins the two sides."""
        sides = [{self.colours[a], self.colours[b]} - {CENTRE} for a, b in self.edge_indices]
        return [side.pop() if len(side) == 1 else CENTRE for side in sides]

    def select(self, names: Sequence[str]) -> Skeleton:
        """These keypoints in this order, with the relations among them."""
        pairs, edges = (
            tuple(link for link in links if set(link) <= set(names)) for links in (self.flip_pairs, self.edges)
        )
        sigmas = tuple(self.sigmas[self.index[name]] for name in names if self.sigmas)
        return Skeleton(self.name, tuple(names), pairs, edges, tuple(n for n in self.upper_body if n in names), sigmas)

    def same_keypoints(self, other: Skeleton) -> bool:
        """Whether both have the same names in the same order, however they are spelt."""
        return list(map(name_key, self.keypoints)) == list(map(name_key, other.keypoints))

    def to_metainfo(self) -> dict[str, Any]:
        """The `metainfo` that an MMPose data set takes."""
        return dict(
            dataset_name=self.name,
            keypoint_info={
                i: dict(
                    name=name,
                    id=i,
                    color=list(self.colours[i]),
                    type="upper" if name in self.upper_body else "lower",
                    swap="" if self.flip_indices[i] == i else self.keypoints[self.flip_indices[i]],
                )
                for i, name in enumerate(self.keypoints)
            },
            skeleton_info={
                i: dict(link=edge, id=i, color=list(self.edge_colours[i])) for i, edge in enumerate(self.edges)
            },
            joint_weights=[1.0] * len(self),
            sigmas=list(self.oks_sigmas),
        )

    @classmethod
    def from_dataset_meta(cls, meta: Mapping[str, Any]) -> Skeleton:
        """From the parsed meta-info that MMPose keeps in a checkpoint as `meta['dataset_meta']`."""
        names = [str(name) for _, name in sorted(meta["keypoint_id2name"].items())]
        pairs = [(names[i], names[j]) for i, j in enumerate(meta.get("flip_indices", ())) if i < j]
        # MMPose does not record which of a pair is the left one; ours carry it in their colour.
        colours = dict(zip(names, (tuple(colour) for colour in meta.get("keypoint_colors", ())), strict=False))

        return cls(
            str(meta.get("dataset_name", "unnamed")),
            tuple(names),
            tuple((b, a) if colours.get(a) == RIGHT or is_right(a) else (a, b) for a, b in pairs),
            tuple((names[a], names[b]) for a, b in meta.get("skeleton_links", ())),
            tuple(names[i] for i in meta.get("upper_body_ids", ())),
            tuple(float(sigma) for sigma in meta.get("sigmas", ())),
        )


def chains(*paths: str) -> tuple[tuple[str, str], ...]:
    """Edges from paths such as 'hip > knee > foot'."""
    stops = [path.split(" > ") for path in paths]
    return tuple(edge for names in stops for edge in pairwise(names))
