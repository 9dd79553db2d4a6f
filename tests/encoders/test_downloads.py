"""Downloads from a stand-in for the hub on this machine, and what is found in the hub's cache."""

import http.server
import threading

import pytest
from huggingface_hub import constants

from coverslip import InputError
from coverslip.encoders import weights
from coverslip.encoders.resolve import find_encoder
from coverslip.nuclei import load_model

COMMIT = "a" * 40
WEIGHTS = bytes(1000)


class Hub(http.server.BaseHTTPRequestHandler):
    """Has one file of weights, and sends as many of its bytes as the server's `sent` says."""

    def do_HEAD(self):
        self.send_response(self.server.status if self.path.endswith((".safetensors", ".zip")) else 404)
        self.send_header("Content-Length", len(WEIGHTS))
        self.send_header("ETag", '"weights"')
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(WEIGHTS[: self.server.sent])

    def log_message(self, *_):
        pass


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    return tmp_path


@pytest.fixture
def hub(cache, monkeypatch):
    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.status = 200
        server.sent = 0
        server.address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", server.address)
        template = server.address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr("time.sleep", lambda _: None)  # The hub's client waits between its tries.
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_download_that_drops_is_explained_and_works_when_run_again(hub):
    with pytest.raises(InputError, match=r"download of lab/model .* broke off .* run again"):
        weights.download("lab/model")
    assert weights.cached_folder("lab/model") is None
    hub.sent = len(WEIGHTS)
    assert (weights.download("lab/model") / "model.safetensors").read_bytes() == WEIGHTS


def test_a_busy_hub_is_not_taken_for_a_lack_of_access(hub):
    hub.status = 503
    with pytest.raises(InputError, match=r"HTTP 503\)\. Run again later"):
        weights.download("lab/model")


def test_a_nuclei_model_that_arrives_in_part_is_explained(hub, monkeypatch):
    hub.sent = 10
    monkeypatch.setattr("coverslip.nuclei.stardist.RELEASE_URL", f"{hub.address}/model.zip")
    with pytest.raises(InputError, match=r"broke off.* Run again"):
        load_model("2D_versatile_he")


@pytest.mark.parametrize("folder", ["models--MahmoodLab--uni", "models--mahmoodlab--UNI"])
def test_weights_are_found_in_the_cache_whatever_the_case_of_their_id(cache, folder):
    snapshot = cache / folder / "snapshots" / COMMIT
    snapshot.mkdir(parents=True)
    (snapshot / "pytorch_model.bin").write_bytes(WEIGHTS)
    (cache / folder / "refs").mkdir()
    (cache / folder / "refs" / "main").write_text(COMMIT)
    assert find_encoder("uni", {}).folder.samefile(snapshot)
    assert find_encoder("uni2-h", {}) is None
