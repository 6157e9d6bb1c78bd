"""Serves skewwatch's claim reply. Copy Claim and serve into your program.

To try it: PORT=8080 python3 claim.py, and type the seconds to lead for, or 0 to follow.
"""

import json
import os
import sys
import threading
import time
import uuid
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Claim:
    """Make one in each process, after any fork."""

    def __init__(self):
        self._id = str(uuid.uuid4())
        self._lock = threading.Lock()
        self._tenures = deque(maxlen=32)  # [start, end or deadline]

    @staticmethod
    def now():
        return time.monotonic()

    def lead(self, until):
        """`until` is now(), read before the lock was asked for, plus the lease's length."""
        with self._lock:
            now = self.now()
            if self._leads(now):
                self._tenures[-1][1] = max(until, now)
            elif until > now:
                self._tenures.append([now, until])

    def follow(self):
        """Call this before the lock is given up."""
        self.lead(float("-inf"))

    def reply(self):
        with self._lock:
            now = self.now()
            return {
                "leader": self._leads(now),
                "id": self._id,
                "uptime_seconds": now,
                "time_seconds": time.time(),
                "tenures": [
                    {"start_age_seconds": now - start, "end_age_seconds": None if end > now else now - end}
                    for start, end in self._tenures
                ],
            }

    def _leads(self, now):
        return bool(self._tenures) and self._tenures[-1][1] > now


def serve(claim, address):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(json.dumps(claim.reply()).encode())

        def log_message(self, *_):
            pass

    threading.Thread(target=ThreadingHTTPServer(address, Handler).serve_forever, daemon=True).start()


if __name__ == "__main__":
    claim = Claim()
    serve(claim, ("127.0.0.1", int(os.environ["PORT"])))
    for line in sys.stdin:
        if float(line) > 0:
            claim.lead(claim.now() + float(line))
        else:
            claim.follow()
