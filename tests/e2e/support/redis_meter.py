"""What players cost a cluster's Redis, apart from the heartbeats, whose number depends on the time taken."""

from collections import Counter

from .waiting import eventually

HEARTBEAT = Counter(evalsha=1, hget=1, pexpire=1, hset=1, publish=1)


def times(count, commands):
    return Counter({name: count * calls for name, calls in commands.items()})


def finish_introductions(nodes):
    """
    Nodes that have just met go on to ask for each other's games with one heartbeat, and answer with the
    next. A changed count of players shows that a heartbeat has been heard, and a login follows the answer.
    """
    for count, node in enumerate(list(nodes) * 3, 1):
        node.player(f"early {count}")
        if count % len(nodes) == 0:
            eventually(lambda: all(each.ask("status")["clusterPlayers"] == count for each in nodes))


class Meter:
    """Counts from the moment when it is made. No node may join meanwhile."""

    def __init__(self, redis):
        self.redis, self.before = redis, Counter(redis.calls())

    def read(self):
        """The number of heartbeats, and all other commands, those within scripts too."""
        calls = Counter(self.redis.calls()) - self.before
        beats = calls["pexpire"]  # Nothing else renews a lease, and INFO never sees half of a script.
        return beats, calls - times(beats, HEARTBEAT)
