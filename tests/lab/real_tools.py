"""A network under the default controller, with real servers for real tools to talk to."""

import re
import signal
import sys
import time

from floodward.access.roster import known_blocks

WEB_SERVER = """
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

class Page(BaseHTTPRequestHandler):
    protocol_version, wbufsize = "HTTP/1.1", -1

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", "2000")
        self.end_headers()
        self.wfile.write(b"page" * 500)

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.do_GET()

    def log_message(self, *_):
        pass

ThreadingHTTPServer.request_queue_size = 1024
server = ThreadingHTTPServer(("", 80), Page)
server.handle_error = lambda *_: None
print("serving", flush=True)
server.serve_forever()
"""


def ip(host):
    return f"10.0.0.{host[1:]}"


class Site:
    """One switch. `fresh` hands out hosts that have not been used, from h3 up."""

    def __init__(self, sandbox, folder, hosts, *flags):
        self.folder = folder
        self.controller = sandbox.ryu_manager(
            "controller/subdomain.py", "--enrol", 600, "--state-dir", folder, *flags
        )
        self.net = sandbox.mininet("--topo", f"single,{hosts}", "--mac")
        self._unused = (f"h{number}" for number in range(3, hosts + 1))

    def fresh(self):
        host = next(self._unused)
        assert self.net.ping(host, ip("h1"), wait=5)
        return host

    def serve_web(self, host):
        self.net.start(host, [sys.executable, "-S", "-c", WEB_SERVER]).expect("serving")

    def serve_mqtt(self, host, port=1883):
        settings = self.folder / f"mosquitto-{port}.conf"
        settings.write_text(f"listener {port}\nallow_anonymous true\nuser root\nconnection_messages false\n")
        self.net.start(host, ["mosquitto", "-c", settings]).expect("running")

    def fetches(self, client, server):
        page = self.net.run(client, f"curl -s --noproxy '*' -m 5 http://{ip(server)}/", check=False)
        return len(page.stdout) == 2000

    def blocks(self, since=0):
        return [block for block in known_blocks(self.folder) if block.since >= since]

    def arrivals(self, host, expression, seconds=0.5):
        """How many packets that match a tcpdump expression reach the host from now on."""
        command = ["tcpdump", "-lqnQin", "--immediate-mode", "-s96", "-i", f"{host}-eth0", expression]
        tcpdump = self.net.start(host, command)
        tcpdump.expect("listening on")
        time.sleep(seconds)
        tcpdump.stop(signal.SIGINT)
        return len(re.findall(r"(?m)^\d\d:\d\d:\d\d", tcpdump.output))
