import sys
from contextlib import suppress
from typing import Annotated

import typer

from locum.cli.arguments import ModelFile
from locum.cli.console import show, tell


def serve(
    model_file: ModelFile,
    name: Annotated[str, typer.Option(help="What clients call the model.")] = "forward",
    host: Annotated[str, typer.Option(help="Where to listen; 0.0.0.0 lets other machines in.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 4242,
) -> None:
    """Answer UM-Bridge clients with a model, until Ctrl-C. Prints its URL."""
    from locum.adapters import Server
    from locum.errors import listing
    from locum.model import load

    model = load(model_file)
    with Server(model, name, host, port) as server, suppress(KeyboardInterrupt):
        tell(f"Serving {name!r}: {listing(model.input_names)} -> {listing(model.outputs)}. Ctrl-C stops it.")
        if not server.private:
            tell("Notice: there is no password, so anyone who can reach this port can use the model.")
        show(server.url)
        sys.stdout.flush()
        server.serve_forever()
