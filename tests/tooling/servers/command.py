"""Starts and ends a real server that listens on loopback and keeps its data and log in DIR.

start  waits until the server is ready, then prints the NAME=value lines that clients need.
       Started again in the same DIR, it comes back with the same ports and data.
stop   shuts it down cleanly, and waits until it has gone.
kill   ends it as a crash would, and waits until it has gone.

Kafka's TLS listener takes the SASL mechanisms PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512.
"""

import argparse
from pathlib import Path

from tooling.servers.kafka import Kafka
from tooling.servers.postgres import Postgres
from tooling.servers.s3 import S3
from tooling.servers.server import Server
from tooling.shell import orderly_exit

SERVERS: dict[str, type[Server]] = {Kafka.name: Kafka, Postgres.name: Postgres, S3.name: S3}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("server", choices=SERVERS)
    parser.add_argument("action", choices=["start", "stop", "kill"])
    parser.add_argument("folder", metavar="DIR", type=Path)
    args = parser.parse_args()
    server = SERVERS[args.server](args.folder)
    with orderly_exit():
        match args.action:
            case "start":
                for name, value in server.start().items():
                    print(f"{name}={value}")
            case "stop":
                server.stop()
            case "kill":
                server.kill()
