"""The command line: options in, one typed command out. Nothing else knows how an option is spelt."""

from essay_scoring.cli.actions import run
from essay_scoring.cli.console import show, start_process

__all__ = ["run", "show", "start_process"]
