"""The one place that imports onnxruntime, so that its telemetry is always off."""

import os
from typing import Any

# onnxruntime reads this when it is first imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

LOG_SEVERITY_FATAL = 4


def create_onnx_session(model: bytes, thread_count: int = 1) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    options.log_severity_level = LOG_SEVERITY_FATAL
    # An arena would keep the largest image's buffers, hundreds of MB, between calls.
    options.enable_cpu_mem_arena = False
    # Threads that spin between calls would take the cores from the other nodes.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
