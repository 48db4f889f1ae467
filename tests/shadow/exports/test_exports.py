"""What each export can show, alone and joined with others."""

from itertools import permutations

import pytest

from tests.support.exports import (
    ANSWERS,
    BALANCE,
    SAMPLES,
    answers,
    codes,
    refusal,
    review,
    rows_accounted_for,
    rule,
    unevaluated,
    write,
    write_policy,
)

HISTORIES = ["balance_history.csv", "balance_history_resaved.csv", "itemized_balance_change.csv"]
PAYMENTS = "id,Created date (UTC),Amount,Amount Refunded,Currency,Customer ID,Refunded date (UTC)"
PAYOUTS = "id,Amount,Created (UTC),Currency,Arrival Date (UTC),Destination,Status,Type"
DISPUTES = "id,Dispute Created (UTC),Dispute Amount,Dispute Currency,Charge ID,Status"


def refund(number, charge, amount, when, kind="refund"):
    return f"txn_{number},{kind},{charge},{amount},usd,2026-11-{when}"


@pytest.mark.parametrize("name", HISTORIES)
def test_the_samples_give_their_answers(name):
    result = review(SAMPLES / name)
    assert answers(result) == ANSWERS
    assert result["summary"] == {"allow": 3, "hold": 3, "deny": 0}
    assert result["duplicates"] == [
        {"id": "txn_05", "duplicate_of": "txn_04", "same_amount": True},
        {"id": "txn_08", "duplicate_of": "txn_06", "same_amount": True},
    ]
    assert rows_accounted_for(result) == 10
    assert unevaluated(result) == {
        **dict.fromkeys(["CUSTOMER_VELOCITY", "DUPLICATE_CUSTOMER_AMOUNT", "DISPUTE_OPEN"], 6),
        **dict.fromkeys(
            ["ALREADY_REJECTED", "CUSTOMER_UNDER_REVIEW", "PRIOR_ATTEMPT_IN_FLIGHT"], 6
        ),
        **dict.fromkeys(["INQUIRY_OPEN", "MORE_THAN_PAID", "REJECTED_BEFORE"], 6),
        **dict.fromkeys(["CUSTOMER_DISPUTE_OPEN", "SHARE_ALREADY_RETURNED"], 6),
        "EXCEEDS_REFUNDABLE": 1,
    }


@pytest.mark.parametrize("names", [*permutations([*HISTORIES[1:], "payments.csv"])])
def test_overlapping_files_count_once_in_any_order(names):
    result = review(*(SAMPLES / name for name in names))
    # The payments export names the customer, whose two refunds add up.
    retry = (*ANSWERS[1][:-1], ["DUPLICATE_REFUND_WINDOW", "CUSTOMER_VELOCITY"])
    assert answers(result) == [ANSWERS[0], retry, *ANSWERS[2:]]
    assert (rows_accounted_for(result), result["warnings"]) == (22, [])


def test_the_payments_export_says_that_it_cannot_show_duplicates():
    result = review(SAMPLES / "payments.csv")
    assert answers(result) == [
        ("ch_A", 48000, "usd", 1794664960, "hold", ["OVER_APPROVAL_THRESHOLD"])
    ]
    assert "cannot show duplicates" in result["warnings"][0]
    assert "balance history" in result["warnings"][0]
    assert "DUPLICATE_REFUND_WINDOW" in unevaluated(result)


def test_a_released_authorization_is_no_refund(tmp_path):
    path = write(tmp_path, f"{PAYMENTS},Captured", "ch_A,2026-11-13 09:00,60.00,60.00,usd,,,false")
    assert review(path)["decisions"] == []


def test_the_payments_export_lends_its_customers(tmp_path):
    days = ["10 09:00", "10 10:00", "12 09:00", "13 09:00"]
    history = write(tmp_path, BALANCE, *(refund(n, f"ch_{n}", -130, d) for n, d in enumerate(days)))
    paid = (f"ch_{n},2026-11-01 09:00,600.00,130.00,usd,cus_1," for n in range(4))
    result = review(history, write(tmp_path, PAYMENTS, *paid, name="payments.csv"))
    assert [*codes(result).values()] == [
        [],
        ["DUPLICATE_CUSTOMER_AMOUNT", "CUSTOMER_VELOCITY"],
        [],
        ["CUSTOMER_VELOCITY"],
    ]
    assert result["duplicates"] == [{"id": "txn_1", "duplicate_of": "txn_0", "same_amount": True}]


