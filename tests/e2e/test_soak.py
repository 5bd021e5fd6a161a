"""A moment of scripts/soak, to keep it working. Only a long run can judge memory."""

from support.soak import Soak


def test_the_well_behaved_are_served_among_all_the_others(server, certificate):
    soak = Soak(server, certificate)
    soak.run(2)
    for what in "matches", "reliable messages", "datagrams received", "slow readers", "resets", "reloads":
        assert soak.churn.counts[what] > 0, what
