import json

import numpy as np
import pytest

from monitord.config.loader import load
from tests.offline.samples import monitord, read_scores, service, write_csv


def textbook(folder, names=("latency", "requests"), shift=6, missing=0.0):
    """Options for 300 training rows, and 200 validation rows of which the first 20 are anomalies."""
    rng = np.random.default_rng(0)
    train, validation = (rng.normal(100, 10, (rows, len(names))) for rows in (300, 200))
    validation[:20] += 10 * shift
    for values in (train, validation):
        values[rng.random(values.shape) < missing] = np.nan
    write_csv(folder / "train.csv", dict(zip(names, train.T, strict=True)))
    columns = {name.upper(): column for name, column in zip(names[::-1], validation.T[::-1], strict=True)}
    write_csv(folder / "valid.csv", columns | {"label": (np.arange(200) < 20).astype(int)})
    return train, ["--train", folder / "train.csv", "--validation", folder / "valid.csv"]


def tuned(*words):
    ran = monitord("tune", *words, "--json")
    assert ran.code == 0, ran.err
    return json.loads(ran.out)


def flagged(folder, name):
    monitord("replay", folder / name, "--config", folder / "out.yaml", "--output", folder / "scores.csv")
    return np.array([row["anomaly"] == "1" for row in read_scores(folder / "scores.csv")])


def test_the_fit_is_the_mean_and_population_variance(tmp_path):
    train, words = textbook(tmp_path)
    result = tuned(*words)
    np.testing.assert_allclose([result["mean"], result["variance"]], [train.mean(0), train.var(0)])
    assert (result["f1"], result["precision"], result["recall"], result["train_anomalies"]) == (1, 1, 1, 0)
    assert np.log(result["epsilon"]) == pytest.approx(result["log_epsilon"])
    assert "F1 1.000" in monitord("tune", *words).out


@pytest.mark.parametrize(("search", "missing"), [("exact", 0), ("grid", 0), ("exact", 0.2)])
def test_replay_flags_the_rows_that_tune_does(tmp_path, search, missing):
    _, words = textbook(tmp_path, ["=a", "b[1]", "5", "null"], shift=1, missing=missing)
    result = tuned(*words, "--search", search, "--write", tmp_path / "out.yaml")
    assert flagged(tmp_path, "train.csv").sum() == result["train_anomalies"] > 0
    found = flagged(tmp_path, "valid.csv")
    assert (found[:20].mean(), found[:20].sum() / found.sum()) == (result["recall"], result["precision"])


def test_a_thousand_features(tmp_path):
    _, words = textbook(tmp_path, [f"f{n}" for n in range(1000)], shift=1)
    result = tuned(*words, "--write", tmp_path / "out.yaml")
    assert (result["f1"], result["epsilon"]) == (1, 0) and result["log_epsilon"] < -3000
    assert flagged(tmp_path, "valid.csv").tolist() == [True] * 20 + [False] * 180


def test_a_constant_feature_is_watched_and_an_empty_one_left_out(tmp_path):
    write_csv(tmp_path / "t.csv", {"errors": [0, 0, 0], "x": [1, 2, 3], "idle": [np.nan] * 3})
    write_csv(tmp_path / "v.csv", {"errors": [0, 1, 0], "x": [1, 2, 1e308], "label": [0, 1, 0]})
    result = tuned(
        "--train", tmp_path / "t.csv", "--validation", tmp_path / "v.csv", "--write", tmp_path / "out.yaml"
    )
    assert result["f1"] == 1 and flagged(tmp_path, "v.csv").tolist() == [False, True, False]


def test_the_daemon_accepts_a_config_tuned_on_its_recording(tmp_path):
    (tmp_path / "etc").mkdir()
    source = tmp_path / "etc" / "c.yaml"
    source.write_text(
        'state_dir: state\nsources: {api: {type: http, url: "http://127.0.0.1:1/"}, host: {type: host}}'
    )
    source.chmod(0o600)
    names = ["api.latency_seconds", 'host.disk_busy_ratio{device="vda"}']
    write_csv(tmp_path / "t.csv", {"timestamp": [1.5, 2.5, 3.5]} | dict.fromkeys(names, (0.1, 0.2, 0.3)))
    write_csv(tmp_path / "v.csv", dict.fromkeys(names, (0.2, 0.9)) | {"label": [0, 1]})
    files = ["--train", tmp_path / "t.csv", "--validation", tmp_path / "v.csv"]
    tuned(*files, "--config", source, "--write", tmp_path / "out.yaml")
    before, after = load(source, live=True), load(tmp_path / "out.yaml", live=True)
    assert (after.sources, after.state_dir) == (before.sources, tmp_path / "etc" / "state")
    assert list(after.monitors["tuned"].baseline.series) == names
    assert (tmp_path / "out.yaml").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("features", [1, 2, 5])