def test_refunds_that_the_history_lacks_are_not_guessed_at(tmp_path):
    history = write(tmp_path, BALANCE, refund(1, "ch_A", -5, "10 09:00"))
    paid = write(tmp_path, PAYMENTS, "ch_A,2026-01-01 09:00,60,60,usd,,", name="payments.csv")
    result = review(history, paid)
    assert codes(result) == {"txn_1": []}
    assert "EXCEEDS_REFUNDABLE" in unevaluated(result)
    assert result["skipped"][0]["ids"] == ["ch_A"]


def test_a_later_dispute_does_not_count_against_an_earlier_refund(tmp_path):
    history = write(
        tmp_path,
        BALANCE,
        refund(1, "ch_A", -5, "10 09:00"),
        refund(2, "ch_A", -5, "15 09:00"),
        refund(3, "ch_B", -5, "15 09:00"),
        refund(4, "ch_C", -5, "15 09:00"),
    )
    disputes = write(
        tmp_path,
        DISPUTES,
        "dp_1,2026-11-12 09:00,60.00,usd,ch_A,Needs response",
        "dp_2,2026-11-12 09:00,60.00,usd,ch_B,won",
        name="disputes.csv",
    )
    result = review(history, disputes)
    assert [*codes(result).values()] == [[], ["DISPUTE_OPEN", "DUPLICATE_REPEAT"], [], []]
    # Nothing says whether dp_2 had been won by the 15th.
    assert unevaluated(result)["DISPUTE_OPEN"] == 1


def test_the_older_payments_export_has_disputes_and_no_refund_dates(tmp_path):
    header = "id,Created (UTC),Amount,Amount Refunded,Currency,Dispute Status,Dispute Date (UTC)"
    paid = write(tmp_path, header, "ch_A,2026-11-01 09:00,60,5,usd,under_review,2026-11-02 09:00")
    history = write(tmp_path, BALANCE, refund(1, "ch_A", -5, "10 09:00"), name="history.csv")
    assert codes(review(paid, history)) == {"txn_1": ["DISPUTE_OPEN"]}
    assert "no date" in review(paid)["warnings"][0]


def test_a_refund_stops_counting_when_it_fails_and_not_before(tmp_path):
    history = write(
        tmp_path,
        BALANCE,
        refund(0, "ch_A", 60, "01 09:00", "charge"),
        refund(1, "ch_A", -60, "10 09:00"),
        refund(2, "ch_A", 60, "10 11:00", "refund_failure"),
        refund(3, "ch_A", -60, "10 12:00"),
        refund(4, "ch_B", -20, "10 09:00"),
        refund(5, "ch_B", -10, "10 10:00"),
        refund(6, "ch_B", 20, "10 11:00", "refund_failure"),
    )
    duplicate = ["DUPLICATE_REFUND_WINDOW"]
    result = review(history)
    assert codes(result) == {"txn_1": [], "txn_3": [], "txn_4": [], "txn_5": duplicate}
    assert result["duplicates"] == []


def test_rows_of_one_minute_keep_their_order(tmp_path):
    rows = [refund(n, "ch_A", -5, day) for n, day in (("a", "10 09:00"), ("z", "10 09:00"))]
    result = review(write(tmp_path, BALANCE, *rows, refund(0, "ch_B", -5, "09 09:00")))
    assert result["duplicates"] == [{"id": "txn_a", "duplicate_of": "txn_z", "same_amount": True}]


def test_the_payouts_export_lends_its_destinations(tmp_path):
    history = write(
        tmp_path,
        BALANCE,
        refund(1, "po_1", -50, "10 09:00", "transfer"),
        refund(2, "po_2", -50, "10 10:00", "payout"),
        refund(3, "tr_1", -50, "10 11:00", "transfer"),
    )
    payouts = write(
        tmp_path,
        f"{PAYOUTS},Automatic",
        "po_1,50.00,2026-11-10 09:00,usd,2026-11-12 00:00,ba_1,paid,bank_account,false",
        "po_2,50.00,2026-11-10 10:00,usd,2026-11-12 00:00,ba_2,paid,bank_account,false",
        "po_3,60.00,2026-11-11 10:00,usd,2026-11-12 00:00,ba_2,paid,bank_account,false",
        "po_4,70.00,2026-11-12 10:00,usd,2026-11-12 00:00,ba_2,paid,bank_account,true",
        name="payouts.csv",
    )
    alone, joined = review(history), review(payouts, history)
    assert codes(alone) == {"txn_1": [], "txn_2": ["DUPLICATE_WINDOW"], "txn_3": []}
    assert [d["action"] for d in alone["decisions"]] == ["payout", "payout", "transfer"]
    assert (unevaluated(alone)["NEW_PAYEE"], unevaluated(alone)["DUPLICATE_WINDOW"]) == (3, 1)
    assert codes(joined) == {
        "txn_1": ["NEW_PAYEE"],
        "txn_2": ["NEW_PAYEE"],
        "txn_3": [],
        "po_3": [],
    }
    assert rows_accounted_for(joined) == 7


