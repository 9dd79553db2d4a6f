"""Reruns the benchmarks, or those named, and rewrites their rows in docs/benchmarks.md."""

import argparse
import subprocess
import sys
from pathlib import Path

SCRIPTS = (
    *("extraction", "reading", "encoders", "nuclei_speed", "pathomics_speed", "mil_training", "densenet_training"),
    *("handcrafted_search", "commands", "viewer", "scale", "memory", "kills"),
    *("survival_accuracy", "origin_accuracy", "no_signal", "no_signal_draws"),
)
PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
HEADER = "| Measure | Coverslip | Peer or floor | Ratio | Script |\n| --- | --- | --- | --- | --- |\n"


def rerun(name):
    command, printed = [sys.executable, Path(__file__).with_name(f"{name}.py")], []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout:
            print(line, end="", flush=True)
            printed.append(line.rstrip())
    if process.returncode:
        raise SystemExit(f"{name} failed, so its rows are left as they were.")
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(HEADER)
    table, _, after = rest.partition("\n\n")
    rows = [row for row in table.splitlines() if not row.endswith(f"`{name}` |")]
    rows += [f"{row} `{name}` |" for row in printed if row.startswith("| ")]
    rows.sort(key=lambda row: SCRIPTS.index(row.split("`")[-2]))
    PAGE.write_text(before + HEADER + "\n".join(rows) + "\n\n" + after, encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scripts", nargs="*", default=SCRIPTS, help=f"from {', '.join(SCRIPTS)}")
    for script in parser.parse_args().scripts:
        rerun(script)
