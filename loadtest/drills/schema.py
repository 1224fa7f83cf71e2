"""Schemathesis makes up requests, valid and not, from the service's own OpenAPI document."""

import re
import secrets
import subprocess
import sys

from loadtest.drills.site import Findings, Site

CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "ignored_auth",
    "unsupported_method",
)


def schema(
    site: Site, examples: int = 1000, phases: str = "examples,coverage,fuzzing,stateful"
) -> Findings:
    key = secrets.token_hex()
    with site.served(variables={"GATEFORMER_WRITE_KEY": key}) as server:
        options = f"--seed 1 -n {examples} --phases {phases} --checks {','.join(CHECKS)} --no-color"
        options += " --generation-database none --suppress-health-check all --request-timeout 120"
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
        command += [*options.split(), "-H", f"Authorization: Bearer {key}"]
        done = subprocess.run(
            command, capture_output=True, text=True, cwd=site.folder, timeout=3600
        )
        failures = server.log().count('"a request failed"')
    print(done.stdout, done.stderr, file=sys.stderr)
    cases = re.search(r"(\d+) generated", done.stdout)
    return {
        "cases": cases and int(cases[1]),
        "kept": {
            "no 5xx and no schema violation": bool(cases) and done.returncode == failures == 0
        },
    }
