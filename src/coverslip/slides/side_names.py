"""The names that scanners and viewers give to the pictures beside a slide: its label, macro, overview and thumbnail."""

import re
from dataclasses import dataclass

_KINDS = ("label", "macro", "overview", "thumbnail", "thumb", "preview", "barcode", "mask")
_NOUNS = "image|img|picture|pic|photo|area"
_KIND = re.compile(rf"(?:slide)?({'|'.join(_KINDS)})s?(?:{_NOUNS})?s?")
# Words that say how a picture was made or numbered, and so do not give the word beside them another sense.
_FILLER = re.compile(
    rf"(?:{_NOUNS}|slide|scan|wsi|case|patient|sample|copy|small|medium|large|low|high|res|lowres|crop|cropped|raw|"
    "orig|original|export|exported|associated|extracted|rotated|and|png|jpe?g|tiff?|ome|svs|ndpi|mrxs|scn|czi)s?"
)
_WORD = re.compile(r"[A-Z][a-z]+|[A-Z]+(?![a-z])|[^\W\d_A-Z]+|\d+")
_CLASS_NUMBER = re.compile(r"[ _=-]?\d(?!\d)")  # Data sets often put an image's class in its name: `P1_label_0`.
_SHORTEST_WORD = 3  # Fewer letters are part of an id.


@dataclass(frozen=True)
class Mention:
    """A word for a side picture, within a name."""

    kind: str
    is_plain: bool
    """Whether the name says what the picture is, as `P1_macro_2` does and `P1_macro_metastasis` does not."""
    subject: str
    """What precedes the word, which is often the name of the picture's slide."""


def mention_in(name: str) -> Mention | None:
    """Return the plainest mention of a side picture in the name of a file or of an image within one."""
    words = list(_WORD.finditer(name))
    texts = [word[0] for word in words]
    mentions = []
    for index, word in enumerate(words):
        if kind := _KIND.fullmatch(word[0].lower()):
            comes_last = all(text.isdigit() or _is_filler(text) for text in texts[index + 1 :])
            stands_alone = not any(map(_is_ordinary, texts[max(0, index - 1) : index + 2]))
            may_be_a_class = word[0].lower() == "label" and _CLASS_NUMBER.match(name, word.end()) is not None
            is_plain = (comes_last or stands_alone) and not may_be_a_class
            mentions.append(Mention(kind[1], is_plain, name[: word.start()].rstrip(" _-.")))
    return max(mentions, key=lambda mention: mention.is_plain, default=None)


def kind_named_by(name: str) -> str | None:
    """Return the kind of picture that a name stands for with nothing else in it, as `labels` or `Macro Image`.

    A number counts as something else, since `label_1` is a usual name for a folder of one class's images.
    """
    texts = _WORD.findall(name)
    mention = mention_in(name)
    return mention.kind if mention and all(map(_is_filler, texts)) else None


def _is_filler(word: str) -> bool:
    return bool(_FILLER.fullmatch(word.lower()) or _KIND.fullmatch(word.lower()))


def _is_ordinary(word: str) -> bool:
    """Tell a word of a language from a filler or a part of an id, such as `TCGA`."""
    return len(word) >= _SHORTEST_WORD and word.isalpha() and not word.isupper() and not _is_filler(word)