def test_the_plot_shows_the_boundary_and_the_rows(tmp_path, features):
    image = pytest.importorskip("matplotlib.image")
    _, words = textbook(tmp_path, [f"$\\f{n}$" for n in range(features)])
    tuned(*words, "--plot", tmp_path / "out.png")
    red, _, blue, _ = image.imread(tmp_path / "out.png")[:-80].T
    assert (red - blue > 0.3).sum() > 500 and (blue - red > 0.2).sum() > 500


@pytest.mark.parametrize(
    ("validation", "message"),
    [
        ({"latency": [1], "requests": [1], "label": [0]}, "no row is labelled 1"),
        ({"latency": [1], "requests": [1]}, "no label column"),
        ({"latency": ["1 ms"], "requests": [1], "label": [1]}, "'latency' has other units"),
        ({"latency": [1], "label": [1]}, "lacks the column 'requests'"),
    ],
)
def test_unusable_validation_rows(tmp_path, validation, message):
    _, words = textbook(tmp_path)
    write_csv(tmp_path / "valid.csv", validation)
    ran = monitord("tune", *words, "--write", tmp_path / "out.yaml")
    assert ran.code == 2 and message in ran.err and not (tmp_path / "out.yaml").exists()


JUMPY = """
monitors:
  api: &usual {series: [latency], baseline: rolling, detector: zscore, threshold_scale: 0.25, for: 0s}
  load: {<<: *usual, series: [requests]}
"""
FAULTS = [(600, 620), (1300, 1320), (2400, 2420)]


def test_a_jumpy_threshold_is_raised_and_the_written_config_does_as_reported(tmp_path):
    path = write_csv(tmp_path / "in.csv", service(3000, FAULTS))
    (tmp_path / "c.yaml").write_text(JUMPY)
    result = tuned(path, "--config", tmp_path / "c.yaml", "--write", tmp_path / "out.yaml")
    assert result["trials"][0]["later"]["incident_f1"] < 1 == result["later"]["incident_f1"]
    assert (result["earlier"]["incidents"], result["later"]["incidents"]) == (2, 1)
    monitors = load(tmp_path / "out.yaml").monitors.values()
    assert [m.threshold_scale for m in monitors] == pytest.approx([0.25 * result["threshold_scale"]] * 2)
    replayed = monitord("replay", path, "--config", tmp_path / "out.yaml", "--json")
    assert json.loads(replayed.out)["measures"]["incident_f1"] == 1


def test_the_later_stretch_has_no_say(tmp_path):
    (tmp_path / "c.yaml").write_text(JUMPY)
    columns, scales = service(3000, FAULTS), []
    for _ in range(2):
        result = tuned(write_csv(tmp_path / "in.csv", columns), "--config", tmp_path / "c.yaml")
        scales.append(result["threshold_scale"])
        columns["latency"][2700:2710] *= 5
    assert scales[0] == scales[1] and result["later"]["false_pages"] > 0


def test_a_good_threshold_is_kept(tmp_path):
    ran = monitord("tune", write_csv(tmp_path / "in.csv", service()), "--write", tmp_path / "out.yaml")
    assert "Keep the threshold" in ran.out and "no labelled incident" in ran.out
    assert load(tmp_path / "out.yaml") == load(None)


def test_a_history_without_incidents_is_refused(tmp_path):
    ran = monitord("tune", write_csv(tmp_path / "in.csv", service(faults=())))
    assert ran.code == 2 and "no row is labelled 1" in ran.err


def test_a_perfect_threshold_is_replayed_only_once(tmp_path):
    result = tuned(write_csv(tmp_path / "in.csv", service()))
    assert (result["earlier"]["incident_f1"], len(result["trials"])) == (1, 1)


@pytest.mark.parametrize(("names", "shift"), [("a", 100), ("ab", 100), ("ab", 6)])
def test_the_plot_says_when_far_rows_are_drawn_nearer(tmp_path, names, shift):
    pytest.importorskip("matplotlib")
    _, words = textbook(tmp_path, names, shift)
    tuned(*words, "--plot", tmp_path / "out.svg")
    assert (tmp_path / "out.svg").read_text().count("rows beyond 30σ") == (shift > 30)


def test_the_longest_legend_fits_in_the_picture(tmp_path):
    image = pytest.importorskip("matplotlib.image")
    tuned(*textbook(tmp_path, shift=100)[1], "--plot", tmp_path / "out.png")
    assert (image.imread(tmp_path / "out.png")[:, [0, 1, 2, -3, -2, -1]] == 1).all()
