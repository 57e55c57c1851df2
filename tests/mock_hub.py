"""A mock of the Hugging Face hub on loopback, which can be slow or fail."""

import hashlib
import json
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

COMMIT = "1" * 40


class MockHub(ThreadingHTTPServer):
    def __init__(self, directories):
        super().__init__(("127.0.0.1", 0), Handler)
        self.directories, self.requests, self.truncate_weights = directories, [], False
        self.unblocked = Event()  # while unset, downloads block after their first 11 MB
        self.unblocked.set()
        Thread(target=self.serve_forever, daemon=True).start()

    def make_environment(self, home):
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
        address = f"http://127.0.0.1:{self.server_port}"
        return inherited | {
            "HF_ENDPOINT": address,
            "HF_HOME": str(home),
            "HF_HUB_DISABLE_TELEMETRY": "1",
        }

    def close(self):
        self.unblocked.set()
        self.shutdown()
        self.server_close()

    def __exit__(self, *_):
        self.close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, self.path.partition("?")[0]
        hub.requests.append(path)
        parts = path.removeprefix("/api/models").strip("/").split("/")
        repo, name = "/".join(parts[:2]), "/".join(parts[4:])
        if repo.endswith("/gated"):
            self.send_response(403)
            self.send_header("X-Error-Code", "GatedRepo")
            return self.end_headers()
        if repo not in hub.directories:
            return self.send_error(404)
        directory = hub.directories[repo]
        files = {
            file.relative_to(directory).as_posix(): file.stat().st_size
            for file in directory.rglob("*")
            if file.is_file()
        }
        if not path.startswith("/api/"):
            body = (directory / name).read_bytes()
        elif "tree" in parts:
            tree = [{"type": "file", "path": p, "size": n, "oid": COMMIT} for p, n in files.items()]
            body = json.dumps(tree).encode()
        else:
            siblings = [{"rfilename": each} for each in files]
            body = json.dumps({"id": repo, "sha": COMMIT, "siblings": siblings}).encode()
        self.send_response(200)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha1(body[:9999] + name.encode()).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "HEAD":
            return
        if name.endswith("safetensors") and hub.truncate_weights:
            return self.wfile.write(body[:100])
        self.wfile.write(body[:11_000_000])
        if len(body) > 11_000_000:
            hub.unblocked.wait(60)
            self.wfile.write(body[11_000_000:])

    do_HEAD = do_GET

    def log_message(self, *_):
        pass
