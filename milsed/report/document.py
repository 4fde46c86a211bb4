"""The HTML itself. Names reach it only as JSON without any "<", and are set only as text."""

import json
import shutil
from pathlib import Path
from typing import IO, Any

ASSETS = Path(__file__).with_name("assets")
SCRIPTS = ["common", "verdicts", "table", "player", "viewer", "queue", "chooser", "summary", "main"]


def json_element(name: str, value: Any) -> str:
    text = json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
    return f'<script id="{name}" type="application/json">{text}</script>\n'


def write_document(file: IO[str], data: dict[str, Any], excerpts: IO[str]) -> None:
    """The excerpts come last, so that the page works while a browser is still reading them."""
    html, css, *scripts = (
        (ASSETS / name).read_text("utf-8")
        for name in ["page.html", "page.css", *(f"{script}.js" for script in SCRIPTS)]
    )
    before, after = html.split("{excerpts}")
    file.write(before.format(css=css, data=json_element("data", data), script="\n".join(scripts)))
    excerpts.seek(0)
    shutil.copyfileobj(excerpts, file)
    file.write(after)
