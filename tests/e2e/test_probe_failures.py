import json

from tests.running import QUICK, daemon
from tests.servers import alertmanager, free_port, get, wait_for, web_service


def test_a_failed_probes_reason_is_wherever_its_alert_is_and_stays_with_that_incident(tmp_path):
    def pushed(status):
        alerts = [alert for request in list(hook.requests) for alert in json.loads(request.body)["alerts"]]
        return {a["labels"]["monitor"]: a["annotations"] for a in alerts if a["status"] == status}

    def of_api(items, key):
        return [item for item in items if item[key] == "api"]

    with web_service(status=503) as app, web_service() as hook, alertmanager(hook.url) as manager:
        config = {
            "interval": "500ms",
            "sources": {
                "api": {"type": "http", "url": f"{app.url}/?key=s3cret"},
                "db": {"type": "tcp", "address": f"127.0.0.1:{free_port()}"},
            },
            "monitors": {name: {"series": [f"{name}.success"], **QUICK} for name in ("api", "db")},
            "alertmanagers": [{"url": manager.url}],
        }
        with daemon(tmp_path, config) as running:
            wait_for(lambda: len(pushed("firing")) == 2)
            for name, reason in [("api", "status 503"), ("db", "connection refused")]:
                annotations = pushed("firing")[name]
                assert annotations["summary"].endswith(reason) and annotations["description"].endswith(reason)
                assert f": {reason} (firing)" in running.log
                assert reason in get(annotations["page"]) and reason in get(running.url)
                assert reason in get(f"{running.url}/metrics")
            (monitor,) = of_api(running.status()["monitors"], "name")
            assert monitor["groups"][0]["causes"][0].endswith(": status 503")

            app.status = 200
            assert wait_for(lambda: pushed("resolved"))["api"]["summary"].endswith("status 503")
            app.status = 404
            running.wait_state("firing", monitor="api")
            app.status = 500
            running.wait_log("failed: status 500")
            running.wait_ticks(2)
            incidents = of_api(running.status()["incidents"], "monitor")
            assert [i["description"].rpartition(": ")[2] for i in incidents] == ["status 500", "status 503"]
            assert [i["causes"][0]["failure"] for i in incidents] == ["status 500", "status 503"]
            assert "s3cret" not in running.log + running.ask("status") + repr(hook.requests)
        with daemon(tmp_path) as restarted:
            wait_for(
                lambda: of_api(restarted.status()["incidents"], "monitor")[0]["causes"][0].get("failure")
            )
            earlier = of_api(restarted.status()["incidents"], "monitor")[1]
            assert "status" not in earlier["description"]
