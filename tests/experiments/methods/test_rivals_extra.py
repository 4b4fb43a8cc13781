import sys

import pytest

from wmdl_study.experiments.catalogue import build
from wmdl_study.experiments.config import StudyError


@pytest.mark.parametrize("target", ["econml_peers.LinearPeer", "econml_interval.TargetInterval"])
def test_a_rival_without_its_library_names_the_extra(monkeypatch, target):
    monkeypatch.setitem(sys.modules, "econml", None)
    with pytest.raises(StudyError, match=r"set up rival: EconML is not installed.*\[rivals\]"):
        build("rival", {"_target_": f"wmdl_study.experiments.methods.{target}"})
