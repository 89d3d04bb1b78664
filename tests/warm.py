"""Commands and jobs forked from a process that has imported the libraries, which takes them long.

The product itself is imported anew for each job, from the checkout that the job names.
"""

import json
import os
import socket
import sys

LIBRARIES = "torch timm pandas scipy.sparse.csgraph seaborn matplotlib.backends.backend_pdf jinja2"
LIBRARIES += " sklearn.model_selection pydicom pydantic.main typer rich.console rich.table"
LIBRARIES += " snakemake.iocontainers snakemake.logging snakemake.cli snakemake.workflow"
LIBRARIES += (
    " dvc.cli.parser dvc.repo dvc.repo.index fontTools.subset matplotlib.backends.backend_svg"
)
# Bash reads this before each of Snakemake's commands.
REDIRECTION = """
function {python} {{
  if [[ $1 == *.step.py ]]
  then command {python} -S {script} {address} "$1"
  else command {python} "$@"
  fi
}}
"""


def serve(address):
    import gc
    from importlib import import_module

    for name in LIBRARIES.split():
        import_module(name)
    gc.freeze()
    server = socket.create_server(address, family=socket.AF_UNIX)
    print("ready", flush=True)
    while True:
        with server.accept()[0] as client:
            if not (between := os.fork()):
                if not os.fork():
                    attend(client)
                os._exit(0)
            os.waitpid(between, 0)


def attend(client):
    import runpy

    _, streams, *_ = socket.recv_fds(client, 1, 3)
    arguments, folder, environment = json.loads(client.makefile().readline())
    if job := os.fork():
        client.send(bytes([os.waitstatus_to_exitcode(os.waitpid(job, 0)[1]) % 256]))
        os._exit(0)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv, sys.path[0] = arguments, environment.get("PYTHONPATH", sys.path[0])
    sys.orig_argv = [sys.executable, *arguments]
    runpy.run_path(arguments[0], run_name="__main__")
    sys.exit()


def ask(address, *arguments):
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b"."], [0, 1, 2])
        server.sendall(
            json.dumps([arguments, os.path.realpath("."), dict(os.environ)]).encode() + b"\n"
        )
        sys.exit(server.recv(1)[0])


if __name__ == "__main__":
    (ask if sys.argv[2:] else serve)(*sys.argv[1:])
