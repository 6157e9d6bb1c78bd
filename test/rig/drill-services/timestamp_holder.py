"""Trusts a lease of 3 s for 1.8 s of its monotonic clock, but judges another's lease by comparing wall clocks.

So a backward step is harmless, and its margin against a forward step is 1.2 s.
"""
import json
import os
import socket
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TAKE_OR_RENEW = (
    "local lease = redis.call('hmget', KEYS[1], 'holder', 'until') "
    "if lease[1] and lease[1] ~= ARGV[1] and tonumber(lease[2]) > tonumber(ARGV[2]) then return 0 end "
    "redis.call('hset', KEYS[1], 'holder', ARGV[1], 'until', ARGV[2] + 3) return 1"
)
port, store, lock = sys.argv[1:]
deadline = 0


class Claim(BaseHTTPRequestHandler):
    def do_GET(self):
        reply = json.dumps({"leader": time.monotonic() < deadline, "time_seconds": time.time()}).encode()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


threading.Thread(target=ThreadingHTTPServer(("127.0.0.1", int(port)), Claim).serve_forever, daemon=True).start()
redis = socket.create_connection(tuple(store.split(":")))
while True:
    asked = time.monotonic()
    redis.sendall(f'EVAL "{TAKE_OR_RENEW}" 1 {lock} {os.getpid()} {time.time()}\r\n'.encode())
    granted = redis.recv(64) == b":1\r\n"
    if granted:
        deadline = asked + 1.8
    time.sleep(0.5 if granted else 0.02)
