"""What the name of a class of outline says about the tissue inside it."""

import enum
import re
from collections.abc import Sequence

from coverslip.slides.words import spaced, words_of
from coverslip.text import fold_text

# Outlines that have no class of their own answer to these, so that a study can name them.
UNCLASSIFIED = "Unclassified"
TMA_CORE = "TMA core"
NEGATIVE_REGION = "Negative region"


class Meaning(enum.Enum):
    """The meanings that a class can have, in the order in which one overrules another on a single outline."""

    EXCLUSION = enum.auto()
    """It is to be left out wherever it lies, as QuPath's `Ignore*` is."""
    FRAME = enum.auto()
    """It marks where to look and says nothing of the tissue, as `Region*` and a TMA core do."""
    IGNORED = enum.auto()
    """It does not count, and makes a hole in an outline around it."""
    NORMAL = enum.auto()
    """It is not tumour, and makes a hole in a tumour outline around it."""
    OTHER = enum.auto()
    """It is not tumour, though a tumour may contain it, as stroma and necrosis."""
    TUMOUR = enum.auto()
    UNKNOWN = enum.auto()


# CAMELYON16 has tumour in the ASAP groups _0 and _1, and the holes of those outlines in _2.
NUMBERED_TUMOUR_GROUPS = ("_0", "_1")
_NUMBERED_HOLE_GROUP = "_2"

_EXCLUSION = re.compile(r"(to )?(exclusion|excluded?|ignored?|hole)([ _-]?(area|region|zone))?s?[\W\d_]*")
_FRAMES = ("region*", fold_text(TMA_CORE))
_NORMAL = re.compile(
    r"(?<![a-z])(normal|benign|healthy|uninvolved|no[nt]?.?(tumou?r|cancer|neopla|malign))"
    r"|(tumou?r|cancer).?free"
)
# These say "not tumour" even beside a word for tumour, as in "Tumor stroma".
_NEVER_TUMOUR = re.compile(
    r"necro|(?<![a-z])stroma(?![a-z])|art[ei]fact|background|exclu|adjacent|infiltrating.?lymph"
    r"|(peri|para|extra|juxta).?(tumo|cancer|carcinoma)|(tumou?r|cancer)stroma"
)
# These say so only by themselves: "Lymph node metastasis" and "Muscle-invasive carcinoma" are tumour.
_OTHER_TISSUE = re.compile(
    r"(?<![a-z])(immune|lymphoc|lymphoid|inflamm|muscle|adipos|blood|vessel|fibros|mucus|mucin\b|debris|glass|blur"
    r"|bubble|stromal|connective|collagen|cartilage|nerve|macrophage|ha?emorrhag|out.of.focus|white.?space|ignore"
    r"|do.not.use|(fat|fatty|tils?|ink|pen|marker|folds?|others?|negative)\b)"
)
_TUMOUR_WORD = re.compile(
    r"tumou?r|carcinoma|cancer|malignan|metasta|neoplas|sarcoma|melanoma|lymphoma|glioma|invasive"
)
# A prefix may name a kind of tumour, as in "adenocarcinoma", or deny it, as in "precancerous" and "pseudotumor".
_PLAIN_TUMOUR_WORD = re.compile(
    r"(intra|micro|macro|whole|viable|primary)?(tumou?r|cancer|malignan|metasta|neoplas|melanoma|invasive)"
    r"(s|al|ous|t|cy|is|es|sis|ses|tic|ms?|ia|(area|region|cell)s?)?"
    r"|(?!pre|pseudo)\w*(carcinoma|sarcoma|lymphoma|glioma)s?"
)
# A name is tumour only if its other words are among these, since "Tumor bed" and "Invasive margin" are not.
_QUALIFIER = re.compile(
    r"in|situ|viable|whole|primary|bulk|core|(area|region|roi|cell|nest)s?|epitheli\w+|ductal|lobular|squamous|high|low"
    r"|grade|micro|macro|adeno|[a-z]"
)
_EPITHELIUM = re.compile(r"epitheli|gland")
_NOT_EPITHELIUM = re.compile(r"no[nt]?.?(epitheli|gland)|subepitheli|stroma")
_SERIAL_NAME = re.compile(r"(annotation|roi|region|area|polygon|layer|outline)?[\W\d_]*")


def meaning_of_name(name: str) -> Meaning:
    """Return what one name says, taken by itself."""
    name = spaced(name)
    if _EXCLUSION.fullmatch(name):
        return Meaning.EXCLUSION
    if name in _FRAMES:
        return Meaning.FRAME
    if name.endswith("*") or name == fold_text(NEGATIVE_REGION):
        return Meaning.IGNORED
    if name == _NUMBERED_HOLE_GROUP or _NORMAL.search(name):
        return Meaning.NORMAL
    if _NEVER_TUMOUR.search(name):
        return Meaning.OTHER
    if _TUMOUR_WORD.search(name):
        is_plain = all(_PLAIN_TUMOUR_WORD.fullmatch(word) or _QUALIFIER.fullmatch(word) for word in words_of(name))
        return Meaning.TUMOUR if is_plain else Meaning.UNKNOWN
    return Meaning.OTHER if _OTHER_TISSUE.search(name) else Meaning.UNKNOWN


def telling_name(names: Sequence[str]) -> str | None:
    """Return the name that decides what an outline is, among all that it answers to, if any of them does."""
    meanings = {name: meaning_of_name(name) for name in names}
    if Meaning.TUMOUR in meanings.values():
        # "Tumor: Negative" and a tumour that is named "near fat" are still tumour.
        meanings = {name: meaning for name, meaning in meanings.items() if not _is_only_a_remark(name, meaning)}
    known = [name for name, meaning in meanings.items() if meaning is not Meaning.UNKNOWN]
    return min(known, key=lambda name: meanings[name].value, default=None)


def _is_only_a_remark(name: str, meaning: Meaning) -> bool:
    return meaning is Meaning.OTHER and not _NEVER_TUMOUR.search(spaced(name))


def names_epithelium(name: str) -> bool:
    """Return whether a name says that an outline holds epithelium, be it normal or malignant."""
    folded = fold_text(name)
    if denies_epithelium(name):
        return False
    return bool(_EPITHELIUM.search(folded)) or meaning_of_name(name) is Meaning.TUMOUR


def denies_epithelium(name: str) -> bool:
    """Return whether a name says that an outline holds something other than epithelium."""
    return bool(_NOT_EPITHELIUM.search(fold_text(name))) or meaning_of_name(name) is Meaning.OTHER


def class_from_title(title: str | None) -> str | None:
    """Return the class that an outline's own name stands for. "Annotation 3" and "ROI 1" stand for none."""
    if title is None or _SERIAL_NAME.fullmatch(fold_text(title)):
        return None
    return title.strip()
