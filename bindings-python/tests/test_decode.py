import json
from datetime import date, datetime, timedelta, timezone

import pytest
import snowmint
from support import ROOT

VECTORS = json.loads((ROOT / "tests/vectors.json").read_text())


def instant(text):
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


@pytest.mark.parametrize("case", VECTORS["decode"], ids=str)
@pytest.mark.parametrize("form", [int, str])
def test_decoding_the_shared_vectors(case, form):
    parts = snowmint.decode(form(case["id"]), layout=case["layout"])
    assert parts == snowmint.Decoded(
        int(case["id"]), instant(case["created_at"]), case["worker"], case["sequence"]
    )
    assert parts.created_at.tzinfo is timezone.utc


@pytest.mark.parametrize("case", VECTORS["bounds"], ids=str)
@pytest.mark.parametrize("form", [instant, str])
def test_bounds_of_the_shared_vectors(case, form):
    found = snowmint.bounds(form(case["from"]), form(case["to"]), layout=case["layout"])
    assert (found.min, found.max) == (int(case["min"]), int(case["max"]))


@pytest.mark.parametrize("case", VECTORS["invalid"], ids=str)
def test_the_shared_invalid_ids(case):
    with pytest.raises(snowmint.InvalidId):
        snowmint.decode(case["id"], layout=case["layout"])
    if case["id"].lstrip("-").isdigit():
        with pytest.raises(snowmint.InvalidId):
            snowmint.decode(int(case["id"]), layout=case["layout"])


def test_a_large_id_survives_json_but_not_a_float():
    exact = 653247040368672769
    assert snowmint.decode(json.loads(json.dumps(exact))).id == exact
    assert snowmint.decode(json.loads(json.dumps(str(exact)))).id == exact
    with pytest.raises(TypeError, match="53 bits"):
        snowmint.decode(float(exact))


def test_an_instant_has_the_same_bounds_however_it_is_given():
    midnight = datetime(2027, 3, 4, tzinfo=timezone.utc)
    in_india = midnight.astimezone(timezone(timedelta(hours=5, minutes=30)))
    forms = [midnight, in_india, midnight + timedelta(microseconds=999), date(2027, 3, 4), "2027-03-04"]
    assert {snowmint.bounds(form) for form in forms} == {snowmint.bounds(midnight, midnight)}


def test_a_layout_comes_from_arguments_then_from_the_environment(monkeypatch):
    parts = snowmint.decode(5 << 22, "41/10/12", epoch=1_600_000_000_000, tick=timedelta(seconds=1))
    assert parts.created_at.timestamp() == 1_600_000_005
    monkeypatch.setenv("SNOWMINT_LAYOUT", "twitter")
    assert snowmint.decode(1050118621198921728).worker == 347


def test_an_integer_of_another_library_is_an_id():
    class Int64:
        def __index__(self):
            return 4097

    assert snowmint.decode(Int64()) == snowmint.decode(4097)
