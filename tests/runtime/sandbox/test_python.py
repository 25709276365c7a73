import json

import pytest

from tests.runtime.sandbox.support import failure, problems, result, run


def evaluate(expression, imports="", **options):
    return result("python", f"import json\n{imports}\nprint(json.dumps({expression}))", **options)


def test_files_import_each_other_and_shipped_dependencies():
    files = {
        "tool/main.py": (
            "import json, sys\nfrom shop import prices\nimport tiny\n"
            "print(json.dumps([prices.total(), tiny.NAME, __name__]))"
        ),
        "shop/__init__.py": "",
        "shop/prices.py": (
            "from importlib.resources import files\nfrom .tax import RATE\n"
            "def total(): return int(files('shop').joinpath('n.txt').read_text()) * RATE"
        ),
        "shop/tax.py": "\ufeffRATE = 2\r\n",
        "shop/n.txt": "21",
        "vendor/tiny.py": "NAME = 'tiny'",
    }
    assert problems("python", files) == []
    for _ in range(3):
        assert result("python", files) == [42, "tiny", "__main__"]


def test_a_file_of_the_package_goes_before_a_standard_module():
    assert result("python", {"main.py": "import random\nprint(random.MINE)", "random.py": "MINE = 1"}) == 1


def test_the_standard_library_is_there_even_when_imported_late():
    names = "argparse csv decimal difflib email.message gzip hashlib hmac html.parser ipaddress logging pathlib secrets"
    names += " statistics tarfile tomllib unicodedata unittest uuid xml.etree.ElementTree zipfile"
    assert evaluate(f"[__import__(name).__name__ for name in {names.split()}]") == [
        name.partition(".")[0] for name in names.split()
    ]
    assert evaluate("['日本'.encode('shift_jis').hex(), 'é'.encode('idna').decode()]") == ["93fa967b", "xn--9ca"]


def test_time_zones():
    moment = "datetime(2030, 7, 1, 12, tzinfo=UTC).astimezone(ZoneInfo('America/New_York')).isoformat()"
    imports = "from datetime import *\nfrom zoneinfo import ZoneInfo, available_timezones"
    assert evaluate(f"[{moment}, 'Asia/Kolkata' in available_timezones()]", imports) == [
        "2030-07-01T08:00:00-04:00",
        True,
    ]


def test_asyncio_runs():
    imports = (
        "import asyncio\nasync def main(): return await asyncio.gather(asyncio.sleep(0.01, 1), "
        "asyncio.to_thread(int, '2'))"
    )
    assert evaluate("asyncio.run(main())", imports) == [1, 2]


def test_scratch_is_a_working_filesystem():
    source = """
import json, os, pathlib, shutil, tempfile, zipfile
folder = pathlib.Path(tempfile.mkdtemp())
(folder / "é.txt").write_text("héllo")
(folder / "link").symlink_to("é.txt")
os.utime(folder / "link", (4e8, 4e8))
with zipfile.ZipFile(folder / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
    archive.write(folder / "link", "in/x")
shutil.unpack_archive(folder / "a.zip", folder / "out")
with tempfile.TemporaryFile() as file:
    file.write(b"abc"); file.seek(1); rest = file.read().decode()
os.chdir(folder)
seen = [open("out/in/x").read(), sorted(os.listdir()), os.stat("é.txt").st_mtime, rest, os.getcwd() == str(folder)]
shutil.copy2("é.txt", "copy"); shutil.copytree("out", "again"); os.chdir("/"); shutil.rmtree(folder)
print(json.dumps([*seen, os.listdir("/data")]))
"""
    assert result("python", source) == ["héllo", ["a.zip", "link", "out", "é.txt"], 4e8, "bc", True, []]


@pytest.mark.parametrize(
    "attempt",
    [
        "open(__file__, 'w')",
        "os.remove(__file__)",
        "os.rename(__file__, '/data/x')",
        "os.link(__file__, '/data/x')",
        "open('/package/new', 'w')",
        "open('/etc/passwd')",
        "os.symlink('../../../etc/passwd', '/data/x'); open('/data/x')",
        "os.symlink('x', '/data/x'); open('/data/x')",
        "import socket; socket.socket()",
        "import subprocess; subprocess.run(['true'])",
    ],
)
def test_what_is_out_of_reach_is_an_os_error(attempt):
    assert result("python", f"import os\ntry: {attempt}\nexcept OSError: print(1)") == 1


