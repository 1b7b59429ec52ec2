"""Runs llama.cpp's server on loopback until the process is ended."""

import math
import os
import threading
from pathlib import Path
from typing import Any

import xllamacpp

from seshat_jupyter.providers.local.worker import Report

_WARNINGS = 2


def run(report: Report, *, model: str, key: str, context_window: int, template: str) -> None:
    params = xllamacpp.CommonParams()
    params.model.path = model
    params.n_ctx = context_window
    params.chat_template = template
    params.verbosity = _WARNINGS

    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [key]
    params.ui = False
    params.endpoint_slots = False
    params.offline = True

    # One slot, so each request meets the cached prompt of the one before.
    params.n_parallel = 1
    params.cache_ram_mib = 1024
    params.warmup = False
    params.enable_reasoning = 0
    params.default_template_kwargs = {"enable_thinking": "false"}
    params.sampling.temp = 0.2
    params.sampling.seed = 0  # a notebook that is run again gets the same answers
    if not _has_gpu():  # with one, llama.cpp's defaults put all that fits on it
        _tune_for_cpu(params)

    server = xllamacpp.Server(params)
    report({"address": server.listening_address})
    threading.Event().wait()


def _has_gpu() -> bool:
    return any(device["type"].name.endswith("GPU") for device in xllamacpp.get_device_info())


def _tune_for_cpu(params: Any) -> None:
    params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    # A cancelled request is dropped only between batches.
    params.n_batch = params.n_ubatch = 64
    # llama.cpp counts the machine's cores, and crawls in a container that may use only a few.
    if (allowed := _allowed_cores()) < (os.cpu_count() or 1):
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = allowed


def _allowed_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    try:
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
    except (OSError, ValueError):
        return cores or 1
    return min(cores or 1, math.ceil(quota / period))
