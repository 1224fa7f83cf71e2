"""The baselines import ONNX Runtime for themselves."""

import os
import subprocess
import sys


def test_onnx_runtime_is_told_to_keep_quiet_before_a_benchmark_can_import_it():
    code = """import os, sys, loadtest
print(os.environ.get("ORT_DISABLE_TELEMETRY"), "onnxruntime" in sys.modules)"""
    env = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", code], env=env) == b"1 False\n"
