import re

import pytest
import yaml

from monitord.cli.shipped import Shipped, print_file
from monitord.config import load
from monitord.core.errors import UserError


@pytest.mark.parametrize("name", Shipped)
def test_each_file_is_printed_or_written_but_overwrites_nothing(name, tmp_path, capsys):
    print_file(name)
    print_file(name, tmp_path / "file")
    text = capsys.readouterr().out
    assert "[Service]" in text if name == Shipped.UNIT else isinstance(yaml.safe_load(text), dict)
    assert (tmp_path / "file").read_text() == text
    with pytest.raises(UserError, match="exists"):
        print_file(name, tmp_path / "file")


def test_the_example_is_the_default_config_and_all_its_examples_are_valid(tmp_path):
    print_file(Shipped.CONFIG, path := tmp_path / "m.yaml")
    assert load(path) == load(None, live=True)
    path.write_text(re.sub(r"(?m)^( *)# ", r"\1", path.read_text()))
    assert list(load(path).monitors) == ["host", "api", "traffic", "fleet", "textbook"]
