import pytest
from units import behave

from coverslip import RunError
from coverslip.runtime.hardware import memory_bytes
from coverslip.runtime.workers import Seat, Workers, seats


def test_a_crash_a_hang_or_an_error_costs_one_unit(caplog):
    with Workers([Seat("cpu", 1)], silence=3) as workers:
        found = dict(workers.map(behave, ["first", "refuse", "bug", "second", "crash", "hang", "third"], "Testing"))
    assert found["first"] == found["second"] != found["third"]
    assert (found["refuse"].bad_input, found["bug"].bad_input) == (True, False)
    assert "crashed" in found["crash"].reason
    assert "no progress" in found["hang"].reason
    assert "did third" in caplog.text


def test_a_failure_that_is_no_units_fault_stops_the_run():
    with Workers([Seat("cpu", 1)]) as workers, pytest.raises(RunError, match="fatal"):
        list(workers.map(behave, ["fatal", "never"], "Testing"))


def test_every_gpu_gets_workers(monkeypatch):
    monkeypatch.setenv("COVERSLIP_DEVICE", "cuda:0,cuda:1,cuda:2")
    monkeypatch.setenv("COVERSLIP_THREADS", "24")
    places = seats(100, bytes_each=1, threads_each=4)
    assert sorted((seat.device, seat.threads) for seat in places) == sorted([(f"cuda:{n}", 4) for n in range(3)] * 2)
    with Workers(places[:3]) as workers:
        assert {device for _, (_, device) in workers.map(behave, "abc", "Testing")} == {"cuda:0", "cuda:1", "cuda:2"}


def test_memory_limits_the_workers_and_they_share_its_cores(monkeypatch):
    monkeypatch.setenv("COVERSLIP_DEVICE", "cpu")
    monkeypatch.setenv("COVERSLIP_THREADS", "8")
    assert seats(100, bytes_each=1 << 50) == seats(1, bytes_each=1) == [Seat("cpu", 8, memory_bytes())]
