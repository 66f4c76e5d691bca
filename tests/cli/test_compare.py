import json

from monitord.core.errors import UserError
from monitord.model.detectors import DETECTORS
from tests.offline.samples import monitord, service, write_csv


def test_every_detector_gets_a_row(tmp_path):
    out = monitord("compare", write_csv(tmp_path / "in.csv", service())).out.splitlines()
    assert "F1" in out[0] and sorted(line.split()[0] for line in out[1:]) == sorted(DETECTORS)


def test_its_figures_are_those_of_replay(tmp_path):
    path, words = write_csv(tmp_path / "in.csv", service()), ("--detector", "zscore", "--json")
    [row], replayed = (json.loads(monitord(command, path, *words).out) for command in ("compare", "replay"))
    assert row.items() >= replayed["measures"].items() and row["alerts"] == len(replayed["alerts"])
    assert row["cpu_seconds_per_row"] > 0


def test_a_detector_without_its_extra_says_so_and_the_others_run(tmp_path, monkeypatch):
    def lacking(self):
        raise UserError("install the extra ml")

    monkeypatch.setattr(DETECTORS["zscore"], "check_installed", lacking)
    columns = service()
    del columns["label"]
    ran = monitord(
        "compare", write_csv(tmp_path / "in.csv", columns), "--detector", "zscore", "--detector", "gaussian"
    )
    header, gaussian, zscore = ran.out.splitlines()
    assert "F1" not in header and "µs" in gaussian and "not run: install the extra ml" in zscore
