"""The code behind tests/run, tests/server and tests/bench. It needs only the standard library."""
