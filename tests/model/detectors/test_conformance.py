"""What every detector must do. A new entry in `DETECTORS` inherits all of it."""

import numpy as np
import pytest

from monitord.core.settings import Duration
from monitord.engine.catalogue import Origin
from monitord.engine.settings import SeriesSettings
from monitord.model.detectors import DETECTORS
from monitord.model.detectors.adaptive.detector import AdaptiveSettings
from tests.model.detectors.rigs import STEP_S, Alone, Run, baseline_named, noise, settings_of

LEARNED = 320  # rows


@pytest.fixture(params=DETECTORS)
def detector(request):
    return settings_of(request.param)


@pytest.fixture(params=["rolling", "seasonal"])
def baseline(request):
    return baseline_named(request.param)


def with_fault(rows=LEARNED + 80, series=3, size=150.0):
    values = noise(rows, series)
    values[LEARNED + 5 : LEARNED + 25, 1] += size
    return values


def learned(detector, **monitor):
    run = Run(detector, **monitor)
    run.feed(noise(LEARNED))
    return run


def test_scoring_changes_nothing(detector):
    alone = Alone(detector, 3).learn((noise(LEARNED) - 100) / 5)
    before, rows = alone.state(), alone.rows([[0.5, 30, np.nan], [1, 2, 3]])
    first = alone.detector.score(rows)
    first.band(slice(None)) if first.band else alone.detector.reach(rows, np.array([5.0]))
    alone.detector.density(rows, np.array([5.0]))
    assert alone.state() == before
    np.testing.assert_array_equal(alone.detector.score(rows).strangeness, first.strangeness)


def test_strangeness_grows_without_bound(detector):
    alone = Alone(detector, 3).learn((noise(LEARNED) - 100) / 5)
    near, far, farther = (alone.score([0.1, z, 0.1]).strangeness[0, 0] for z in (10, 1e3, 1e5))
    assert 0 < 1.2 * near < far < farther / 1.2


def test_no_score_while_learning_and_one_soon_after(detector, baseline):
    score = Run(detector, baseline=baseline).feed(noise(200)).score
    assert np.isnan(score[:90]).all()
    assert np.isfinite(score[112:]).all()


def test_a_fault_fires_names_its_series_and_resolves(detector, baseline):
    said = Run(detector, baseline=baseline).feed(with_fault())
    assert not said.firing[: LEARNED + 5].any()
    assert said.firing[LEARNED + 6 : LEARNED + 25].all()
    assert said.causes[LEARNED + 10][0] == "s1"
    assert not said.firing[-1]


def test_normal_noise_is_quiet(detector):
    assert not Run(detector).feed(noise(1500, seed=1)).firing.any()


def test_rows_one_by_one_get_the_same_scores_as_all_at_once(detector, baseline):
    values = with_fault()
    values[200:210, 0] = values[300, :] = np.nan
    run = Run(detector, baseline=baseline)
    one_by_one = [run.feed(row[None]).score[0] for row in values]
    np.testing.assert_allclose(one_by_one, Run(detector, baseline=baseline).feed(values).score, rtol=1e-9)


def test_a_second_run_gives_the_very_same_scores(detector):
    np.testing.assert_array_equal(*(Run(detector).feed(with_fault()).score for _ in range(2)))


@pytest.mark.parametrize(("scale", "offset"), [(1e-3, 0), (1, 1e12)])
def test_units_and_offsets_change_no_verdict(detector, baseline, scale, offset):
    plain = Run(detector, baseline=baseline).feed(with_fault())
    moved = Run(detector, baseline=baseline).feed(with_fault() * scale + offset)
    np.testing.assert_array_equal(moved.firing, plain.firing)
    if not (offset and isinstance(detector, AdaptiveSettings)):  # It judges a change by its share.
        np.testing.assert_allclose(moved.score, plain.score, rtol=0.1, atol=0.05)


