"""Writes the parts of the manual that come from the code: `python docs/generate.py`."""

import argparse
import json
from pathlib import Path
from typing import Literal, get_args, get_origin

from coverslip.cli import parser
from coverslip.encoders.catalogue import CATALOGUE
from coverslip.pathomics import FAMILIES, dictionary
from coverslip.pathomics.attributes import ATTRIBUTES
from coverslip.pathomics.contours import CONTOUR_MEASURES
from coverslip.pathomics.haralick import MEASURES
from coverslip.pathomics.statistics import STATISTICS
from coverslip.study.file.sections import Study

MARK = "<!-- The rest of this page is written by generate.py. -->\n"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def study_file():
    def default(field):
        if field.is_required():
            return "required"
        return "" if field.default in (None, [], {}) else f"`{json.dumps(field.default)}`"

    def meaning(field):
        kinds = (field.annotation, *get_args(field.annotation))
        values = [f'`"{value}"`' for kind in kinds if get_origin(kind) is Literal for value in get_args(kind)]
        unlisted = not all(value in field.description for value in values)
        return field.description + f" One of {', '.join(values)}." * unlisted

    sections = {f"[{name}]": own.annotation for name, own in Study.model_fields.items() if not own.description}
    for title, section in ({"At the top": Study} | sections).items():
        rows = [
            (f"`{key}`", default(own), meaning(own)) for key, own in section.model_fields.items() if own.description
        ]
        yield f"## {title}\n\n" + table(["Key", "Default", "Meaning"], rows)


def commands():
    def spelled(action):
        value = "|".join(action.choices) if action.choices else action.metavar or action.dest.upper()
        words = action.option_strings + [value + "..." * (action.nargs == "+")] * (action.nargs != 0)
        return " ".join(words)

    (choice,) = (own for own in parser()._actions if isinstance(own, argparse._SubParsersAction))
    for name, command in choice.choices.items():
        options = command._actions[1:]
        yield f"## {name}\n\n`{' '.join(['coverslip', name, *(spelled(own) for own in options if own.required)])}`"
        yield command.description
        if options:
            yield table(["Argument", "Meaning"], [(f"`{spelled(own)}`", own.help) for own in options])


def feature_dictionary():
    families = {name: dictionary([name]) for name in FAMILIES}
    rows = [(f"`{name}`", f"{len(own):,}", f"`{own[0].name}`", own[0].meaning) for name, own in families.items()]
    yield "## Families\n\n" + table(["Family", "Features", "The first", "Its meaning"], rows)
    parts = {
        "Attributes of a nucleus, in `shape`, `cluster_graph` and `diversity`": ATTRIBUTES,
        "Contour measures, in `shape`": CONTOUR_MEASURES,
        "Haralick measures, in both textures and `diversity`": MEASURES,
        "Summaries": [(name, meaning.rstrip(",")) for name, meaning in STATISTICS.items()],
    }
    for title, terms in parts.items():
        yield f"## {title}\n\n" + table(["Name", "Meaning"], [(f"`{name}`", meaning) for name, meaning in terms])


def licences():
    rows = [
        (f"`{own.name}`", f"`{own.repo}`", own.licence, "gated" if own.gated else "open", own.pretraining)
        for own in CATALOGUE.values()
    ]
    yield table(["Encoder", "Hub id", "Licence", "Access", "Pretrained on"], rows)


def pages():
    for write in (study_file, commands, feature_dictionary, licences):
        path = Path(__file__).with_name(write.__name__.replace("_", "-") + ".md")
        yield path, path.read_text(encoding="utf-8").partition(MARK)[0] + MARK + "\n" + "\n\n".join(write()) + "\n"


if __name__ == "__main__":
    for path, text in pages():
        path.write_text(text, encoding="utf-8")
