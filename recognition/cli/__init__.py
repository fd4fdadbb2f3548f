"""The command `recognition`: a thin layer over the library's functions."""

import typer

from recognition.cli import glyphs, paper

app = typer.Typer(
    help="Recognise scanned glyphs with associative memories.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(paper.experiment)
app.command()(glyphs.learn)
app.command()(glyphs.recall)
