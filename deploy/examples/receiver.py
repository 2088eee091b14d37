#!/usr/bin/env python3
"""Receives jobherald's webhooks or callbacks, verifies them, and handles each event once.

    WEBHOOK_SECRET=whsec_... python3 receiver.py --port 8000
"""

import argparse
import base64
import hmac
import json
import os
import sqlite3
import sys
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MAX_BODY_BYTES = 64 * 1024
MAX_SKEW_SECONDS = 5 * 60


def handle(path, event):
    """Your work goes here. If it raises, the ID is not recorded, and jobherald tries again."""
    print(path, event["type"], event["data"]["summary"], flush=True)


def is_signed(key, headers, body):
    """Checks a Standard Webhooks signature. There are several while a key is rotated."""
    timestamp = headers.get("webhook-timestamp", "")
    if not timestamp.isdecimal() or not abs(time.time() - float(timestamp)) <= MAX_SKEW_SECONDS:
        return False
    signed = f"{headers.get('webhook-id', '')}.{timestamp}.".encode() + body
    expected = b"v1," + base64.b64encode(hmac.digest(key, signed, "sha256"))
    return any(hmac.compare_digest(expected, s.encode()) for s in headers.get("webhook-signature", "").split())


class Receiver(BaseHTTPRequestHandler):
    timeout = 15

    def do_POST(self):
        self.send_response(self.receive())
        self.end_headers()

    def receive(self):
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) > MAX_BODY_BYTES:
            return 400
        body = self.rfile.read(int(length))
        if not is_signed(self.server.key, self.headers, body):
            return 401
        event = json.loads(body)
        # One transaction: a repeat waits for the first, and an error takes the ID back.
        with closing(sqlite3.connect(self.server.database)) as db, db:
            db.execute("CREATE TABLE IF NOT EXISTS handled (id TEXT PRIMARY KEY)")
            if db.execute("INSERT OR IGNORE INTO handled VALUES (?)", [event["id"]]).rowcount:
                handle(self.path, event)
        return 204


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--host", default="127.0.0.1", help="use 0.0.0.0 in a Pod")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--database", default="handled.db", help="the SQLite file of handled IDs")
    args = parser.parse_args()
    secret = os.environ.get("WEBHOOK_SECRET", "")
    if not secret.startswith("whsec_"):
        parser.error("set WEBHOOK_SECRET to the sink's secret, which starts with whsec_")
    server = ThreadingHTTPServer((args.host, args.port), Receiver)
    server.key, server.database = base64.b64decode(secret[len("whsec_"):]), args.database
    print(f"Listening on {args.host}:{server.server_port}", file=sys.stderr, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
