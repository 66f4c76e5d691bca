import pytest

from monitord.sources.conventions import infer_traits


@pytest.mark.parametrize(
    ("metric", "unit", "direction"),
    [
        ("http_request_duration_seconds:mean", "seconds", "up"),
        ("http_server_requests_seconds:p99", "seconds", "up"),
        ("http_request_duration_seconds:rate", "1/s", "both"),
        ("http_response_size_bytes:rate", "1/s", "both"),
        ("http_requests_total:rate", "1/s", "both"),
        ("http_requests_total:error_rate", "1/s", "up"),
        ("node_network_receive_errs_total:rate", "1/s", "up"),
        ("node_network_receive_bytes_total:rate", "bytes/s", "both"),
        ("process_cpu_seconds_total:rate", "s/s", "up"),
        ("node_memory_MemAvailable_bytes", "bytes", "down"),
        ("process_resident_memory_bytes", "bytes", "up"),
        ("requests_in_flight", "", "up"),
        ("requests_per_second", "1/s", "both"),
        ("job:errors:rate5m", "1/s", "up"),
        ("error_ratio", "ratio", "up"),
        ("error_rate", "", "up"),
        ("cache_hit_ratio", "ratio", "down"),
        ("latency", "", "up"),
        ("p99", "", "up"),
        ("terror_level", "", "both"),
        ("backup", "", "both"),
    ],
)
def test_a_name_gives_unit_and_harmful_direction(metric, unit, direction):
    traits = infer_traits(metric)
    assert (traits.unit, traits.direction, traits.min) == (unit, direction, None)


@pytest.mark.parametrize("metric", ["up", "pg_up", "probe_success"])
def test_a_target_that_is_down_breaks_a_limit(metric):
    assert infer_traits(metric).min == 1


def test_an_interface_that_was_never_up_breaks_no_limit():
    traits = infer_traits("node_network_up")
    assert (traits.direction, traits.min) == ("down", None)


@pytest.mark.parametrize(
    ("name", "limits"),
    [
        ("filesystem_used_ratio", (None, 0.98)),
        ("pool_used_percent", (None, 98)),
        ("disk_free_ratio", (0.02, None)),
        ("swap_used_ratio", (None, None)),
        ("cpu_used_ratio", (None, None)),
        ("used_bytes", (None, None)),
    ],
)
def test_a_share_that_is_used_up_has_a_limit(name, limits):
    traits = infer_traits(name)
    assert (traits.min, traits.max) == limits
