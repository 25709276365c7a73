"""Host entries, address rules and operator settings, as pure functions; and what makes a runtime unavailable."""

import subprocess
import sys
from ipaddress import ip_network

import pytest

from runtime.sandbox import hosts, runner, settings
from runtime.sandbox.net import addresses
from runtime.sandbox.types import Kind
from tests.runtime.sandbox.support import failure, problems


@pytest.mark.parametrize(
    ("entry", "canonical"),
    [
        (" API.Example.com. ", "api.example.com"),
        ("*.example.com:8443", "*.example.com:8443"),
        ("bücher.example", "xn--bcher-kva.example"),
        ("0x7f.1:80", "127.0.0.1:80"),
        ("[2001:DB8:0::1]", "[2001:db8::1]"),
    ],
)
def test_an_entry_has_one_spelling(entry, canonical):
    assert str(hosts.parse(entry)) == canonical


@pytest.mark.parametrize(
    "entry",
    ["", "*", "*.com", "a.*.com", "https://a.com", "a.com/x", "a.com:0", "a.com:99999", "u@a.com", "a..com", "*.0.0.1"],
)
def test_a_bad_entry_is_named(entry):
    with pytest.raises(ValueError, match=f'"{entry}"'.replace("*", r"\*")):
        hosts.parse(entry)


def test_matching():
    entries = ["*.example.com", "api.test:8443"]
    for name, port in [("a.example.com", None), ("a.b.example.com.", None), ("api.test", 8443)]:
        assert hosts.matches(entries, name, port)
    for name, port in [("example.com", None), ("badexample.com", None), ("a.example.com", 22), ("api.test", None)]:
        assert not hosts.matches(entries, name, port)


def test_covering():
    granted = ["*.example.com", "api.test", "db.test:8443"]
    assert all(
        hosts.covers(granted, entry) for entry in ["A.example.com", "*.example.com", "*.a.example.com", "api.test:443"]
    )
    assert not any(hosts.covers(granted, entry) for entry in ["example.com", "*.api.test", "api.test:22", "db.test"])


def test_hosts_in_source_and_in_secrets():
    source = """// see https://docs.test/page
    fetch("https://API.test/a"); fetch(`http://127.0.0.1:81/${path}`); fetch(`https://api.${tenant}.test`); 'https://b.test:443'"""
    assert hosts.in_source(source) == ("127.0.0.1:81", "api.test", "b.test")
    assert [hosts.of_url(value) for value in ("https://u:p@db.test:8443/x\n", "token", "https://*.a.test/")] == [
        "db.test:8443",
        None,
        None,
    ]


@pytest.mark.parametrize(
    "address",
    """0.0.0.0 10.0.0.1 100.64.0.1 127.8.9.1 169.254.169.254 172.31.0.1 192.168.1.1 192.0.0.192 198.18.0.1 224.0.0.1
    255.255.255.255 168.63.129.16 :: ::1 ::7f00:1 ::ffff:10.0.0.1 ::ffff:0:a00:1 64:ff9b::a9fe:a9fe
    64:ff9b:1::1 2002:7f00:1::
    2001::1 fc00::1 fd00:ec2::254 fe80::1%eth0 fec0::1 ff02::1""".split(),  # noqa: SIM905
)
def test_private_addresses_are_not_permitted(address):
    assert not addresses.permitted(address, secure=True, allowed=())


@pytest.mark.parametrize("address", ["93.184.215.14", "2606:4700::1111", "::ffff:93.184.215.14", "64:ff9b::5db8:d70e"])
def test_public_addresses_are_permitted_over_https_only(address):
    assert addresses.permitted(address, secure=True, allowed=())
    assert not addresses.permitted(address, secure=False, allowed=(ip_network("10.0.0.0/8"),))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TOOLCRIB_EGRESS_ALLOW", "10.0.0.0/8, intranet"),
        ("TOOLCRIB_EGRESS_ALLOW", "10.1.2.3/8"),
        ("TOOLCRIB_EGRESS_ALLOW", "=10.0.0.0/8"),
        ("TOOLCRIB_EGRESS_CA_BUNDLE", __file__),
        ("TOOLCRIB_EGRESS_PROXY", "socks5://user:hunter2@proxy"),
        ("TOOLCRIB_MAX_WALL_MS", "30s"),
        ("TOOLCRIB_MAX_MEMORY_MB", "5000"),
        ("TOOLCRIB_RUNTIMES", "ruby"),
    ],
)
def test_a_bad_setting_is_named_and_nothing_runs(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(settings.BadSetting, match=name):
        settings.validate()
    failed = failure("javascript", "return 1")
    assert (failed.code, name in failed.message, "hunter2" in failed.message) == ("unavailable", True, False)


def test_a_runtime_that_is_switched_off_says_so(monkeypatch):
    monkeypatch.setenv("TOOLCRIB_RUNTIMES", "JavaScript, module")
    assert runner.unavailable(Kind.JAVASCRIPT) is None
    assert "TOOLCRIB_RUNTIMES" in runner.unavailable(Kind.PYTHON)
    assert failure("python", "print(1)").code == "unavailable"
    assert "switched off" in problems("python", "print(1)")[0]


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


def test_machine_code_is_not_loaded_from_a_folder_that_others_can_write(monkeypatch, tmp_path):
    (tmp_path / "sandbox").mkdir()
    (tmp_path / "sandbox").chmod(0o777)
    monkeypatch.setenv("TOOLCRIB_CACHE_DIR", str(tmp_path))
    said = python("from runtime.sandbox import runner; runner.prepare(['node']); print(runner.unavailable('node'))")
    assert said.startswith("The node runtime is broken")
    assert "writable by no other" in said


def test_the_light_modules_load_no_engine():
    code = (
        "import sys; from runtime.sandbox import bundling, hosts, runner; runner.unavailable('python'); "
        "print(*sys.modules)"
    )
    assert not {"wasmtime", "cryptography", "httptools"} & set(python(code).split())


def test_a_forked_child_still_enforces_limits_and_starts_afresh():
    code = """
import os
from runtime.sandbox.types import Limits
from tests.runtime.sandbox.support import failure, result
count = lambda: [result("module", "let n = 0; export default (ctx) => ctx.result(++n)") for _ in range(4)]
count()
if os.fork() == 0:
    print(failure("javascript", "for (;;);", limits=Limits(cpu_ms=30)).code, count(), flush=True)
    os._exit(0)
os.wait()
"""
    assert python(code) == "cpu_exceeded [1, 1, 1, 1]\n"
