import asyncio
import contextlib
import json
import logging
import random
import time
from datetime import datetime

import pytest
import trustme

from monitord.config.alerting import AlertmanagerSettings
from monitord.config.loader import load
from monitord.core.errors import UserError
from monitord.core.settings import Duration
from monitord.outputs.alertmanager.pusher import Pusher
from monitord.outputs.notices import Notices
from tests.outputs.scenes import Stage, fleet_keys
from tests.servers import Server, alertmanager, free_port, get, nginx, wait_for, web_service


def firing(hosts=1, **monitor):
    stage = Stage(fleet_keys(hosts, ["latency"]), 0.1, time.time() - 60, by=("instance",), for_=0, **monitor)
    stage.run(100).levels[:] = 1000
    return stage.run(3)


def batches(service):
    return [json.loads(request.body) for request in list(service.requests) if request.method == "POST"]


def pushed(service):
    return [alert for batch in batches(service) for alert in batch]


async def until(condition):
    return await asyncio.to_thread(wait_for, condition)


def pushing(script, *services, **settings):
    async def main():
        pusher = Pusher()
        replicas = [AlertmanagerSettings(url=f"{service.url}/am/", **settings) for service in services]
        pusher.configure(
            replicas, {"job": "monitord", "instance": "me"}, "https://example.org/monitord/", "a"
        )
        try:
            await script(pusher, until)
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
    assert {request.path.partition("?")[0] for request in service.requests} == {"/am/api/v2/alerts"}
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
        await until(lambda: "status 400: bad label in <secret>" in caplog.text)
        assert pusher.replicas[0].sent == 0

    caplog.set_level(logging.INFO)
    with web_service(delay_s=600) as hung, web_service(status=503) as broken, web_service() as good:
        pushing(script, hung, broken, good, bearer_token_file=token, timeout=Duration(600))
    assert good.requests[0].headers["authorization"] == "Bearer s3cret-token"
    assert (caplog.text.count("cannot push"), caplog.text.count("works again")) == (2, 1)
    assert "s3cret" not in caplog.text


def test_past_the_limit_the_oldest_alerts_are_pushed_in_batches_and_the_rest_counted(monkeypatch):
    monkeypatch.setattr("monitord.outputs.alertmanager.pusher.MAX_ALERTS", 300)

    async def script(pusher, until):
        pusher.update(firing(310).engine.view())
        assert pusher.left_out == 10
        await until(lambda: len(pushed(service)) >= 300)

    with web_service() as service:
        pushing(script, service)
    assert list(map(len, batches(service))) == [256, 44]
    assert {int(alert["generatorURL"].rpartition("=")[2]) for alert in pushed(service)} == set(range(1, 301))


@pytest.fixture
def manager():
    with alertmanager() as server:
        yield server


def standing(manager):
    """The annotations of each alert that Alertmanager holds as firing."""
    return [alert["annotations"] for alert in json.loads(get(f"{manager.url}/api/v2/alerts"))]


def senders(manager):
    return {sender for annotations in standing(manager) for sender in annotations["firing_on"].split()}


@contextlib.asynccontextmanager
async def sender(name, server, **settings):
    pusher = Pusher()
    pusher.configure([AlertmanagerSettings(url=server.url, **settings)], {}, "http://example.org", name)
    try:
        yield pusher
    finally:
        await pusher.close()


def ended(stage):
    stage.engine.accept("app")
    return stage.engine.view()


def test_plain_http_to_a_tls_server_is_no_delivery(tmp_path, caplog):
    trustme.CA().issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "tls.pem")
    server, pem = Server(free_port(), tmp_path), tmp_path / "tls.pem"

    async def script(pusher, until):
        pusher.update(firing().engine.view())
        await until(lambda: pusher.replicas[0].failures >= 2)
        assert (pusher.replicas[0].failing, pusher.replicas[0].sent) == (True, 0)

    with nginx(f"listen {server.address} ssl; ssl_certificate {pem}; ssl_certificate_key {pem};"):
        pushing(script, server)
    assert "plain HTTP request was sent to HTTPS port" in caplog.text and "works again" not in caplog.text


@pytest.mark.parametrize(("status", "kind"), [(302, "text/html"), (303, "text/plain")])
def test_a_redirect_to_a_login_form_is_no_delivery(status, kind):
    form = f"location /am {{ return {status} /in; }} location /in {{ default_type {kind}; return 200 ok; }}"

    async def script(pusher, until):
        pusher.update(firing().engine.view())
        await until(lambda: pusher.replicas[0].failures or pusher.replicas[0].sent)
        assert (pusher.replicas[0].failing, pusher.replicas[0].sent) == (True, 0)

    with nginx(form) as server:
        pushing(script, server)


def test_a_refused_batch_is_sent_again_and_holds_up_no_other():
    def refuse_the_first_alert(request):
        service.status = 400 if b'id=1"' in request.body else 200
        return ""

    async def script(pusher, until):
        pusher.update(firing(300).engine.view())
        await until(lambda: len(batches(service)) >= 4)
        assert pusher.replicas[0].failing

    with web_service(body=refuse_the_first_alert) as service:
        pushing(script, service)
    assert list(map(len, batches(service)[:4])) == [256, 44, 256, 44]


