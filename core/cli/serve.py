"""``subsetlab``: check the project and the images, then become the app's server."""

import argparse
import os
import runpy
import socket
import sys
from pathlib import Path
from urllib.parse import urlsplit

from subsetlab.core.classroom.network import (
    CLASS_VARIABLE,
    PUBLIC_URL_VARIABLE,
    STUDY_VARIABLE,
    is_loopback,
    own_addresses,
    public_origin,
    url,
)
from subsetlab.core.classroom.study_file import read_study
from subsetlab.core.errors import InputError
from subsetlab.core.paths import PACKAGE

DEFAULT_PORT = 8501
LOOPBACK = "127.0.0.1"
# Given as flags, so that no config.toml of the user's can undo them.
_SHARED_FLAGS = (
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
    add("--study", type=Path, metavar="FILE", help="run this study; add --classroom to share it")
    add("--public-url", metavar="URL", help="the address of a proxy or tunnel that leads here")
    add("--host", help="the address to listen on (default: 127.0.0.1; a class's Wi-Fi address)")
    add(
        "--learner-file",
        type=Path,
        action="append",
        metavar="FILE",
        help="a Python file whose learners join the list; may be repeated",
    )
    add("--no-browser", action="store_true", help="do not open a browser")


def run(options: argparse.Namespace) -> int:
    # Slow, and not needed for --help.
    from subsetlab.core.labelling import workspace
    from subsetlab.core.learners.learner_files import load_learner_files

    load_learner_files(options.learner_file or ())
    public_url = public_origin(options.public_url) if options.public_url else ""
    if options.study:
        read_study(options.study)  # so that a bad one is refused at once
    classroom = options.classroom or bool(options.study)
    networks = own_addresses() if options.classroom and not public_url else []
    host = options.host or next(iter(networks), LOOPBACK)
    port = _free_port(host, options.port)
    folder = workspace.starting_folder(options.project, options.images)
    workspace.set_up(folder, options.images).close()
    workspace.remember(folder)
    os.environ[workspace.PROJECT_VARIABLE] = str(folder)
    os.environ[CLASS_VARIABLE] = "1" if classroom else ""
    os.environ[STUDY_VARIABLE] = str(options.study or "")
    os.environ[PUBLIC_URL_VARIABLE] = public_url
    # A visitor's address only limits wrong guesses. None but our own proxy may state it.
    os.environ["FORWARDED_ALLOW_IPS"] = f"{LOOPBACK},::1" if public_url else ""

    print(f"Subset Lab is starting at {url(host, port)}\nProject: {folder}", flush=True)
    if not options.host and (others := " or ".join(networks[1:])):
        print(f"If the phones are on another network, give --host {others}", flush=True)
    flags = _flags(host, port, public_url, classroom)
    _become_server([*flags, f"--server.headless={options.no_browser}"], classroom)
    return 0


def _flags(host: str, port: int, public_url: str, classroom: bool) -> list[str]:
    flags = [
        f"--server.address={host}",
        f"--server.port={port}",
        "--browser.gatherUsageStats=false",
        "--logger.hideWelcomeMessage=true",
        "--server.fileWatcherType=none",
    ]
    if public_url:
        flags.append(f"--server.corsAllowedOrigins={public_url}")
    if is_loopback(host):  # so that no web page can reach the app by rebinding its own name
        names = {"localhost", LOOPBACK, host, urlsplit(public_url).hostname or host}
        flags += [f"--server.allowedHosts={name}" for name in names]
    if classroom or public_url or not is_loopback(host):
        flags += _SHARED_FLAGS
    return flags


def _become_server(flags: list[str], classroom: bool) -> None:
    arguments = ["run", str(PACKAGE / "app.py"), *flags]
    if classroom and sys.platform == "linux":
        # glibc keeps a heap for each thread, unless told otherwise as the process starts.
        os.environ.setdefault("MALLOC_ARENA_MAX", "2")
        os.execv(sys.executable, [sys.executable, "-P", "-m", "streamlit", *arguments])
    sys.argv[1:] = arguments  # in this process, which has loaded much of the app already
    runpy.run_module("streamlit", run_name="__main__")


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
            cause = (error.strerror or "no such host").partition(" (while")[0]
        else:
            return port
    raise InputError(
        f"Cannot listen on {host}, port {port}: {cause}. Try another --port or --host."
    )
