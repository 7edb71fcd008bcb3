"""`tellerline review`."""

import webbrowser
from argparse import Namespace

from tellerline_cli.context import get_actor, open_context, parse_options
from tellerline_cli.http_server import HttpServer
from tellerline_cli.review.app import create_desk_app
from tellerline_cli.review.sessions import DeskConfig


def run_command(args: Namespace) -> int:
    context = open_context(args)
    config = DeskConfig(context, get_actor(args), parse_options(args, context), args.stack)
    server = HttpServer(create_desk_app(config), args.port)
    url = f"{server.url}/?token={config.token}"
    print(f"The review desk is at {url}\nPress Ctrl-C to close it.", flush=True)
    if args.open:
        webbrowser.open(url)
    server.serve_forever()
    return 0
