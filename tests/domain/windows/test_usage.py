"""Usage stays small however busy an agent is, and what it rounds goes against the agent."""

from hypothesis import given, settings
from hypothesis import strategies as st

from chalicelib.domain.money import MAX_AMOUNT, Money
from chalicelib.domain.text import DAY, HOUR
from chalicelib.domain.windows.usage import Usage
from chalicelib.gate.core import records

START = 1_798_027_200
payments = st.tuples(st.integers(0, 2 * HOUR), st.integers(1, 10**6), st.booleans())


@settings(deadline=None, max_examples=50)
@given(st.lists(payments, min_size=60, max_size=120))
def test_usage_never_counts_less_than_was_spent_nor_more_than_ever_was(steps):
    usage, now, standing = Usage(), START, []
    for gap, amount, fails in steps:
        now += gap
        usage = usage.spending(Money(amount, "usd"), now)
        standing.append((now, amount))
        if fails:
            at, released = standing.pop(len(standing) // 2)
            usage = usage.releasing(Money(released, "usd"), at)
        in_window = sum(amount for at, amount in standing if at > now - DAY)
        assert in_window <= usage.spent("usd", now) <= sum(amount for _, amount in standing)
    assert usage.spent("usd", now + DAY) == 0


def test_a_busy_agents_usage_stays_under_2_kb_and_rounds_by_about_an_hour():
    usage = Usage(open_holds=1000)
    for now in range(START, START + 3 * DAY, 60):
        usage = usage.spending(Money(MAX_AMOUNT // 1440, "usd"), now)

    assert len(records.encode(records.usage("a"), usage, "v").body) < 2048
    assert 1440 <= usage.spent("usd", now) / (MAX_AMOUNT // 1440) <= 1440 + 75
