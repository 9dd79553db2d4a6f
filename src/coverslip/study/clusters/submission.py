"""Submitting a job script, and keeping the batch system's own words if it refuses."""

import asyncio
import shlex
import subprocess
from pathlib import Path


class JobRefusedError(Exception):
    """The batch system did not accept a job. The message is its reason."""


async def submit(command: str, script: Path, *, by_stdin: bool) -> str:
    """Run a command such as `sbatch` on a script, and return its output. `bsub` reads directives only `by_stdin`."""
    arguments = shlex.split(command)
    if not by_stdin:
        arguments.append(str(script))
    process = await asyncio.create_subprocess_exec(
        *arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    output, errors = await process.communicate(script.read_bytes() if by_stdin else b"")
    if process.returncode:
        # A site's own filters often explain themselves on standard output.
        reason = (output + errors).decode(errors="replace").strip()
        raise JobRefusedError(reason or f"`{command}` ended with status {process.returncode}, and gave no reason.")
    return output.decode(errors="replace")
