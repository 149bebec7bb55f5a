"""A local OpenAI-compatible server that misbehaves on cue."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(text="Yes", top=(("Yes", -0.2), (" Yes", -3.0), ("No", -2.0)), finish="stop", refusal=None):
    listed = [{"token": token, "logprob": value} for token, value in top]
    choice = {
        "index": 0,
        "finish_reason": finish,
        "message": {"role": "assistant", "content": text, "refusal": refusal},
        "logprobs": {"content": [listed[0] | {"top_logprobs": listed}]} if top else None,
    }
    return {"choices": [choice], "usage": {"prompt_tokens": 30, "completion_tokens": 1, "total_tokens": 31}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        with server.lock:
            server.seen.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            server.keys.add(self.headers["Authorization"])
            step = server.script.pop(0) if server.script else server.usual
            step = step(server.seen[-1]) if callable(step) else step
            server.busy += 1
            server.busiest = max(server.busiest, server.busy)
        time.sleep(server.pause)
        with server.lock:
            server.busy -= 1
        if step == "hang":
            server.done.wait()
            return
        status, content = (step[0], {"error": {"message": step[1]}}) if isinstance(step, tuple) else (200, step)
        body = json.dumps(completion() if step in ("cut", "half") else content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After", "0")
        self.send_header(
            "Content-Length", str({"half": 20, "trickle": 10**6}[step] if step in ("half", "trickle") else len(body))
        )
        self.end_headers()
        while step == "trickle" and not server.done.wait(0.05):
            with suppress(OSError):
                self.wfile.write(b" ")
        if step != "trickle":
            self.wfile.write(body[:20] if step in ("cut", "half") else body)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as found:
        vars(found).update(script=[], usual=completion(), seen=[], keys=set(), busy=0, busiest=0, pause=0)
        found.lock, found.done = threading.Lock(), threading.Event()
        found.url = f"http://127.0.0.1:{found.server_port}/v1"
        threading.Thread(target=found.serve_forever, args=(0.01,), daemon=True).start()
        yield found
        found.done.set()
        found.shutdown()
