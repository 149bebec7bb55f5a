"""`ui`."""

import os
import socket
import sys
from argparse import Namespace

from evenhand.core import InputError
from evenhand.tracking import links
from evenhand.tracking.links import HOST
from evenhand.tracking.store import Store
from evenhand.tracking.tags import PARENT_TAG


def _addresses(store: Store, port: int) -> str:
    """Those of the last run or sweep that finished."""
    with store.errors():
        store.bury_dead()
        last = next(
            (run for run in store.search("attributes.status = 'FINISHED'") if PARENT_TAG not in run.data.tags), None
        )
    return links.both(store, last.info.run_id, port) if last else f"  {links.home(store, port)}"


def ui(arguments: Namespace) -> None:
    store = Store()
    if links.has_own_ui(store):
        print(f"This store is a server with a UI of its own. Open:\n{_addresses(store, arguments.port)}")
        return
    try:
        socket.create_server((HOST, arguments.port)).close()
    except (OSError, OverflowError) as error:
        raise InputError(f"Port {arguments.port} is not free. Choose another with --port.") from error
    print(f"Open in a browser, in a few seconds. Ctrl-C stops it.\n{_addresses(store, arguments.port)}", flush=True)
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
