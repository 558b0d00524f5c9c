"""Makes a test of each Swift block in docs/swift.md."""

import re
from pathlib import Path

TESTS = Path(__file__).resolve().parent
GUIDE = TESTS.parents[1] / "docs" / "swift.md"
OUTPUT = TESTS / "SnowmintTests" / "Guide.generated.swift"

blocks = re.findall(r"^```swift\n(.*?)^```", GUIDE.read_text(), re.DOTALL | re.MULTILINE)
assert blocks, f"{GUIDE} has no Swift blocks"
bodies = [re.sub(r"^import .*\n", "", block, flags=re.MULTILINE) for block in blocks]
tests = "".join(f"func testBlock{n}() async throws {{\n{body}}}\n" for n, body in enumerate(bodies, 1))
source = (
    "// swift-format-ignore-file\nimport Foundation\nimport Snowmint\n"
    f"final class GuideTests: GuideCase {{\n{tests}}}\n"
)
if not OUTPUT.exists() or OUTPUT.read_text() != source:
    OUTPUT.write_text(source)
