import subprocess
from pathlib import Path

import numpy as np
import pytest

from monitord.core.errors import UserError
from tests.offline.samples import START, read
from tests.servers import program

SECTIONS = """\
web;-1;2024-01-30 23:59:00 UTC;LINUX-RESTART\t(2 CPU)
# hostname;interval;timestamp;CPU;%user;%idle
web;60;2024-01-31 00:00:00 UTC;-1;1.50;98.50
web;60;2024-01-31 00:01:00 UTC;-1;2.50;97.50
# hostname;interval;timestamp;IFACE;rxkB/s
web;60;2024-01-31 00:00:00 UTC;lo;3.00
web;60;2024-01-31 00:01:00 UTC;lo;4.00
web;60;2024-01-31 00:01:00 UTC;eth0;5.00
"""


@pytest.mark.parametrize("mark", ".,")
def test_sections_and_devices_are_joined_by_time(tmp_path, mark):
    got = read(tmp_path / "sa", SECTIONS.replace(".", mark))
    assert got.keys == ['%user{cpu="all"}', '%idle{cpu="all"}', 'rxkB/s{iface="lo"}', 'rxkB/s{iface="eth0"}']
    assert got.times == [START, START + 60]
    np.testing.assert_array_equal(got.values, [[1.5, 98.5, 3, np.nan], [2.5, 97.5, 4, 5]])


def test_the_horizontal_form_is_refused(tmp_path):
    with pytest.raises(UserError, match="without -h"):
        read(tmp_path / "sa", SECTIONS.replace("%idle", "%idle[...]"))


def test_everything_that_real_sysstat_reports(tmp_path):
    sadf, sadc = program("sadf"), Path("/usr/lib/sysstat/sadc")
    subprocess.run(
        [sadc if sadc.exists() else program("sadc"), "-S", "XALL", "1", "2", tmp_path / "sa"], check=True
    )
    iso, unix = (
        read(tmp_path / "out", subprocess.check_output([sadf, flags, tmp_path / "sa", "--", "-A"]))
        for flags in ("-d", "-dU")
    )
    assert (iso.keys, iso.times) == (unix.keys, unix.times)
    assert 0 <= iso.values[0, iso.keys.index('%idle{cpu="all"}')] <= 100
    assert {"kbmemfree", 'rxkB/s{iface="lo"}'} < set(iso.keys) and len(iso.times) == 1


def test_restarts_comments_interrupts_and_names_that_two_sections_share(tmp_path):
    stamp = "2024-01-31 00:01:00 UTC"
    got = read(
        tmp_path / "sa",
        f"""{SECTIONS}web;-1;{stamp};COM deploy 7
# hostname;interval;timestamp;INTR;CPU*
web;60;{stamp};sum;30.00;10.00;20.00
# hostname;interval;timestamp;call/s;retrans/s
web;60;{stamp};1.00;2.00
# hostname;interval;timestamp;atmptf/s;estres/s;retrans/s
web;60;{stamp};3.00;4.00;5.00
# hostname;interval;timestamp;manufact;product;BUS;idvendor;idprod;maxpower
web;60;{stamp};Linux;hub;1;1d6b;2;0
""",
    )
    assert dict(zip(got.keys[4:], got.values[1, 4:], strict=True)) == {
        'intr/s{intr="sum"}': 30,
        "call/s": 1,
        "retrans/s": 2,
        "atmptf/s": 3,
        "estres/s": 4,
        'retrans/s{section="atmptf/s"}': 5,
    }
