"""Downloads, from a server on loopback."""

import hashlib
import http.server
import io
import threading

import pytest
import torch

import rushlight


@pytest.fixture
def served(tmp_path, monkeypatch):
    """Return the address of a checkpoint that PyTorch wrote, and the paths that were asked for."""
    torch.save({"weight": torch.arange(3)}, file := io.BytesIO())
    content, asked = file.getvalue(), []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[:100] if "cut" in self.path else content)

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("rushlight._files.hub._chosen_folder", [])
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}", hashlib.sha256(content).hexdigest(), asked
        server.shutdown()


def test_weights_are_downloaded_once_and_shared_with_pytorch(served):
    address, digest, asked = served
    url = f"{address}/model-{digest[:8]}.pth?version=2"
    for load in (rushlight.utils.model_zoo.load_url, torch.hub.load_state_dict_from_url) * 2:
        assert load(url, check_hash=True)["weight"].tolist() == [0, 1, 2]
    assert len(asked) == 1


@pytest.mark.parametrize(
    ("name", "message"), [("model-00000000.pth", "invalid hash"), ("cut.pth", "ended after 100")]
)
def test_a_bad_download_is_not_kept(served, tmp_path, name, message):
    with pytest.raises(RuntimeError, match=message):
        rushlight.hub.load_state_dict_from_url(f"{served[0]}/{name}", check_hash=True)
    assert [*tmp_path.glob("hub/checkpoints/*")] == []


def test_a_repository_is_loaded_only_if_it_is_here(served, tmp_path):
    with pytest.raises(NotImplementedError, match="clone owner/models"):
        rushlight.hub.load("owner/models:v1", "size")
    (folder := tmp_path / "hub" / "owner_models_v1").mkdir(parents=True)
    (folder / "hubconf.py").write_text("def size(n): return n + 1")
    assert rushlight.hub.load("owner/models:v1", "size", n=2, trust_repo=True) == 3
    with pytest.raises(RuntimeError, match=r"Cannot find callable other.*size"):
        rushlight.hub.load("owner/models:v1", "other")
