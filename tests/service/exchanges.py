"""Requests as other programs send them, whole or broken off."""

import json
import socket
from http.client import HTTPResponse

from tests.service.deployment import TOKEN
from tests.service.samples import QUICK

PART = b'--edge\r\nContent-Disposition: form-data; name="cnv_profiles"; filename="x"\r\n\r\n'
MULTIPART = {"Content-Type": "multipart/form-data; boundary=edge"}


def post_job(http, files, params=QUICK, headers=None, **fields):
    parts = {name: (path.name, path.read_bytes()) for name, path in files.items()}
    texts = {"params": json.dumps(params), **fields}
    parts |= {name: (None, text) for name, text in texts.items()}
    return http.post("/v1/jobs", files=parts, headers=headers)


def problem(response):
    """The status and code of a response that must be an RFC 9457 problem."""
    assert response.headers["content-type"] == "application/problem+json"
    body = response.json()
    assert body["status"] == response.status_code
    assert body["title"] and body["detail"] and "Traceback" not in body["detail"]
    return body["status"], body["code"]


def begin_upload(deployment, size=1_000_000, token=TOKEN):
    """An open connection that has announced `size` bytes and sent only the first few."""
    connection = socket.create_connection(("127.0.0.1", deployment.port), timeout=60)
    head = (
        f"POST /v1/jobs HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {token}\r\n"
        f"Content-Type: {MULTIPART['Content-Type']}\r\nContent-Length: {size}\r\n\r\n"
    )
    connection.sendall(head.encode() + PART + b"gene\tcell\n" * 10)
    return connection


def answer(connection):
    with HTTPResponse(connection) as response:
        response.begin()
        return response.status, json.loads(response.read())["code"]
