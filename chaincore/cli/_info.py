"""chaincore info"""

import click

from chaincore._jobs import printable
from chaincore._jobs.info import describe


@click.command()
@click.argument("file")
@click.option("--allow-commands", is_flag=True, help="Run the commands found in an scp file.")
def info(file: str, allow_commands: bool) -> None:
    """Describe an FST, a matrix, a table, a model, a model's folder or a data folder.

    A table and a data folder are read to their end, so this also finds damage.
    """
    facts = describe(file, allow_commands)
    width = max(map(len, facts))
    for name, value in facts.items():
        click.echo(printable(f"{name:{width}}  {value}"))
