"""`ui`."""

import os
import socket
import sys
from argparse import Namespace

from evenhand.core import InputError
from evenhand.secrets import without_credentials
from evenhand.tracking.store import Store

HOST = "127.0.0.1"


def ui(arguments: Namespace) -> None:
    store = Store()
    if store.uri.startswith(("http://", "https://")):
        print(f"This store is a server with a UI of its own. Open {without_credentials(store.uri)}")
        return
    try:
        socket.create_server((HOST, arguments.port)).close()
    except (OSError, OverflowError) as error:
        raise InputError(f"Port {arguments.port} is not free. Choose another with --port.") from error
    with store.errors():
        store.bury_dead()
    print(f"Open http://{HOST}:{arguments.port} in a browser, in a few seconds. Ctrl-C stops it.", flush=True)
    # The URI goes by the environment, where other users cannot read a password in it.
    settings = {"MLFLOW_BACKEND_STORE_URI": store.uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    options = [
        "--host",
        HOST,
        "--port",
        str(arguments.port),
        "--workers",
        "1",
        "--uvicorn-opts",
        "--log-level warning",
    ]
    os.execve(sys.executable, [sys.executable, "-m", "mlflow", "server", *options], os.environ | settings)
