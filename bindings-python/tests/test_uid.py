import pickle
import re
import uuid
from datetime import datetime, timedelta, timezone

import pytest
import snowmint
from support import fake_clock, run, run_forking


@pytest.mark.parametrize(("make", "version"), [(snowmint.uuid7, 7), (snowmint.uuid4, 4)])
def test_a_uuid_is_the_standard_librarys(make, version):
    made = make()
    twin = uuid.UUID(str(made))
    assert type(made) is uuid.UUID and (made.version, made.variant) == (version, uuid.RFC_4122)
    assert (made, hash(made), pickle.dumps(made)) == (twin, hash(twin), pickle.dumps(twin))
    with pytest.raises(TypeError):
        made.int = 0


def test_the_shapes_of_the_text_ids():
    assert re.fullmatch("[0-7][0-9A-HJKMNP-TV-Z]{25}", snowmint.ulid())
    assert re.fullmatch("[0-9A-Za-z]{27}", snowmint.ksuid())
    assert re.fullmatch("[0-9A-Za-z_-]{22}", snowmint.token())


@pytest.mark.parametrize("kind", ["ulid", "ksuid", "uuid7"])
def test_a_new_id_decodes_to_the_present(kind):
    made = getattr(snowmint, kind)()
    parts = snowmint.decode(made)
    assert (parts.kind, parts.id) == (kind, str(made))
    assert abs(datetime.now(timezone.utc) - parts.created_at) < timedelta(seconds=10)
    assert pickle.loads(pickle.dumps(parts)) == parts


def test_decoding_published_examples():
    def unix_ms(text):
        return round(snowmint.decode(text).created_at.timestamp() * 1000)

    assert unix_ms("01aryz6s41tsv4rrffq69g5fav") == 1469918176385
    assert unix_ms("017F22E2-79B0-7CC3-98C4-DC0C0C07398F") == 1645557742000
    assert unix_ms("0ujtsYcgvSTl8PAuAdqWYSMnLOv") == 1507608047000
    assert snowmint.decode(uuid.uuid4()).created_at is None


@pytest.mark.parametrize(
    "text",
    [
        "8" + "Z" * 25,
        "01ARYZ6S41TSV4RRFFQ69G5FAU",
        "01ARYZ6S41",
        "z" * 27,
        "017F22E2-79B0-7CC3-98C4-DC0C0C07398G",
    ],
)
def test_a_wrong_length_or_alphabet_or_an_overflow(text):
    with pytest.raises(snowmint.InvalidId):
        snowmint.decode(text)


def test_a_ulid_later_than_any_datetime_has_no_time():
    assert snowmint.decode("7" + "Z" * 25).created_at is None


def test_forked_children_make_other_ids():
    run_forking("""
        kinds = (snowmint.ulid, snowmint.ksuid, snowmint.uuid7, snowmint.uuid4, snowmint.token)
        make = lambda: [str(kind()) for kind in kinds for _ in range(200)]
        made = make() + sum(in_children(8, make), []) + make()
        assert len(set(made)) == 10_000
    """)


def test_order_holds_on_a_frozen_clock():
    code = """
        ulids, uuids = ([make() for _ in range(10_000)] for make in (snowmint.ulid, snowmint.uuid7))
        assert str(snowmint.decode(ulids[0]).created_at) == "2030-01-02 03:04:05+00:00"
        assert str(snowmint.decode(uuids[0]).created_at) == "2030-01-02 03:04:05+00:00"
        for values in (ulids, [str(each) for each in uuids], [each.bytes for each in uuids]):
            assert values == sorted(set(values))
    """
    run(code, **fake_clock(FAKETIME="2030-01-02 03:04:05"))
