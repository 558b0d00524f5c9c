"""Checks the licence of every crate that goes into a package. Reads `cargo metadata` on standard input."""

import json
import re
import sys
from typing import Any

SHIPPED = {"snowmint", "snowmint-cli", "snowmint-python", "snowmint-node", "snowmint-swift"}

PERMISSIVE = {
    "0BSD",
    "Apache-2.0",
    "Apache-2.0 WITH LLVM-exception",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "BSL-1.0",
    "CC0-1.0",
    "CDLA-Permissive-2.0",
    "ISC",
    "MIT",
    "MIT-0",
    "Unicode-3.0",
    "Unlicense",
    "Zlib",
}


def allows(expression: str, accepted: set[str]) -> bool:
    """Whether an SPDX expression can be met with accepted licences alone.

    >>> allows("GPL-3.0-only OR MIT", PERMISSIVE), allows("MIT/Apache-2.0", PERMISSIVE)
    (True, True)
    >>> allows("(MIT OR Apache-2.0) AND GPL-3.0-only", PERMISSIVE)
    False
    >>> allows("MIT OR Apache-2.0 AND GPL-3.0-only", PERMISSIVE)
    True
    >>> allows("ISC AND (GPL-3.0-only OR (MIT AND Zlib))", PERMISSIVE)
    True
    >>> allows("", PERMISSIVE), allows("(MIT", PERMISSIVE)
    (False, False)
    """
    while group := re.search(r"\(([^()]*)\)", expression):
        verdict = "met" if allows(group[1], accepted) else "unmet"
        expression = expression.replace(group[0], verdict)
    return any(
        all(term.strip() in accepted | {"met"} for term in choice.split(" AND "))
        for choice in re.split(r" OR |/", expression)
    )


def shipped_crates(metadata: dict[str, Any]) -> list[dict[str, Any]]:
    packages = {package["id"]: package for package in metadata["packages"]}
    edges = {node["id"]: node["deps"] for node in metadata["resolve"]["nodes"]}
    waiting = [member for member in metadata["workspace_members"] if packages[member]["name"] in SHIPPED]
    if len(waiting) != len(SHIPPED):
        sys.exit(f"error: the workspace lacks one of {sorted(SHIPPED)}")
    reached = set(waiting)
    while waiting:
        for edge in edges[waiting.pop()]:
            if edge["pkg"] not in reached and any(use["kind"] != "dev" for use in edge["dep_kinds"]):
                reached.add(edge["pkg"])
                waiting.append(edge["pkg"])
    return [packages[crate] for crate in sorted(reached)]


def is_acceptable(crate: dict[str, Any]) -> bool:
    # The Swift binding needs uniffi, whose licence binds only changes to uniffi's own files.
    extra = {"MPL-2.0"} if crate["name"].startswith("uniffi") else set()
    return allows(crate["license"] or "", PERMISSIVE | extra)


def main() -> None:
    crates = shipped_crates(json.load(sys.stdin))
    refused = [f"{c['name']} {c['version']} ({c['license']})" for c in crates if not is_acceptable(c)]
    if refused:
        sys.exit(f"error: these crates have no accepted licence: {', '.join(refused)}")
    print(f"All {len(crates)} shipped crates have an accepted licence.")


if __name__ == "__main__":
    main()