def test_a_refunds_export_is_not_counted_on_top_of_the_history(tmp_path):
    history = write(tmp_path, BALANCE, *(refund(n, "ch_A", -5, "10 09:00") for n in (1, 2)))
    rows = (f"re_{n},5.00,usd,2026-11-10 09:00:1{n},ch_A" for n in (1, 2, 3))
    refunds = write(tmp_path, "id,Amount,Currency,Created (UTC),Charge ID", *rows, name="r.csv")
    assert len(review(history, refunds)["decisions"]) == 3


def test_without_charge_ids_duplicates_are_not_evaluated(tmp_path):
    path = write(
        tmp_path,
        "balance_transaction_id,created_utc,currency,gross,reporting_category,source_id",
        "txn_1,2026-11-10 09:00:00,usd,-5.00,refund,re_1",
        "txn_2,2026-11-10 09:01:00,usd,-5.00,refund,re_2",
    )
    result = review(path)
    assert [decision["target"] for decision in result["decisions"]] == [None, None]
    assert unevaluated(result)["DUPLICATE_REFUND_WINDOW"] == 2


def test_files_that_disagree_or_cannot_be_joined_are_refused(tmp_path):
    first = write(tmp_path, BALANCE, refund(1, "ch_A", -5, "10 09:00"))
    edited = write(tmp_path, BALANCE, refund(1, "ch_A", -6, "10 09:00"), name="edited.csv")
    nameless = write(tmp_path, BALANCE[3:], "refund,ch_A,-5,usd,2026-11-10 09:00", name="n.csv")
    assert "`txn_1` is $6.00 here, but $5.00" in refusal(first, edited)
    assert "would count twice" in refusal(first, nameless)
    assert codes(review(nameless)) == {"line 2": []}


def test_a_metadata_column_gives_each_agent_its_own_cap(tmp_path):
    rows = [refund(n, f"ch_{n}", -250, f"10 0{n}:00") + f",{'ab'[n % 2]}" for n in range(6)]
    path = write(tmp_path, f"{BALANCE},Bot (metadata)", *rows)
    as_one, apart = review(path), review(path, "--agent-column", "bot")
    assert (as_one["summary"]["hold"], apart["summary"]["hold"]) == (2, 0)
    assert "one agent" in as_one["assumptions"][0] and "2 named agents" in apart["assumptions"][0]
    assert "Did you mean `bot`?" in refusal(path, "--agent-column", "bots")


def test_a_rule_reads_metadata_only_where_there_is_a_column(tmp_path):
    policy = write_policy(
        tmp_path,
        rules=[
            rule("NO_TICKET", {"==": [{"var": "metadata.ticket"}, ""]}, "deny"),
            rule("GIFT", {"==": [{"var": "charge.metadata.kind"}, "gift"]}),
            rule("NOT_VIP", {"!=": [{"var": "customer.metadata.tier"}, "vip"]}),
            rule("OLD", {">": [{"var": "charge.age_days"}, 10]}),
        ],
    )
    path = write(
        tmp_path,
        f"{BALANCE},ticket (metadata),kind (metadata)",
        refund(0, "ch_A", 60, "01 09:00", "charge") + ",,gift",
        refund(1, "ch_A", -5, "10 09:00") + ",4821,",
        refund(2, "ch_A", -5, "12 09:00") + ",,",
    )
    result = review(path, "--policy", policy)
    assert codes(result) == {
        "txn_1": ["GIFT"],
        "txn_2": ["NO_TICKET", "DUPLICATE_REPEAT", "GIFT", "OLD"],
    }
    assert unevaluated(result)["NOT_VIP"] == 2


def test_rows_before_since_fill_the_windows_and_are_not_reported(tmp_path):
    rows = refund(1, "ch_A", -5, "10 23:00"), refund(2, "ch_A", -5, "11 01:00")
    result = review(write(tmp_path, BALANCE, *rows), "--since", "2026-11-11")
    assert codes(result) == {"txn_2": ["DUPLICATE_REFUND_WINDOW"]}
    assert rows_accounted_for(result) == 2


def test_a_currency_without_a_limit_is_held_as_it_would_be_live(tmp_path):
    path = write(tmp_path, BALANCE, "txn_1,refund,ch_A,-5.00,mxn,2026-11-10 09:00")
    assert codes(review(path)) == {"txn_1": ["CURRENCY_WITHOUT_LIMIT"]}