def test_the_other_series_are_judged_while_one_is_missing(detector):
    values = with_fault(size=400)
    values[LEARNED - 40 :, 0] = np.nan
    values[np.random.default_rng(0).random(len(values)) < 0.2, 2] = np.nan
    said = Run(detector).feed(values)
    assert np.isfinite(said.score[112:]).all()
    assert not said.firing[:LEARNED].any()
    assert said.firing[LEARNED + 10]


def test_a_row_with_nothing_in_it_has_no_score(detector):
    assert np.isnan(learned(detector).feed(np.full((3, 3), np.nan)).score).all()


def test_wild_values_spoil_nothing(detector):
    values = with_fault(size=3000)
    values[150:156, 1] = [np.inf, -np.inf, 1e308, 1e99, -1e99, np.nan]
    said = Run(detector).feed(values)
    assert not said.firing[LEARNED]
    assert said.firing[LEARNED + 10]


@pytest.mark.parametrize("level", [0.0, 0.3, 1e12])
def test_constant_input_is_quiet_until_it_jumps(detector, baseline, level):
    values = np.full((260, 2), level)
    values[250:, 0] += 1000
    said = Run(detector, baseline=baseline).feed(values)
    assert (said.score[112:250] <= 0.5).all()
    assert said.firing[-1]
    assert said.causes[-1] == ["s0"]


def test_a_duplicated_and_a_constant_series_do_no_harm(detector):
    values = with_fault()
    said = Run(detector).feed(np.column_stack([values, values[:, 0], np.ones(len(values))]))
    assert not said.firing[:LEARNED].any()
    assert said.firing[LEARNED + 10]


@pytest.mark.parametrize("traits", [SeriesSettings(direction="down"), SeriesSettings(min_change=200)])
def test_a_departure_that_does_not_matter_is_quiet(detector, traits):
    assert not Run(detector, series={"s1": traits}).feed(with_fault()).firing.any()


def test_the_harmful_direction_still_fires(detector):
    assert Run(detector, series={"s1": SeriesSettings(direction="up")}).feed(with_fault()).firing.any()


def test_a_long_outage_is_not_learned(detector):
    assert learned(detector).feed(noise(380, seed=1) + np.array([0, 400, 0])).firing[1:].all()


def test_a_level_that_the_baseline_accepts_stops_firing(detector, baseline):
    run = learned(detector, baseline=baseline, accept_after=Duration(3600))
    said = run.feed(noise(400, seed=1) + np.array([0, 150, 0]))
    assert said.firing[5]
    assert not said.firing[-150:].any()


def test_accepting_on_command_takes_effect_at_once(detector, baseline):
    run, shift = learned(detector, baseline=baseline), np.array([0, 400, 0])
    assert run.feed(np.full((20, 3), 100) + shift).firing[-1]
    run.engine.accept("m")
    assert not run.feed(noise(60, seed=1) + shift).firing.any()


def test_a_reset_starts_the_learning_again(detector):
    run = learned(detector)
    run.engine.reset("m")
    said = run.feed(noise(200, seed=1) * 40)
    assert np.isnan(said.score[:80]).all()
    assert np.isfinite(said.score[-50:]).all()
    assert not said.firing.any()


def test_the_band_ends_near_where_one_series_alone_alerts(detector):
    run = learned(detector)
    run.feed(np.full((1, 3), 100.0) + np.array([0, 1, 0]))
    bands = run.view().bands
    reach = bands.alerts_above[1] - bands.expected[1]
    assert 10 < reach < 150
    inside, outside = ([[100, bands.expected[1] + share * reach, 100]] for share in (0.7, 1.4))
    assert run.feed(inside).score[0] < 1
    assert run.feed(outside * 6).firing.any()


def test_memory_stops_growing(detector):
    run = Run(detector)
    run.feed(noise(1000))
    early = run.state_bytes()
    run.feed(noise(2500, seed=1))
    assert run.state_bytes() <= 1.25 * early