@pytest.mark.parametrize("seed", range(3))
def test_an_alert_stands_exactly_while_any_replica_fires(manager, seed):
    async def main():
        rng, stages = random.Random(seed), {name: firing(labels={"team": 'a "b", é'}) for name in "abc"}
        fires = set()
        async with contextlib.AsyncExitStack() as stack:
            pushers = {name: await stack.enter_async_context(sender(name, manager)) for name in stages}
            for name in [*rng.choices("abc", k=12), None, None, None]:
                if not (name := name or min(fires, default=None)):
                    break
                stage, fires = stages[name], fires ^ {name}
                stage.levels[:] = 1000 if name in fires else 100
                stage.time = max(stage.time, time.time() - 1)
                pushers[name].update(stage.run(4).engine.view())

                def settled(fires=fires, before=fires ^ {name}):
                    now = senders(manager)
                    assert now or not (fires and before), "resolved while a replica fires"
                    return now == fires

                await until(settled)

    asyncio.run(main())


def test_replicas_that_fire_and_resolve_at_the_same_moment_agree_before_any_resend(manager):
    async def main():
        one, other, slow = firing(), firing(), {"interval": Duration(3600)}
        async with sender("a", manager, **slow) as a, sender("b", manager, **slow) as b:
            a.update(one.engine.view())
            b.update(other.engine.view())
            await until(lambda: senders(manager) == {"a", "b"})
            a.update(ended(one))
            b.update(ended(other))
            await until(lambda: not standing(manager))

    asyncio.run(main())


def test_the_claim_of_a_dead_replica_runs_out(manager):
    async def main():
        stage, quick = firing(), {"interval": Duration(0.5)}
        async with sender("a", manager, **quick) as a:
            async with sender("b", manager, **quick) as b:
                a.update(stage.engine.view())
                b.update(firing().engine.view())
                await until(lambda: senders(manager) == {"a", "b"})
            a.update(ended(stage))
            await until(lambda: senders(manager) == {"b"})
            await until(lambda: not standing(manager))

    asyncio.run(main())


def test_an_alertmanager_that_may_only_be_written_to_still_gets_alerts_and_resolutions(manager, caplog):
    async def main():
        stage = firing()
        async with sender("a", proxy) as pusher:
            pusher.update(stage.engine.view())
            await until(lambda: standing(manager))
            pusher.update(ended(stage))
            await until(lambda: not standing(manager))
            assert not pusher.replicas[0].failures

    with nginx(f"location / {{ limit_except POST {{ deny all; }} proxy_pass {manager.url}; }}") as proxy:
        asyncio.run(main())
    assert caplog.text.count("cannot list the alerts") == 1


def restarted_after(stop_s):
    """A stage that was firing when it was saved, so long ago."""
    stage = Stage(fleet_keys(1, ["latency"]), 1, time.time() - stop_s - 103, by=("instance",), for_=0)
    stage.run(100).levels[:] = 1000
    stage.run(3).configure(by=("instance",), for_=0, keep_firing_for=Duration(1200))
    stage.time, stage.levels[:] = time.time(), 100
    return stage


def test_after_a_long_stop_an_old_alert_is_pushed_only_once_it_is_anomalous_again(manager):
    async def main():
        stage = restarted_after(600)
        async with sender("a", manager) as pusher:
            pusher.update(stage.engine.view())
            pusher.update(stage.run(3).engine.view())
            await asyncio.sleep(0.5)
            assert stage.engine.incidents()[0].ended_at is None and not standing(manager)
            stage.levels[:] = 1000
            pusher.update(stage.run(1).engine.view())
            await until(lambda: standing(manager))

    asyncio.run(main())


def test_an_alert_is_renewed_after_a_short_stop_and_wherever_it_still_stands(manager):
    async def main():
        for stop_s in (10, 600):  # After a crash, the last snapshot may be much older than the stop.
            async with sender("a", manager) as pusher:
                pusher.update(restarted_after(stop_s).engine.view())
            assert pusher.replicas[0].sent == 1

    asyncio.run(main())


@pytest.mark.parametrize(("stop_s", "exported"), [(600, 1), (7200, 0)])
def test_the_rule_is_not_given_an_alert_that_it_has_let_go_until_it_is_anomalous_again(stop_s, exported):
    stage, notices = restarted_after(stop_s), Notices()
    for level, ticks, expected in ((100, 0, exported), (100, 3, exported), (1000, 1, 1), (100, 3, 1)):
        stage.levels[:] = level
        notices.update(view := stage.run(ticks).engine.view(), 1)
        assert len(list(notices.samples(view))) == expected


def test_a_url_may_lead_through_the_kubernetes_proxy():
    url = "https://example.org/api/v1/namespaces/monitoring/services/alertmanager:9093/proxy"
    assert AlertmanagerSettings(url=url).url == url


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
