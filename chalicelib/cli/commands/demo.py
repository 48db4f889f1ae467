"""payonce demo"""

import shutil
import sys
from pathlib import Path

import typer
from rich.columns import Columns
from rich.padding import Padding
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from chalicelib.cli.output import CHECK_FAILED, AsJson, console, print_json, say
from chalicelib.domain.text import plural

app = typer.Typer()


@app.command()
def demo(as_json: AsJson = False) -> None:
    """Watch the gate stop a retried refund, and other ways of paying twice."""
    from chalicelib.sandbox.demo import Act, Comparison, Line, Total, story

    totals: dict[str, Total] = {}
    for scene in story():
        if isinstance(scene, Total):
            totals[scene.name] = scene
        match None if as_json else scene:
            case Act(title):
                say(f"\n{title}", "bold underline")
                say()
            case Line(who, text):
                _print_line(who, text)
            case Comparison(columns):
                panels = (Panel(Text("\n".join(rest)), title=Text(head)) for head, *rest in columns)
                console().print(Padding(Columns(panels), (0, 0, 0, 12), expand=False))
            case Total(_, money, count, intended, noun):
                style = "bold green" if money == intended else "bold red"
                went = "left the account" if noun == "refund" else "was given"
                say(f"\n  {money} {went}, in {plural(count, noun)}.", style)
    if as_json:
        print_json(
            {
                name: {f"{total.noun}ed": total.money.amount, f"{total.noun}s": total.count}
                for name, total in totals.items()
            }
        )
    else:
        say(f"\nTo try the same by hand, run: {_command()} dev\nIt prints the calls to make.")
    if any(t.money != t.intended for name, t in totals.items() if name != "without_gate"):
        raise typer.Exit(CHECK_FAILED)


def _print_line(who: str, text: str) -> None:
    line = Table.grid(padding=(0, 1))
    line.add_column(width=11, style="cyan")
    line.add_row(Text(f"  {who}"), Text(text))
    console().print(line, width=min(console().width, 100))


def _command() -> str:
    """How the reader can run payonce again: after `make demo` it is not on their PATH."""
    program = Path(sys.argv[0])
    on_path = shutil.which("payonce")
    return "payonce" if on_path and Path(on_path) == program.absolute() else sys.argv[0]
