import asyncio
import json
import logging
import time
from datetime import datetime

import pytest

from monitord.config.alerting import AlertmanagerSettings
from monitord.config.loader import load
from monitord.core.errors import UserError
from monitord.core.settings import Duration
from monitord.outputs import alertmanager
from monitord.outputs.alertmanager import Pusher
from tests.outputs.scenes import Stage, fleet_keys
from tests.servers import wait_for, web_service


def firing(hosts=1, **monitor):
    stage = Stage(fleet_keys(hosts, ["latency"]), 0.1, time.time() - 60, by=("instance",), for_=0, **monitor)
    stage.run(100).levels[:] = 1000
    return stage.run(3)


def pushed(service):
    return [alert for request in list(service.requests) for alert in json.loads(request.body)]


def pushing(script, *services, **settings):
    async def main():
        pusher = Pusher()
        replicas = [AlertmanagerSettings(url=f"{service.url}/am/", **settings) for service in services]
        pusher.configure(replicas, {"job": "monitord", "instance": "me"}, "https://example.org/monitord/")
        try:
            await script(pusher, lambda condition: asyncio.to_thread(wait_for, condition))
        finally:
            await pusher.close()

    asyncio.run(main())


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def test_an_alert_is_explained_resent_and_resolved_with_its_reason():
    stage = firing(severity="page", labels={"team": "shop"})

    async def script(pusher, until):
        pusher.update(stage.engine.view())
        await until(lambda: len(pushed(service)) >= 2)
        stage.engine.accept("app")
        pusher.update(stage.engine.view())
        await until(lambda: sum("resolution" in alert["annotations"] for alert in pushed(service)) >= 2)

    with web_service() as service:
        pushing(script, service, interval=Duration(0.1))
    first, second, *_, last = pushed(service)
    assert {request.path for request in service.requests} == {"/am/api/v2/alerts"}
    identity = {"alertname": "MonitordAnomaly", "monitor": "app", "severity": "page", "team": "shop"}
    assert first["labels"] == last["labels"] == identity | {"job": "monitord", "instance": "web-0"}
    assert first["generatorURL"] == "https://example.org/monitord/incident?id=1"
    assert first["annotations"]["summary"].startswith('app: latency{instance="web-0"} ')
    assert first["startsAt"] == second["startsAt"] == last["startsAt"]
    assert seconds(second["endsAt"]) > seconds(first["endsAt"])
    assert seconds(last["endsAt"]) == pytest.approx(stage.time, abs=1e-3)
    assert last["annotations"]["resolution"].startswith("Accepted")


def test_an_alert_keeps_its_labels_through_a_reload_and_is_resolved_when_its_monitor_goes():
    stage = firing()

    async def script(pusher, until):
        pusher.update(stage.engine.view())
        await until(lambda: pushed(service))
        stage.configure(by=("instance",), severity="critical")
        pusher.update(stage.run(1).engine.view())
        stage.configure("other")
        pusher.update(stage.engine.view())

    with web_service() as service:
        pushing(script, service)
    first, last = pushed(service)
    assert first["labels"] == last["labels"] and last["annotations"]["resolution"].startswith("Removed")


def test_an_earlier_resolution_is_not_sent_over_a_new_alert():
    stage = firing().fault(0, ticks=1)
    stage.levels[0] = 5000
    assert [incident.reason for incident in stage.run(3).engine.incidents()] == ["recovered", None]

    async def script(pusher, _):
        pusher.update(stage.engine.view())

    with web_service() as service:
        pushing(script, service)
    assert [alert["generatorURL"][-4:] for alert in pushed(service)] == ["id=2"]


def test_a_replica_that_hangs_or_fails_holds_up_no_other_and_catches_up(tmp_path, caplog):
    (token := tmp_path / "token").write_text("s3cret-token\n")

    async def script(pusher, until):
        pusher.update(firing().engine.view())
        await until(lambda: pushed(good) and pusher.replicas[1].failing)
        broken.status = 200
        await until(lambda: pusher.replicas[1].sent == 1)
        broken.status, broken.body = 400, "bad label in s3cret-token"
        pusher.update(firing(2).engine.view())
        await until(lambda: "refused some alerts" in caplog.text)
        assert pusher.replicas[0].sent == 0

    caplog.set_level(logging.INFO)
    with web_service(delay_s=600) as hung, web_service(status=503) as broken, web_service() as good:
        pushing(script, hung, broken, good, bearer_token_file=token, timeout=Duration(600))
    assert good.requests[0].headers["authorization"] == "Bearer s3cret-token"
    assert caplog.text.count("cannot push") == caplog.text.count("works again") == 1
    assert "s3cret" not in caplog.text


def test_past_the_limit_the_oldest_alerts_are_pushed_in_batches_and_the_rest_counted(monkeypatch):
    monkeypatch.setattr(alertmanager, "MAX_ALERTS", 300)

    async def script(pusher, until):
        pusher.update(firing(310).engine.view())
        assert pusher.left_out == 10
        await until(lambda: len(pushed(service)) >= 300)

    with web_service() as service:
        pushing(script, service)
    assert [len(json.loads(request.body)) for request in service.requests] == [256, 44]
    assert {int(alert["generatorURL"].rpartition("=")[2]) for alert in pushed(service)} == set(range(1, 301))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("alertmanagers: [{url: 'http://u:s3cret@localhost/api/v2/alerts'}]", "monitord adds"),
        ("external_url: 'https://u:s3cret@example.org'", "without a user"),
        ("external_url: example.org", "must look like"),
        ("external_labels: {severity: high}", "set by monitord"),
    ],
)
def test_bad_settings_are_refused(tmp_path, text, complaint):
    (path := tmp_path / "monitord.yaml").write_text(text)
    with pytest.raises(UserError, match=complaint) as caught:
        load(path)
    assert "s3cret" not in str(caught.value)