def test_saved_state_goes_on_as_if_nothing_had_happened(detector, baseline, tmp_path):
    values, whole = with_fault(600), Run(detector, baseline=baseline)
    whole.feed(values[: LEARNED + 11])
    restored = Run(detector, baseline=baseline)
    restored.restore(whole, tmp_path / "state")
    rest = values[LEARNED + 11 :]
    np.testing.assert_array_equal(restored.feed(rest).score, whole.feed(rest).score)


def test_saved_state_finds_its_series_in_other_slots(detector, tmp_path):
    keys = [f'{name}{{host="{host}"}}' for host in "ab" for name in ("x", "y")]
    values = with_fault(series=4) * np.array([1, 10, 100, 1000])
    whole, restored = (Run(detector, by=("host",)) for _ in range(2))
    whole.feed(values[:LEARNED], keys)
    restored.feed(values[:1, ::-1], keys[::-1])
    restored.restore(whole, tmp_path / "state")
    expected, got = (run.feed(values[LEARNED:], keys).scores for run in (whole, restored))
    np.testing.assert_allclose(got[:, ::-1], expected, rtol=1e-6)


def test_groups_are_judged_apart(detector):
    keys = ['x{host="a"}', 'y{host="a"}', 'x{host="b"}', 'y{host="b"}', 'z{host="b"}']
    scores = Run(detector, by=("host",)).feed(with_fault(series=5), keys).scores[LEARNED + 6 : LEARNED + 25]
    assert (scores[:, 0] > 1).all()
    assert (scores[:, 1] < 1).all()


def test_a_series_that_joins_blinds_nobody_and_is_soon_judged(detector):
    run, values = learned(detector), noise(200, 4, seed=1)
    values[10:15, 0] += 150
    values[150:160, 3] += 150
    said = run.feed(values)
    assert np.isfinite(said.score).all()
    assert said.firing[12] and not said.firing[40:150].any()
    assert said.firing[155] and said.causes[155][0] == "s3"


def test_a_series_in_a_used_slot_inherits_nothing(detector):
    run = learned(detector)
    assert not run.feed(noise(450, 2, seed=1)).firing.any()  # long enough for the third to expire
    values = noise(200, seed=2) * np.array([1, 1, 1e6])
    values[190:, 2] *= 3
    said = run.feed(values, ["s0", "s1", "new"])
    assert not said.firing[:190].any()
    assert said.causes[-1][0] == "new" and said.firing[-1]


def test_a_slower_source_is_judged_with_the_rest(detector):
    values = noise(700)
    values[680:, 2] += 150
    values[np.arange(700) % 4 > 0, 2] = np.nan
    said = Run(detector, origins={"s2": Origin(interval_s=4 * STEP_S)}).feed(values)
    assert not said.firing[:680].any()
    assert said.firing[682:].all()


def test_a_monitor_with_no_series_can_be_run_and_viewed(detector):
    run = Run(detector, exclude=("*",))
    assert np.isnan(run.feed(noise(40)).score).all()
    assert np.isnan(run.view().score).all()


@pytest.mark.parametrize(
    ("name", "threshold"),
    [
        ("gaussian", {"epsilon": 1e-8}),
        ("zscore", {"threshold": 3.0}),
        ("mad", {"threshold": 3.5}),
        ("iqr", {"threshold": 1.5}),
        ("grubbs", {"alpha": 0.05}),
        ("mahalanobis", {"threshold": 4.0}),
        ("isolation_forest", {"contamination": 0.01}),
        ("one_class_svm", {"nu": 0.01}),
        ("lof", {"threshold": 1.5}),
        ("dbscan", {"eps": 1.0}),
    ],
)
def test_a_textbook_threshold_flags_a_fault_and_leaves_room_to_resolve(name, threshold):
    settings = settings_of(name, **threshold)
    assert not settings.calibrated() and settings_of(name).calibrated()
    score = Run(settings).feed(with_fault(900)).score
    assert (score[LEARNED + 5 : LEARNED + 25] > 1).all()
    assert (score[600:] > 0.7).mean() < 0.2
