"""A WebDAV store on loopback, for sccache. Writes its port to the file named."""

import http.server
import pathlib
import sys

stored = {}
COLLECTION = """<?xml version="1.0"?><D:multistatus xmlns:D="DAV:"><D:response><D:href>{}</D:href><D:propstat><D:prop>
<D:getlastmodified>Sun, 01 May 2022 06:39:47 GMT</D:getlastmodified><D:resourcetype><D:collection/></D:resourcetype>
</D:prop><D:status>HTTP/1.1 200 OK</D:status></D:propstat></D:response></D:multistatus>"""


class Store(http.server.BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, reply = 201, b""
        if self.command == "PUT":
            stored[self.path] = body
        elif self.command == "GET":
            status, reply = (200, stored[self.path]) if self.path in stored else (404, b"")
        elif self.command == "PROPFIND":
            status, reply = 207, COLLECTION.format(self.path).encode()
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_PUT = do_PROPFIND = do_MKCOL = answer


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Store)
pathlib.Path(sys.argv[1]).write_text(str(server.server_port))
server.serve_forever()
