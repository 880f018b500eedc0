"""``subsetlab``: check the project and the images, then become the app's server."""

import argparse
import os
import socket
import subprocess
import sys
from pathlib import Path

from subsetlab.core.errors import InputError
from subsetlab.core.paths import PACKAGE
from subsetlab.core.workflows.classroom.network import is_loopback, url

DEFAULT_PORT = 8501
LOOPBACK, EVERY_NETWORK = "127.0.0.1", "0.0.0.0"
CLASS_VARIABLE = "SUBSETLAB_CLASSROOM"  # how the command line tells the server to hold a class
# Given as flags, so that no config.toml of the user's can undo them.
_CLASS_FLAGS = (
    "--client.showErrorDetails=none",  # a traceback names folders; the terminal still gets it
    "--client.toolbarMode=viewer",
    "--server.baseUrlPath=",
    "--runner.postScriptGC=false",
)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--images", type=Path, metavar="PATH", help="a folder or archive of images to label")
    add("--project", type=Path, metavar="PATH", help="a project folder (default: the last used)")
    add("--port", type=_port, help=f"default: the first free one from {DEFAULT_PORT}")
    add("--classroom", action="store_true", help="let students join from the local network")
    add("--host", help="the address to listen on (default: this machine only, unless --classroom)")
    add("--no-browser", action="store_true", help="do not open a browser")


def run(options: argparse.Namespace) -> int:
    from subsetlab.core.workflows import workspace  # slow, and not needed for --help

    host = options.host or (EVERY_NETWORK if options.classroom else LOOPBACK)
    port = _free_port(host, options.port)
    folder = workspace.starting_folder(options.project, options.images)
    workspace.set_up(folder, options.images).close()
    workspace.remember(folder)
    os.environ[workspace.PROJECT_VARIABLE] = str(folder)

    print(f"Subset Lab is starting at {url(host, port)}\nProject: {folder}", flush=True)
    if not (options.classroom or is_loopback(host)):
        print("Anyone who can reach this address can use the app and read your images.", flush=True)
    return _become_server(host, port, not options.no_browser, options.classroom)


def _become_server(host: str, port: int, open_browser: bool, classroom: bool) -> int:
    command = [
        *(sys.executable, "-P", "-m", "streamlit", "run", str(PACKAGE / "app.py")),
        f"--server.address={host}",
        f"--server.port={port}",
        f"--server.headless={not open_browser}",
        "--browser.gatherUsageStats=false",
        "--logger.hideWelcomeMessage=true",
        "--server.fileWatcherType=none",
    ]
    if is_loopback(host):  # so that no web page can reach the app by rebinding its own name
        command += [f"--server.allowedHosts={name}" for name in {"localhost", LOOPBACK, host}]
    os.environ[CLASS_VARIABLE] = "1" if classroom else ""
    if classroom:
        command += _CLASS_FLAGS
        os.environ["FORWARDED_ALLOW_IPS"] = ""  # no header may change a visitor's address
        os.environ.setdefault("MALLOC_ARENA_MAX", "2")  # or glibc keeps a heap for each thread
    if os.name != "nt":  # on Windows, exec would hand the terminal back at once
        os.execv(sys.executable, command)
    return subprocess.call(command)


def _port(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 1 to 65535")
    return int(text)


def _free_port(host: str, asked: int | None) -> int:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for port in [asked] if asked else range(DEFAULT_PORT, DEFAULT_PORT + 100):
        try:
            socket.create_server((host, port), family=family).close()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        else:
            return port
    raise InputError(
        f"Cannot listen on {host}, port {port}: {cause}. Try another --port or --host."
    )
