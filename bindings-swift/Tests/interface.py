"""Compares the package's public interface with interface.txt. Usage: interface.py SYMBOL_GRAPHS [--update]"""

import difflib
import json
import sys
from pathlib import Path

SNAPSHOT = Path(__file__).with_name("interface.txt")
# Compilers differ on which of these they list, and `Sendable` or `Hashable` implies those that matter.
IMPLIED = {"Swift.Copyable", "Swift.Escapable", "Swift.SendableMetatype", "Swift.BitwiseCopyable"}

graph = json.loads(Path(sys.argv[1], "Snowmint.symbols.json").read_text())
own = {s["identifier"]["precise"]: s for s in graph["symbols"] if "location" in s}
lines = {
    ".".join(symbol["pathComponents"][:-1] or ["Snowmint"])
    + ": "
    + "".join(fragment["spelling"] for fragment in symbol["declarationFragments"])
    for name, symbol in own.items()
    if "::SYNTHESIZED::" not in name
}
lines |= {
    ".".join(own[link["source"]]["pathComponents"]) + ": conforms to " + link["targetFallback"]
    for link in graph["relationships"]
    if link["kind"] == "conformsTo" and link["source"] in own and link["targetFallback"] not in IMPLIED
}
found = sorted(f"{line}\n" for line in lines)

if "--update" in sys.argv:
    SNAPSHOT.write_text("".join(found))
changes = "".join(
    difflib.unified_diff(SNAPSHOT.read_text().splitlines(True), found, "snapshot", "built", n=0)
)
if changes:
    sys.exit(
        f"{changes}\nThe public interface changed. If that is meant: python3 {' '.join(sys.argv)} --update"
    )
