"""Finding, fetching and identifying an encoder's files. Nothing here touches the network once they are on disk."""

import contextlib
import json
import logging
from http import HTTPStatus
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub import constants
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError

from coverslip.errors import InputError
from coverslip.runtime.hardware import cache_folder
from coverslip.store.atomic import cannot_write, write_unrecorded
from coverslip.store.keys import checksum, digest

logger = logging.getLogger(__name__)

# Otherwise each request tells the hub which libraries and tools run here.
constants.HF_HUB_DISABLE_TELEMETRY = True

_CHECKPOINTS = ("model.safetensors", "pytorch_model.bin", "model.safetensors.index.json")
_CONFIGS = ("config.json", "preprocessor_config.json")
_PROBE_SECONDS = 10
_ELSEWHERE = "Or copy its files here and name their folder with `weights` under [models], or with --weights."


def checkpoint_files(folder: Path) -> list[Path]:
    """The weights in a folder laid out as on the hub, or none if any part is missing."""
    found = next((folder / name for name in _CHECKPOINTS if (folder / name).is_file()), None)
    files = [] if found is None else _shards(found)
    return files if all(file.is_file() for file in files) else []


def _shards(checkpoint: Path) -> list[Path]:
    if checkpoint.suffix != ".json":
        return [checkpoint]
    try:
        names = set(json.loads(checkpoint.read_bytes())["weight_map"].values())
    except (ValueError, KeyError) as error:
        raise InputError(f"{checkpoint} is damaged ({error!r}). Copy it again from the model's page.") from error
    return [checkpoint.parent / name for name in sorted(names)]


def cached_folder(repo: str) -> Path | None:
    """Return the folder of a model's weights in the hub's cache, if they are all there."""
    for spelling in _spellings(repo):
        for name in _CHECKPOINTS:
            checkpoint = hub.try_to_load_from_cache(spelling, name)
            if isinstance(checkpoint, str) and checkpoint_files(Path(checkpoint).parent):
                return Path(checkpoint).parent
    return None


def _spellings(repo: str) -> list[str]:
    """Return the id, then its other cases in the cache. The hub ignores case, but its cache keeps what was typed."""
    folders = sorted(Path(constants.HF_HUB_CACHE).glob("models--*"))
    cached = [folder.name.removeprefix("models--").replace("--", "/") for folder in folders]
    return [repo, *(name for name in cached if name != repo and name.casefold() == repo.casefold())]


def download(repo: str) -> Path:
    """Fetch a model's settings and then its weights, so that weights on disk imply settings on disk."""
    checkpoint = reachable_checkpoint(repo)
    logger.info("Downloading %s from Hugging Face.", repo)
    try:
        for name in _CONFIGS:
            if _exists(repo, name):
                hub.hf_hub_download(repo, name)
        path = Path(hub.hf_hub_download(repo, checkpoint))
        for shard in _shards(path):
            hub.hf_hub_download(repo, shard.name)
    except InputError:
        raise
    except Exception as error:  # The hub passes on the errors of its HTTP client and of Xet, which share no base.
        if cannot_write(error) or isinstance(error, PermissionError):
            raise InputError(
                f"The weights of {repo} cannot be saved ({error}). Set HF_HOME to a folder that has room."
            ) from error
        raise InputError(
            f"The download of {repo} from Hugging Face broke off ({type(error).__name__}: {error}). "
            f"Check the connection and run again. {_ELSEWHERE}"
        ) from error
    return path.parent


def reachable_checkpoint(repo: str) -> str:
    """The name of a model's checkpoint, if this user may download it. Only headers are fetched."""
    for name in _CHECKPOINTS:
        if _exists(repo, name):
            return name
    raise InputError(f"https://huggingface.co/{repo} holds no timm or transformers checkpoint. Check the name.")


def _exists(repo: str, name: str) -> bool:
    try:
        hub.get_hf_file_metadata(hub.hf_hub_url(repo, name), timeout=_PROBE_SECONDS)
    except EntryNotFoundError:
        return False
    except HfHubHTTPError as error:
        if type(error) is HfHubHTTPError and error.response.status_code == 404:
            return False  # A mirror says that a file is absent without the hub's own error code.
        if error.response.status_code == HTTPStatus.TOO_MANY_REQUESTS or error.response.is_server_error:
            raise InputError(
                f"Hugging Face cannot serve the weights of {repo} just now (HTTP {error.response.status_code}). "
                f"Run again later. {_ELSEWHERE}"
            ) from error
        raise InputError(
            f"Hugging Face refuses the weights of {repo} (HTTP {error.response.status_code}). If the name is right, "
            f"request access at https://huggingface.co/{repo}, then run `hf auth login` or set HF_TOKEN. {_ELSEWHERE}"
        ) from error
    except Exception as error:  # The hub's HTTP client, and so its errors, differ between releases.
        raise InputError(
            f"The weights of {repo} are not on this machine, and Hugging Face cannot be reached ({error}). "
            f"Run once with a connection. {_ELSEWHERE}"
        ) from error
    return True


def weights_checksum(folder: Path) -> str:
    """The SHA-256 of the weights, remembered for as long as the files keep their size and date."""
    files = checkpoint_files(folder)
    state = [(file.resolve(), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    memo = cache_folder() / "checksums" / digest(state)
    if memo.exists():
        return memo.read_text()
    found = ",".join(checksum(file) for file in files)
    with contextlib.suppress(OSError):  # A cache that cannot be written costs only time.
        write_unrecorded(memo, found)
    return found
