"""A WSGI application that needs no hook for forking: each of gunicorn's children claims its own worker.

gunicorn --preload --workers 4 wsgi_ids:app
"""

import json
import os
from typing import Callable

import snowmint

# Opened at import, so that bad settings stop the server before it forks.
ids = snowmint.Generator()


def app(environ: object, start_response: Callable[[str, list[tuple[str, str]]], object]) -> list[bytes]:
    start_response("200 OK", [("Content-Type", "application/json")])
    return [json.dumps({"id": str(ids.next()), "pid": os.getpid()}).encode()]
