"""How a node is told of its Redis, and how much it asks of it."""

import collections

import pytest

from support import HOST, UNHURRIED, T, eventually
from support.cluster import FIXED, HAS_CLUSTER, MOVING, OLD, assert_play, finish, pair
from support.redis import Sentinel, sentinel_url

SECRET = "horse-battery"
needs_cluster = pytest.mark.skipif(not HAS_CLUSTER, reason="built without Redis")


@pytest.mark.smoke
@pytest.mark.skipif(HAS_CLUSTER, reason="built with Redis")
def test_the_stub_refuses_to_be_a_node(server):
    refusal = server.refusal("--cluster", f"redis://{HOST}:{server.tls_port}", "--public-host", HOST)
    assert "this build has no" in refusal


@needs_cluster
def test_bad_settings_are_named(server):
    there = f"{HOST}:{server.tls_port}"
    good = "--cluster", f"redis://{there}", "--public-host", HOST
    for url in (
        there, f"http://{there}", "redis://", f"redis://{HOST}:0", f"redis://{HOST}:65536", f"redis://{HOST}:x",
        f"redis://{there},{there}", f"redis+sentinel://{there}", f"redis+sentinel://{there}/",
        "redis+sentinel:///master", f"redis://:{SECRET}@{there}",
    ):
        assert "cluster" in server.refusal(*good, "--cluster", url), url
    assert "public-host" in server.refusal(*good[:2])
    assert "absent" in server.refusal(*good, "--cluster-passwordfile", server.home / "absent")
    assert "empty" in server.refusal(*good, "--cluster-passwordfile", server.write("empty", ""))
    assert "cluster-port" in server.refusal(*good, "-p", "off", "--proxy-port", server.proxy_port)
    server.write("cluster.node", "junk\n")
    assert "cluster.node" in server.refusal(*good)


@pytest.mark.parametrize("how", ["password", "user", "sentinel", "open sentinel"])
def test_the_password(cluster, scratch, how):
    cluster.redis.kill()
    if how == "user":
        cluster.redis.start(f"user game on >{SECRET} ~imperium:* &imperium* +@all", password="another")
    else:
        cluster.redis.start(password=SECRET)
    if "sentinel" in how:
        sentinel = cluster.service(Sentinel, "sentinel")
        cluster.url = sentinel_url(sentinel.watch(cluster.redis, password=SECRET if how == "sentinel" else None))
    file = scratch / "redis.password"
    file.write_text(f"game {SECRET}\n" if how == "user" else f"{SECRET}\n")
    a, b = cluster.start(2, "--cluster-passwordfile", file)
    assert_play(*pair(a.player("ann"), b.player("bob")))
    assert SECRET not in a.log() + a.printed()


def test_a_wrong_password_is_logged_and_the_node_serves_alone(cluster):
    (node,) = cluster.start(1)
    node.stop(), cluster.redis.kill()
    cluster.redis.start(password=SECRET)
    node.start("--cluster-passwordfile", node.write("redis.password", "guess-work\n"))
    eventually(lambda: "WRONGPASS" in node.log() and node.is_degraded())
    assert_play(*node.match())
    assert node.connect().login("ann") == T.NameTaken and "guess-work" not in node.log()


def cost(redis, action):
    """The commands that Redis runs because of `action`, and whatever heartbeats fall into that time."""
    before = collections.Counter(redis.calls())
    action()
    return collections.Counter(redis.calls()) - before


def test_commands_do_not_grow_with_the_number_of_players(cluster):
    a, b = cluster.start(2, *UNHURRIED)
    names = (f"player {number}" for number in range(10**6))

    def log_in(count):
        for node in [a, b] * (count // 2):
            node.player2(next(names), games=2)

    def play():
        for kind in [OLD, FIXED, MOVING] * 10:
            finish(*pair(a.player2(next(names)), b.enter(kind, next(names))))

    def idle():
        before = cluster.redis.calls()["publish"]
        eventually(lambda: cluster.redis.calls()["publish"] >= before + 4, 0.05)

    def costs():
        return [cost(cluster.redis, action).total() for action in (idle, lambda: log_in(100), play)]

    few = costs()
    log_in(1000)
    many = costs()
    print(few, many)
    assert all(after <= before * 1.5 + 30 for before, after in zip(few, many))
