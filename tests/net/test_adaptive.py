import pytest

from tests.net.simulation import Model, at_once, bucket, by_chance, each_call, run, unlimited, until, window


@pytest.mark.parametrize("concurrency", [8, 200])
@pytest.mark.parametrize("retry_after", [1, None])
@pytest.mark.parametrize("rule", [lambda: window(50), lambda: bucket(50, 50), lambda: bucket(50, 5)])
def test_an_undeclared_rate_is_found(rule, retry_after, concurrency):
    server = Model(rule(), retry_after=retry_after, spread=0.2)
    assert run(server, 1000, concurrency) == []
    assert server.rate(start=5) >= 0.85 * 50
    assert len(server.refused) < min(100, concurrency + 70)


@pytest.mark.parametrize("latency", [0.01, 0.05, 0.3, 1])
@pytest.mark.parametrize("rule", [lambda: window(50), lambda: bucket(50, 50)])
def test_a_generous_concurrency_costs_few_refusals(rule, latency):
    server = Model(rule(), latency=latency)
    assert run(server, 1000, 200) == []
    assert server.rate(start=5) >= 0.9 * 50
    assert len(server.refused) < 100


@pytest.mark.parametrize(("concurrency", "within"), [(32, 0.005), (200, 0.07), (5000, 0.2)])
def test_without_a_limit_all_requests_are_out_in_a_moment(concurrency, within):
    server = Model(latency=1)
    run(server, concurrency, concurrency)
    assert (server.peak_in_flight, server.accepted[-1] < within) == (concurrency, True)


@pytest.mark.parametrize(("status", "retry_after"), [(429, 1), (429, None), (503, None), (529, 1)])
@pytest.mark.parametrize("latency", [0.2, 5])
def test_an_undeclared_concurrency_is_found(status, retry_after, latency):
    server = Model(at_once(10), status=status, retry_after=retry_after, latency=latency, spread=0.5)
    assert run(server, 600, 64) == []
    assert server.rate() >= 0.85 * 10 / latency
    assert len(server.refused) < 150


def test_a_minute_long_window_with_no_retry_after_loses_nothing():
    server = Model(window(30, 60), retry_after=None, latency=5, spread=0.5)
    assert run(server, 300, 8) == []
    assert server.rate() >= 0.85 * 0.5
    assert len(server.refused) < 150


def test_a_bucket_that_holds_a_minutes_worth_is_not_mistaken_for_a_high_rate():
    server = Model(bucket(10, 600), latency=1, spread=0.5)
    assert run(server, 2000, 64) == []
    assert server.rate(start=30) >= 0.85 * 10
    assert len(server.refused) < 150


@pytest.mark.parametrize("rule", [lambda: window(20), lambda: at_once(2)])
def test_the_full_pace_returns_when_a_limit_lifts(rule):
    server = Model(until(10, rule()), latency=0.2)
    run(server, 2500, 32)
    assert server.rate(2, 10) < 25
    assert server.rate(start=22) > 150


def test_a_limit_that_falls_is_found_again():
    server = Model(until(10, window(100), window(20)))
    assert run(server, 1800, 32) == []
    assert server.rate(start=25) >= 0.85 * 20
    assert sum(at > 25 for at in server.refused) < 40


def test_everyone_pauses_for_the_first_retry_after():
    server = Model(until(1, unlimited, until(1.02, by_chance(1))), retry_after=3, spread=0.9)
    run(server, 400, 8)
    first = server.refused[0]
    assert not [at for at in server.accepted + server.refused if first + 0.01 < at < first + 3]


def test_headers_spare_refusals():
    told, untold = Model(window(50), tells_remaining=True), Model(window(50))
    run(told, 1000, 8)
    run(untold, 1000, 8)
    assert len(told.refused) < len(untold.refused) / 2
    assert told.rate() >= 0.95 * 50


@pytest.mark.parametrize("rule", [lambda: by_chance(0.3), lambda: each_call(1), lambda: each_call(2)])
@pytest.mark.parametrize("retry_after", [1, None])
def test_refusals_that_have_nothing_to_do_with_pace_do_not_stall_a_run(rule, retry_after):
    server = Model(rule(), retry_after=retry_after)
    assert run(server, 1000, 16) == []
    assert server.rate() > 4