def test_no_function_of_os_or_time_crashes_the_guest():
    source = """
import os, time, select, socket, sys
open("/data/f", "w").close()
functions = [(m, n) for m in (os, time, select, socket) for n in dir(m) if callable(getattr(m, n))]
for module, name in functions:
    if name in ("abort", "sleep", "select", "close", "closerange", "fdopen", "dup", "dup2") or name.startswith("_"):
        continue
    for arguments in [(), (0,), ("/data/f",), ("/data/f", 0), (0, 0), ("/data/f", "/data/g"), (0, 0, 0)]:
        os.write(2, name.encode() + b" ")
        try: getattr(module, name)(*arguments)
        except Exception: pass
print(len(functions))
"""
    outcome = run("python", source)
    assert outcome.failure is None, outcome.logs[-100:]
    assert int(outcome.result) > 100


def test_arguments_environment_and_text_output(monkeypatch):
    monkeypatch.setenv("HOST_ONLY", "1")
    source = (
        "import os, sys\nprint(sys.argv[1:], os.environ['MODE'], os.environ['TOOLCRIB_ACTION'], "
        "'HOST_ONLY' in os.environ)"
    )
    for argument in ("a b", "é"):
        text = result("python", source, argv=("-n", argument), environment={"MODE": "fast"}, text_output=True)
        assert text == f"['-n', '{argument}'] fast act False\n"


def test_an_exception_names_the_authors_file_and_line():
    files = {"main.py": "import lib\nlib.parse()", "lib.py": "import json\n\ndef parse():\n    json.loads('{')"}
    outcome = run("python", files)
    assert (outcome.failure.code, outcome.failure.file, outcome.failure.line) == ("tool_error", "lib.py", 4)
    assert outcome.failure.message.startswith("JSONDecodeError: Expecting property name")
    assert 'File "main.py", line 2' in outcome.logs


@pytest.mark.parametrize(
    ("source", "code", "message"),
    [
        ("raise SystemExit('no such order')", "tool_error", "status 1: no such order"),
        ("print(1); raise SystemExit(256)", "tool_error", "status 1"),
        ("pass", "no_result", "printed nothing"),
        ("print('debug'); print(1)", "invalid_result", "line 1, column 1"),
        ("import json; print(json.dumps(float('nan')))", "invalid_result", "not valid JSON"),
        ("import os; os.write(1, b'\\xff')", "invalid_result", "not UTF-8"),
    ],
)
def test_a_script_fails_with_the_cause(source, code, message):
    failed = failure("python", source)
    assert failed.code == code
    assert message in failed.message


def test_output_is_flushed_however_the_script_ends():
    assert result("python", "import sys\nprint(1)\nsys.exit()") == 1
    assert result("python", "out = open(1, 'w')\nout.write('1')") == 1
    assert result("python", "import atexit\natexit.register(print, 1)") == 1


def test_validation_lists_every_problem_and_runs_nothing():
    files = {
        "main.py": (
            '"""\nimport prose\n"""\nimport ssl, os.path\nimport requests\nimport lib\ntry:\n'
            "    import ujson\nexcept ImportError: pass\nwhile True: pass"
        ),
        "lib.py": "\ndef broken(:",
    }
    found = problems("python", files)
    assert [problem.split(" ")[0] for problem in found] == ["lib.py:2:", "main.py:4:", "main.py:5:"]
    assert '"ssl"' in found[1]
    assert '"requests"' in found[2]
    assert problems("python", "(" * 100_000)


def test_urllib_reaches_declared_hosts(server):
    server.routes["/gone"] = lambda handler: handler.send(b"sorry", 404)
    server.routes["/slow"] = server.hang
    source = f"""
import json, urllib.error, urllib.request
request = urllib.request.Request("{server.url}/a?b=c", b"sent", {{"X-Key": "k"}}, method="PUT")
with urllib.request.urlopen(request) as response:
    seen = [response.status, response.headers.get_content_type(), json.load(response)]
try: urllib.request.build_opener().open("{server.url}/gone")
except urllib.error.HTTPError as error: seen += [error.code, error.read().decode()]
try: urllib.request.urlopen("{server.url}/slow", timeout=0.05)
except TimeoutError: seen.append("timeout")
print(json.dumps(seen))
"""
    status, kind, echoed, *rest = json.loads(run("python", source, hosts=(server.host,)).result)
    assert (status, kind, rest) == (200, "application/json", [404, "sorry", "timeout"])
    assert (echoed["method"], echoed["path"], echoed["body"], echoed["headers"]["x-key"]) == (
        "PUT",
        "/a?b=c",
        "sent",
        "k",
    )
    assert failure("python", source).code == "egress_denied"
