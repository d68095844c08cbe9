"""Which keypoints are each other's mirror image, going by their names."""

import re
from collections.abc import Mapping, Sequence

from awapose_ext.errors import InputError, some

Pairs = tuple[tuple[str, str], ...]

# Limb codes join a side to front, back, hind, middle or rear, in either order.
_LIMB_CODES = {f"{limb}l": f"{limb}r" for limb in "fbhmr"} | {f"l{limb}": f"r{limb}" for limb in "fbhmr"}
_RIGHT_OF = {"left": "right", "l": "r", "lt": "rt", **_LIMB_CODES}
_SIDED = {*_RIGHT_OF, *_RIGHT_OF.values()}
_CODES = {*_LIMB_CODES, *_LIMB_CODES.values()}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\da-zA-Z_]+")


def infer_pairs(names: Sequence[str]) -> tuple[Pairs, list[str]]:
    """The (left, right) pairs, and the names that have a side but no single counterpart."""
    words = {name: _words(name) for name in names}
    free, pairs = dict.fromkeys(names), []

    def pair_up(spelling: Mapping[str, tuple[str, ...]], mirrored: Mapping[str, tuple[str, ...]]) -> None:
        for left, image in mirrored.items():
            rights = [name for name in free if name != left and spelling[name] == image]
            twins = [name for name in free if spelling[name] == spelling[left]]
            if twins == [left] and len(rights) == 1:
                pairs.append((left, rights[0]))
                del free[left], free[rights[0]]

    for spelling in (words, {name: _unnumbered(own) for name, own in words.items()}):
        pair_up(spelling, {name: tuple(_RIGHT_OF.get(word, word) for word in own) for name, own in spelling.items()})
    # A letter run into a word (leye, reye) is a side only where both names exist: 'lip' and 'rump' have none.
    glued = {name: ("".join(own),) for name, own in words.items()}
    pair_up(glued, {name: ("r" + text[1:],) for name, (text,) in glued.items() if len(text) > 3 and text[0] == "l"})
    pair_up(glued, {name: (text[:-1] + "r",) for name, (text,) in glued.items() if len(text) > 3 and text[-1] == "l"})
    pairs.sort(key=lambda pair: names.index(pair[0]))
    return tuple(pairs), [name for name in free if _SIDED.intersection(words[name])]


def is_right(name: str) -> bool:
    return not set(_RIGHT_OF.values()).isdisjoint(_words(name))


def _words(name: str) -> tuple[str, ...]:
    """'paw1LH_top' is paw, 1, lh, top; 'leftear' is left, ear."""
    return tuple(word.casefold() for word in _WORD.findall(re.sub(r"(?i)left|right", r" \g<0> ", name)))


def _unnumbered(words: tuple[str, ...]) -> tuple[str, ...]:
    """Without a number that only counts the limbs, as in paw1LH and paw4RH."""
    following = (*words[1:], "")
    return tuple(
        word for word, after in zip(words, following, strict=False) if not (word.isdigit() and after in _CODES)
    )


def parse_pairs(texts: Sequence[str], names: Sequence[str]) -> Pairs:
    """Pairs written LEFT:RIGHT. A name may hold a colon itself."""
    pairs = []
    for text in texts:
        cuts = [(text[:i], text[i + 1 :]) for i, character in enumerate(text) if character == ":"]
        known = [(left, right) for left, right in cuts if left in names and right in names]
        if len(known) != 1:
            raise InputError(f"--flip-pairs: {text!r} is not LEFT:RIGHT with two of the keypoints {some(names, 50)}")
        pairs += known
    return tuple(pairs)
