"""PostgreSQL from the system's packages, with its default durability."""

import os
import pwd
import secrets
import shutil
import signal
import stat
from pathlib import Path

from tooling.servers.server import HOST, Server, free_ports
from tooling.shell import Command, ToolingError, run

USER = "streaming"


class Postgres(Server):
    name = "postgres"
    stop_signal = signal.SIGINT
    # Ends every backend at once and leaves the data to crash recovery. SIGKILL would leave the backends running.
    kill_signal = signal.SIGQUIT

    def create(self) -> dict[str, str]:
        [port] = free_ports(1)
        password, password_file = secrets.token_hex(12), self.folder / "postgres-password"
        password_file.write_text(password)
        shutil.rmtree(self.data, ignore_errors=True)  # An earlier attempt may have been cut short.
        self.data.mkdir()
        if os.geteuid() == 0:
            self._hand_to_nobody(self.data, password_file)
        login = [f"--username={USER}", f"--pwfile={password_file}", "--auth=scram-sha-256"]
        run(*program("initdb"), "-D", self.data, *login, "--encoding=UTF8", "--no-locale", "--no-sync", cwd=self.folder)
        with (self.data / "postgresql.conf").open("a") as settings:
            settings.write(f"listen_addresses = '{HOST}'\nport = {port}\nunix_socket_directories = ''\nfsync = on\n")
        return {"POSTGRES_URL": f"postgresql://{USER}:{password}@{HOST}:{port}/postgres"}

    def command(self) -> Command:
        return [*program("postgres"), "-D", self.data]

    def is_ready(self, log: str) -> bool:
        return "database system is ready to accept connections" in log

    def _hand_to_nobody(self, *paths: Path) -> None:
        for parent in self.folder.parents:
            if not parent.stat().st_mode & stat.S_IXOTH:
                raise ToolingError(f"under root, PostgreSQL runs as `nobody`, who cannot enter {parent}")
        self.folder.chmod(self.folder.stat().st_mode | stat.S_IXOTH)
        for path in paths:
            shutil.chown(path, "nobody")


def program(name: str) -> Command:
    """The command for one of PostgreSQL's programs, which refuse to run as root."""
    # Debian keeps them off the PATH.
    path = shutil.which(name) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=None)
    if path is None:
        raise ToolingError(f"`{name}` not found: install PostgreSQL's server")
    if os.geteuid() != 0:
        return [path]
    nobody = pwd.getpwnam("nobody")
    return ["setpriv", f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups", path]
