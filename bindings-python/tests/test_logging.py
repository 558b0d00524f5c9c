import logging

import snowmint
from support import eventually, frozen, run, run_forking

# Makes the renewal thread report a failure, and gives the log handler the body `emit`.
FAILING_RENEWAL = """
import fcntl, glob, logging
logged = threading.Event()

class Handler(logging.Handler):
    def handle(self, record):
        {emit}

logging.getLogger("snowmint").addHandler(Handler())
ids = snowmint.Generator(max_window=1, registry_timeout=0.3)
locks = [open(path) for path in glob.glob("registry/default/workers/*.lock")]
for lock in locks:
    fcntl.flock(lock, fcntl.LOCK_EX)
assert logged.wait(30)
for lock in locks:
    lock.close()
"""


def test_a_warning_is_logged_before_the_call_that_caused_it_returns():
    done = run("snowmint.next(); os._exit(0)", KUBERNETES_SERVICE_HOST="127.0.0.1")
    assert done.stderr.count("this is Kubernetes") == 1


def test_the_default_registry_is_refused_in_a_fleet(monkeypatch):
    monkeypatch.delenv("SNOWMINT_REGISTRY")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    error = run("snowmint.next()", status=1).stderr
    assert "snowmint.InvalidConfig" in error and "SNOWMINT_REGISTRY" in error


def test_a_failed_renewal_is_logged_with_no_call_under_way(registry, caplog):
    with snowmint.Generator(max_window=1, registry_timeout=0.3) as ids, frozen(registry):
        record = eventually(lambda: caplog.records)[0]
        assert (record.name, record.levelno) == ("snowmint", logging.WARNING)
        assert "renew" in record.getMessage()
        assert ids.status().failed_renewals > 0


def test_a_handler_that_hangs_holds_up_no_renewal_close_fork_or_exit():
    run_forking(
        FAILING_RENEWAL.format(emit="logged.set(); time.sleep(3600)")
        + """
until = ids.status().reserved_until
while ids.status().reserved_until == until:
    time.sleep(0.02)
assert in_children(1, lambda: snowmint.next() > 0) == [True]
ids.close()
"""
    )


def test_a_handler_can_mint_and_close():
    run(
        FAILING_RENEWAL.format(emit="snowmint.next(); ids.close(); logged.set()")
        + "assert ids.status().state == 'stopped'"
    )


def test_a_handler_that_raises_fails_no_call():
    code = """
        import logging
        logging.getLogger("snowmint").addFilter(lambda record: 1 / 0)
        print(snowmint.next())
    """
    done = run(code, KUBERNETES_SERVICE_HOST="127.0.0.1")
    assert int(done.stdout) > 0 and "ZeroDivisionError" in done.stderr


def test_a_forked_child_logs_its_own_events():
    code = "snowmint.next(); in_children(1, lambda: snowmint.Generator().next())"
    assert run_forking(code, KUBERNETES_SERVICE_HOST="127.0.0.1").stderr.count("this is Kubernetes") == 2
