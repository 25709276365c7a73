"""Slow checks of what is shipped and how it is run. `make test-production` runs them."""

import os
import secrets
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest
import redis

from toolcrib.stack import programs
from toolcrib.stack.configuration import ADMINISTRATOR, APPLICATION, OWNER, lay_out

CLIENTS = Path(__file__).parent / "clients"


@pytest.fixture(scope="session")
def node(request):
    """Runs a program in a folder that has the official JavaScript clients, with Node 22 from conda-forge."""
    folder = request.config.cache.mkdir("clients")
    prefix = programs.from_conda_forge("Node", "nodejs-22", ["nodejs 22.*"])
    environment = os.environ | {
        "PATH": os.pathsep.join([f"{folder}/node_modules/.bin", str(prefix), os.environ["PATH"]])
    }

    def run(*words, check=True):
        done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)
        assert not (check and done.returncode), done.stdout + done.stderr
        return done.stdout

    shutil.copytree(CLIENTS, folder, dirs_exist_ok=True)
    run("npm", "install", "--no-audit", "--no-fund", "--ignore-scripts", "--prefer-offline")
    return run


@pytest.fixture
def servers(stack):
    """An empty database and an empty broker, as an operator would bring them."""
    layout, name = lay_out(stack), f"t{secrets.token_hex(6)}"
    with psycopg.connect(layout.database_url(ADMINISTRATOR, "postgres"), autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} OWNER {OWNER}")
    broker = f"unix://{layout.valkey_socket}?db=1"
    with redis.Redis.from_url(broker) as client:
        client.flushdb()
    roles = {"administrator": ADMINISTRATOR, "owner": OWNER, "application": APPLICATION}
    return SimpleNamespace(broker=broker, **{key: layout.database_url(role, name) for key, role in roles.items()})
