from hypothesis import given
from hypothesis import strategies as st

from service.public import rates
from service.public.rates import Rate
from tests.servers import Clock


@given(st.lists(st.sampled_from([0, 0, 0, 0.25, 1, 30]), max_size=100))
def test_no_stretch_of_time_admits_more_than_the_allowance_and_what_was_regained(pauses):
    rate, admitted = Rate(4, 8, clock := Clock()), []
    for pause in pauses:
        clock.now += pause
        if not rate.wait("ada"):
            admitted.append(clock.now)
    for first, began in enumerate(admitted):
        for count, ended in enumerate(admitted[first:], 1):
            assert count <= 4 + (ended - began) / 2


def test_the_wait_is_exact_and_a_refusal_does_not_lengthen_it(clock):
    rate = Rate(3, 12, clock)
    assert [rate.wait("ada") for _ in range(5)] == [0, 0, 0, 4, 4]
    assert rate.wait("bob") == 0
    clock.now += 4
    assert [rate.wait("ada") for _ in range(2)] == [0, 4]


def test_a_crowd_pushes_out_the_absent_and_not_one_who_keeps_calling(clock, monkeypatch):
    monkeypatch.setattr(rates, "MOST_CALLERS", 3)
    rate = Rate(1, 60, clock)
    assert not any(map(rate.wait, ["absent", "eager"]))
    for number in range(10):
        assert not rate.wait(str(number))
        assert rate.wait("eager")
    assert not rate.wait("absent")
