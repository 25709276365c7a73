"""IBM ContextForge in its fastest configuration: no sandbox, and no record of each call.

It is installed once in the user's cache folder, and gets a PostgreSQL and a Valkey like ours.
"""

import asyncio
import os
import secrets
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import platformdirs

from benchmarks import load, stack
from benchmarks.gateway import SCHEMA
from foundation.errors import Refusal
from toolcrib.client import Client
from toolcrib.stack import programs
from toolcrib.stack.background import free_port
from toolcrib.stack.configuration import OWNER, lay_out
from toolcrib.stack.postgres import Postgres
from toolcrib.stack.supervisor import Service, Supervisor

VERSION = "1.1.0"

_SWITCHED_OFF = """RATE_LIMITING_ENABLED MCPGATEWAY_CATALOG_ENABLED MCPGATEWAY_A2A_ENABLED PLUGINS_ENABLED DCR_ENABLED
    OAUTH_DISCOVERY_ENABLED OTEL_ENABLE_OBSERVABILITY OBSERVABILITY_ENABLED CPEX_CONTROL_TELEMETRY_ENABLED
    MCPGATEWAY_UI_ENABLED DB_METRICS_RECORDING_ENABLED TOKEN_USAGE_LOGGING_ENABLED STRUCTURED_LOGGING_DATABASE_ENABLED
    AUDIT_TRAIL_ENABLED PERMISSION_AUDIT_ENABLED METRICS_AGGREGATION_ENABLED PERFORMANCE_TRACKING_ENABLED
    LLMCHAT_ENABLED COMPRESSION_ENABLED PASSWORD_CHANGE_ENFORCEMENT_ENABLED
    ADMIN_REQUIRE_PASSWORD_CHANGE_ON_BOOTSTRAP"""
_SECRETS = "JWT_SECRET_KEY AUTH_ENCRYPTION_SECRET BASIC_AUTH_PASSWORD PLATFORM_ADMIN_PASSWORD DEFAULT_USER_PASSWORD"


def _installed() -> Path:
    prefix = platformdirs.user_cache_path("toolcrib-bench") / f"contextforge-{VERSION}"
    if not (prefix / ".complete").exists():
        import rattler

        async def install_python() -> None:
            wanted = ["python 3.12.*", "pip"]
            records = await rattler.solve(["conda-forge"], wanted, virtual_packages=rattler.VirtualPackage.detect())
            await rattler.install(records, target_prefix=prefix)

        asyncio.run(install_python())
        package = f"mcp-contextforge-gateway[postgres,redis]=={VERSION}"
        subprocess.run([prefix / "bin/python", "-m", "pip", "install", "--quiet", package], check=True)
        (prefix / ".complete").touch()
    return prefix / "bin"


@dataclass
class Peer:
    admin: Client
    gateway_pid: int
    start_seconds: float

    def add_tool(self, name: str, url: str) -> load.Target:
        tool = {
            "name": name,
            "url": url,
            "description": "Echo the text.",
            "inputSchema": SCHEMA,
            "visibility": "public",
        }
        made = self.admin.post("/tools", {"tool": {**tool, "integration_type": "REST", "request_type": "POST"}})
        return load.mcp_call(self.admin.url, self.admin.token, made["name"])


def _answers(client: Client) -> bool:
    with suppress(Refusal):
        return client.request("GET", "/health").status == 200
    return False


@contextmanager
def running() -> Iterator[Peer]:
    bin_folder, supervisor = _installed(), Supervisor()
    with stack.fresh_home() as home:
        try:
            layout, broker_port, port = lay_out(home), free_port(), free_port()
            postgres = Postgres(layout, programs.installed())
            valkey = [
                str(programs.installed() / "valkey-server"),
                "--bind",
                "127.0.0.1",
                "--port",
                str(broker_port),
                "--save",
                "",
            ]
            supervisor.start(database := postgres.service(), Service("Valkey", valkey, log=home.logs / "valkey.log"))
            database.wait_until(postgres.provision)
            # With SSL_CERT_FILE set, it loads the CA bundle again on every call.
            environment = {"PATH": os.defpath, "HOME": str(home.path), "SSL_CERT_DIR": "/etc/ssl/certs"}
            environment |= dict.fromkeys(_SWITCHED_OFF.split(), "false")
            environment |= {name: f"aA1!{secrets.token_urlsafe(32)}" for name in _SECRETS.split()}
            environment |= {
                "DATABASE_URL": layout.database_url(OWNER).replace("postgres:", "postgresql+psycopg:", 1),
                "CACHE_TYPE": "redis",
                "REDIS_URL": f"redis://127.0.0.1:{broker_port}/0",
                "SSRF_ALLOW_LOCALHOST": "true",
                "DISABLE_ACCESS_LOG": "true",
                "DB_POOL_SIZE": "80",
                "MCP_LIST_PAGE_SIZE": "1000",  # So that, like us, it lists every tool in one reply.
                "PAGINATION_MAX_PAGE_SIZE": "1000",
                "PORT": str(port),
            }
            options = {"env": environment, "cwd": home.path}
            bootstrap = [str(bin_folder / "python"), "-m", "mcpgateway.bootstrap_db"]
            subprocess.run(bootstrap, env=environment, cwd=home.path, check=True, capture_output=True)
            command = [
                str(bin_folder / "gunicorn"),
                "mcpgateway.main:app",
                "--bind",
                f"127.0.0.1:{port}",
                "--workers",
                "2",
            ]
            command += ["--worker-class", "uvicorn.workers.UvicornWorker", "--timeout", "120", "--keep-alive", "60"]
            client, start = Client(f"http://127.0.0.1:{port}", "none", ""), time.monotonic()
            supervisor.start(gateway := Service("ContextForge", command, options, home.logs / "gateway.log"))
            gateway.wait_until(lambda: _answers(client))
            start_seconds = time.monotonic() - start
            login = {"email": "admin@example.com", "password": environment["PLATFORM_ADMIN_PASSWORD"]}
            session = client.using(client.post("/auth/email/login", login)["access_token"])
            token = session.post("/tokens", {"name": "benchmark", "expires_in_days": 1})["access_token"]
            yield Peer(client.using(token), cast(subprocess.Popen[bytes], gateway.process).pid, start_seconds)
        finally:
            supervisor.stop(10)
