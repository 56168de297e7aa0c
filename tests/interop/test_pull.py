"""Downloads from a local stand-in for the hub, which sends large files to a second server as the real one does."""

import hashlib
import json
import os
import signal
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from peers import CLI
from random_models import save_random_model
from transformers import AutoModelForCausalLM, AutoTokenizer

SHARD = "model-00002"


class Hub:
    def __init__(self, files):
        self.files = files
        self.served = dict(files)
        self.requests = []
        self.lists = self.honours_ranges = True
        self.breaks = self.stalls = self.refuses = False
        self.stalled, self.released = threading.Event(), threading.Event()
        self.front, self.store = self.start(), self.start()

    def start(self):
        hub = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                hub.requests.append((self.server, self.path, dict(self.headers)))
                status, headers, body = hub.answer(self)
                self.send_response(status)
                for name, value in {**headers, "Content-Length": len(body)}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                is_cut = self.server is hub.store and SHARD in self.path and (hub.breaks or hub.stalls)
                self.wfile.write(body[:1000] if is_cut else body)
                if is_cut and hub.stalls:
                    hub.stalled.set()
                    hub.released.wait(60)

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return server

    def entry(self, name):
        contents = self.files[name]
        entry = {
            "path": name,
            "size": len(contents),
            "oid": hashlib.sha1(b"blob %d\0" % len(contents) + contents).hexdigest(),
        }
        return {**entry, "lfs": {"oid": hashlib.sha256(contents).hexdigest()}} if name.endswith("tensors") else entry

    def answer(self, request):
        name = request.path.rsplit("/", 1)[-1]
        if "/old/name/" in request.path:
            return 307, {"Location": request.path.replace("/old/name/", "/some/model/")}, b""
        if request.path == "/api/models/some/model/tree/main" and self.lists:
            return 200, {}, json.dumps([self.entry(name) for name in self.files]).encode()
        if name not in self.files or not request.path.startswith("/some/model/resolve/main/"):
            return 404, {}, b"Entry not found"
        if request.server is self.front and name.endswith("tensors"):
            elsewhere = f"http://127.0.0.1:{self.store.server_port}{request.path}"
            return 302, {"Location": elsewhere, "X-Linked-ETag": f'"{self.entry(name)["lfs"]["oid"]}"'}, b""
        if self.refuses and SHARD in name:
            return 503, {}, b""
        body = self.served[name]
        if "Range" not in request.headers or not self.honours_ranges:
            return 200, {}, body
        first = int(request.headers["Range"].removeprefix("bytes=").rstrip("-"))
        if first >= len(body):
            return 416, {}, b""
        return 206, {"Content-Range": f"bytes {first}-{len(body) - 1}/{len(body)}"}, body[first:]

    def begin_pull(self, home, repository="some/model"):
        variables = {"HF_ENDPOINT": f"http://127.0.0.1:{self.front.server_port}/", "HF_TOKEN": "hf_secret"}
        command = [CLI, "--home", home, "--json", "pull", repository]
        return subprocess.Popen(command, env={**os.environ, **variables}, text=True, stdout=-1, stderr=-1)

    def pull(self, home, repository="some/model"):
        """The folder, or else the error."""
        output, errors = self.begin_pull(home, repository).communicate()
        return json.loads(output)["path"] if output else errors

    def shard_name(self):
        return next(name for name in self.files if name.startswith(SHARD))


@pytest.fixture
def hub(tmp_path):
    save_random_model(tmp_path / "source", "llama")
    hub = Hub(
        {"pytorch_model.bin": b"unwanted", **{file.name: file.read_bytes() for file in (tmp_path / "source").iterdir()}}
    )
    yield hub
    hub.released.set()
    for server in (hub.front, hub.store):
        server.shutdown()


def assert_whole(hub, home):
    folder = home / "models/some--model"
    assert hub.pull(home) == str(folder)
    wanted = {name: contents for name, contents in hub.files.items() if name != "pytorch_model.bin"}
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == wanted
    assert list((home / "models").iterdir()) == [folder]
    return folder


@pytest.mark.parametrize("lists", [True, False])
def test_just_the_needed_files_arrive_and_the_token_goes_only_to_the_hub(hub, tmp_path, lists):
    hub.lists = lists
    folder = assert_whole(hub, tmp_path)
    tokens = {(server, headers.get("Authorization")) for server, _, headers in hub.requests}
    assert tokens == {(hub.front, "Bearer hf_secret"), (hub.store, None)}
    assert (
        AutoTokenizer.from_pretrained(folder).eos_token_id
        == AutoModelForCausalLM.from_pretrained(folder).config.eos_token_id
    )

    hub.requests.clear()
    assert_whole(hub, tmp_path)
    subprocess.run([CLI, "--home", tmp_path, "generate", "some/model", "--tokens", "2"], check=True)
    assert hub.requests == []


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_a_broken_download_goes_on(hub, tmp_path, honours_ranges):
    hub.breaks, hub.honours_ranges = True, honours_ranges
    assert "could not download" in hub.pull(tmp_path)
    hub.breaks = False
    assert_whole(hub, tmp_path)
    assert [
        headers.get("Range") for server, path, headers in hub.requests if server is hub.store and SHARD in path
    ] == [None, "bytes=1000-"]


def test_whole_shards_outlive_a_failure_at_the_next(hub, tmp_path):
    hub.refuses = True
    assert "error 503" in hub.pull(tmp_path)
    hub.refuses = False
    hub.requests.clear()
    assert_whole(hub, tmp_path)
    assert all("Range" in headers for _, path, headers in hub.requests if "model-00001" in path)


def test_ctrl_c_cancels_a_stalled_download(hub, tmp_path):
    hub.stalls = True
    process = hub.begin_pull(tmp_path)
    assert hub.stalled.wait(30)
    assert "being downloaded already" in hub.pull(tmp_path)
    process.send_signal(signal.SIGINT)
    assert "cancelled" in process.communicate(timeout=30)[1]
    hub.stalls = False
    assert_whole(hub, tmp_path)


@pytest.mark.parametrize("lists", [True, False])
@pytest.mark.parametrize("repository", ["some/model", "old/name"])
def test_a_wrong_checksum_is_refused(hub, tmp_path, lists, repository):
    hub.lists = lists
    hub.served[hub.shard_name()] = hub.files[hub.shard_name()][:-1] + b"\x55"
    assert "wrong checksum" in hub.pull(tmp_path, repository)
    assert not (tmp_path / "models" / repository.replace("/", "--")).exists()


def test_what_cannot_be_used_is_refused_before_its_weights(hub, tmp_path):
    assert "has no config.json" in hub.pull(tmp_path, "no/such")
    assert "not the id of a model" in hub.pull(tmp_path, "../some/model")
    index = "model.safetensors.index.json"
    hub.files[index] = hub.served[index] = json.dumps({"weight_map": {"a": "../x.safetensors"}}).encode()
    assert "no safetensors file of its folder" in hub.pull(tmp_path)
    hub.files["config.json"] = hub.served["config.json"] = b'{"model_type": "mamba"}'
    assert "mamba" in hub.pull(tmp_path)
    assert not any(path.endswith("tensors") for _, path, _ in hub.requests)
    assert list((tmp_path / "models").iterdir()) == []
