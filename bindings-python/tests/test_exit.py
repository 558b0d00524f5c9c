import signal

import pytest
from support import held_workers, run

OPEN = """
ids = snowmint.Generator(lanes=2)
snowmint.next()
"""

ENDINGS = {
    "the end of the script": ("", 0),
    "sys.exit": ("sys.exit(3)", 3),
    "an exception": ("1 / 0", 1),
    "Ctrl-C": ("raise KeyboardInterrupt", -signal.SIGINT),
    "a generator that is never collected": (
        "import ctypes; ctypes.pythonapi.Py_IncRef(ctypes.py_object(ids))",
        0,
    ),
    "daemon threads that mint": (
        """
def mint(call):
    while True:
        call()
for call in (ids.next, snowmint.next, lambda: ids.next_batch(100_000)):
    threading.Thread(target=mint, args=[call], daemon=True).start()
time.sleep(0.1)
""",
        0,
    ),
}


@pytest.mark.parametrize("name", ENDINGS)
def test_workers_are_released_at_exit(name, registry):
    ending, status = ENDINGS[name]
    done = run(OPEN + ending, status=status)
    assert "panic" not in done.stderr and "Fatal" not in done.stderr
    assert len(list(registry.glob("default/workers/*.json"))) == 3
    assert held_workers(registry) == set()


def test_exit_handlers_and_destructors_can_still_mint(registry):
    done = run("""
        import atexit

        class Late:
            def __del__(self, mint=snowmint.next, write=os.write):
                write(1, b"%d" % mint())

        late = Late()
        atexit.register(lambda: print(snowmint.next(), flush=True))
    """)
    assert len({int(word) for word in done.stdout.split()}) == 2 and not done.stderr
    assert held_workers(registry) == set()


def test_exit_does_not_hang_on_a_frozen_registry(registry):
    run("""
        import fcntl, glob
        snowmint.configure(registry_timeout=0.5)
        snowmint.next()
        for path in glob.glob("registry/default/workers/*.lock"):
            fcntl.flock(os.open(path, os.O_RDONLY), fcntl.LOCK_EX)
    """)
    assert len(held_workers(registry)) == 1
