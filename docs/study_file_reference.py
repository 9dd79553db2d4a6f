"""Writes the tables of docs/study-file.md from the code: `python docs/study_file_reference.py`."""

import json
from pathlib import Path

from coverslip.study.file.sections import Study

PAGE = Path(__file__).with_name("study-file.md")
MARK = "<!-- The rest of this page is written by study_file_reference.py. -->\n"


def table(section):
    lines = ["| Key | Default | Meaning |", "| --- | --- | --- |"]
    for name, field in section.model_fields.items():
        if field.description:
            shown = "required" if field.is_required() else "" if field.default in (None, [], {}) else None
            lines.append(
                f"| `{name}` | {f'`{json.dumps(field.default)}`' if shown is None else shown} | {field.description} |"
            )
    return "\n".join(lines)


def page():
    sections = {name: field.annotation for name, field in Study.model_fields.items() if not field.description}
    parts = [f"## At the top\n\n{table(Study)}", *(f"## [{name}]\n\n{table(own)}" for name, own in sections.items())]
    return PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK + "\n" + "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
