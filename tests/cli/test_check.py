import pytest

from tests.running import command


def test_a_valid_file_is_summed_up_with_warnings_for_files_that_are_not_there(tmp_path):
    (tmp_path / "m.yaml").write_text("sources: {web: {type: access_log, path: absent.log, interval: 1m}}")
    done = command("check", tmp_path / "m.yaml")
    assert done.returncode == 0
    assert "source web: access_log, every 1m\nmonitor web: web.*" in done.stdout
    assert "m.yaml:1: sources.web.path" in done.stderr


def test_a_config_over_column_names_is_valid_for_replay_only(tmp_path):
    (tmp_path / "m.yaml").write_text("monitors: {m: {series: [latency]}}")
    done = command("check", tmp_path / "m.yaml")
    assert (done.returncode, "`run` would refuse it" in done.stderr) == (0, True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["check", "m.yaml"], "m.yaml:2: unknown key 'lisen'; did you mean 'listen'?"),
        (["check", "absent.yaml"], "cannot read absent.yaml"),
        (["check"], "name one config file"),
        (["run", "--config", "m.yaml"], "m.yaml:2:"),
        (["run", "--interval", "5"], "--interval"),
        (["run", "--interval", "0"], "at least 10ms"),
        (["run", "--listen", "nowhere"], "listen must look like"),
        (["run", "--shard", "3/3"], "0/3, 1/3 and 2/3"),
        (["run", "--state-dir", "m.yaml"], "cannot use"),
        (["run", "--state-dir", "s", "--listen", "127.0.0.1:0", "--record", "m.yaml"], "not a recording"),
    ],
)
def test_a_mistake_ends_with_one_line_and_exit_code_2(tmp_path, words, message):
    (tmp_path / "m.yaml").write_text("interval: 1s\nlisen: 1\n")
    done = command(*words, cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr


def test_the_file_may_be_named_as_for_the_other_commands(tmp_path):
    (tmp_path / "m.yaml").write_text("interval: 1s")
    assert "m.yaml is valid" in command("check", "-c", "m.yaml", cwd=tmp_path).stdout


def test_a_mistake_elsewhere_in_the_config_does_not_hide_the_daemon(tmp_path):
    (tmp_path / "m.yaml").write_text("lisen: 1\nstate_dir: kept\n")
    assert (
        f"no daemon is running in {tmp_path / 'kept'};" in command("status", "-c", tmp_path / "m.yaml").stderr
    )
