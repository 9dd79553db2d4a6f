"""Deciding a slide's µm/px. It comes from the header or from the user, and is never guessed."""

from coverslip.errors import InputError
from coverslip.slides.reader import Reader

SCANNED_MPP = (0.07, 4.5)
STATED_MPP = (0.05, 100.0)
_MPP_TIMES_OBJECTIVE = (2.0, 30.0)  # Typically 10: 0.25 µm/px at 40×.
_MAX_GLASS_MM = 200
_MAX_ANISOTROPY = 0.02


class NoScale(InputError):
    """Neither the file nor the user gives a believable scale."""


def header_scale(reader: Reader) -> float | None:
    """Return the level-0 µm/px that the header states, if it is believable."""
    return sum(reader.mpp) / 2 if reader.mpp and not _doubt(reader) else None


def decide_scale(reader: Reader, stated: float | None, *, overrule: bool = False) -> tuple[float, str]:
    """Return the level-0 µm/px and where it came from. A believable header beats `stated`, unless it is overruled."""
    if overrule and stated is None:
        raise NoScale("`overrule_mpp` is set, but no `mpp` is given to use in place of its header's.")
    in_header = header_scale(reader)
    if in_header and (not overrule or stated == in_header):
        return in_header, "header"
    if stated is None:
        raise NoScale(
            f"it has no usable scale: {_doubt(reader)}. Set `mpp` under a study's [cohort], to a number or to a column "
            "of the table. For `extract` or `predict`, pass --slide-mpp."
        )
    if not STATED_MPP[0] <= stated <= STATED_MPP[1]:
        raise NoScale(f"the scale given for it, {stated:g}, is not in µm/px (40× is about 0.25, and 20× about 0.5).")
    if too_long := _too_long(reader, stated):
        raise NoScale(f"the scale given for it is {stated:g} µm/px, {too_long}. The limit is {_MAX_GLASS_MM} mm.")
    return stated, "stated"


def _doubt(reader: Reader) -> str | None:
    if not reader.mpp or not all(own > 0 for own in reader.mpp):
        return "its header states none"
    x, y = reader.mpp
    says = f"its header says {x:.4g} µm/px"
    if x > SCANNED_MPP[1]:
        return f"{says}, which is {25_400 / x:.0f} dpi"
    if x < SCANNED_MPP[0]:
        return f"{says}, which is finer than a slide scanner resolves"
    if abs(x / y - 1) > _MAX_ANISOTROPY:
        return f"{says} across but {y:.4g} down"
    if reader.objective and not _MPP_TIMES_OBJECTIVE[0] <= x * reader.objective <= _MPP_TIMES_OBJECTIVE[1]:
        return f"{says}, which a {reader.objective:g}× objective does not give"
    too_long = _too_long(reader, x)
    return too_long and f"{says}, {too_long}"


def _too_long(reader: Reader, mpp: float) -> str | None:
    length_mm = mpp * max(reader.levels[0].width, reader.levels[0].height) / 1000
    return f"which would make it {length_mm:.0f} mm long" if length_mm > _MAX_GLASS_MM else None
