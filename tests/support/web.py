"""Reads a daemon's HTTP port."""

import ssl
import urllib.error
import urllib.request
from collections.abc import Mapping

from prometheus_client.parser import text_string_to_metric_families

from tests.support.daemon import Daemon

HTTP = ("--http", "127.0.0.1:0")


def fetch(
    url: str,
    headers: Mapping[str, str] | None = None,
    tls: ssl.SSLContext | None = None,
    method: str = "GET",
) -> tuple[int, str]:
    """The status and the body."""
    direct = urllib.request.ProxyHandler({})
    opener = urllib.request.build_opener(direct, urllib.request.HTTPSHandler(context=tls))
    request = urllib.request.Request(url, headers=dict(headers or {}), method=method)
    try:
        with opener.open(request, timeout=60) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read().decode()


def metric(daemon: Daemon, name: str, **labels: str) -> float:
    """The sum of the samples of rooftune_NAME that have these labels. There must be one."""
    values = [
        sample.value
        for family in text_string_to_metric_families(fetch(daemon.http + "metrics")[1])
        for sample in family.samples
        if sample.name == f"rooftune_{name}" and labels.items() <= sample.labels.items()
    ]
    assert values, f"no sample of {name} has {labels}"
    return sum(values)
