"""`ui`."""

import os
import socket
import sys
from argparse import Namespace
from itertools import islice

from evenhand.core import InputError
from evenhand.tracking import links
from evenhand.tracking.links import HOST
from evenhand.tracking.store import Store
from evenhand.tracking.tags import PARENT_TAG

MOST_LOOKED_AT = 1000


def _addresses(store: Store, port: int) -> str:
    """The report of the last run or sweep that finished, and the table of each kind of audit."""
    with store.errors():
        store.bury_dead()
        finished = list(islice(store.search("attributes.status = 'FINISHED'"), MOST_LOOKED_AT))
    last = next((run for run in finished if PARENT_TAG not in run.data.tags), None)
    if not last:
        return f"  {links.home(store, port)}"
    kinds = {run.info.experiment_id: run.info.run_id for run in finished}
    return links.listed(store, last.info.run_id, list(kinds.values()), port)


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
        "--app-name",
        "evenhand",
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
