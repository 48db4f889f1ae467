"""What a shadow review says first, and that it claims no more than the history shows."""

import pytest

from tests.support.command import payonce
from tests.support.exports import (
    BALANCE,
    SAMPLES,
    report,
    review,
    rule,
    suggested_settings,
    words,
    write,
    write_policy,
)

RATES = {"usd": "1", "eur": "2", "jpy": "0.01"}


def twice(name, first, second=None, currency="usd", kind="refund"):
    source = {"refund": "ch", "payout": "po"}[kind]
    return [
        f"txn_{name}{n},{kind},{source}_{name},-{amount},{currency},2026-11-10 09:0{n}"
        for n, amount in enumerate((first, second or first))
    ]


def test_only_the_same_amount_to_the_same_place_is_called_paid_twice(tmp_path):
    unlikely = *twice("a", 5, 900), *twice("b", 5000, kind="payout")
    text = words(report(tmp_path, write(tmp_path, BALANCE, *unlikely)))
    assert "may have been paid twice" not in text and "2 less likely" in text
    assert "$900.00 refund" in text and "after the $5.00 refund" in text
    assert "$5,000.00 payout" in text and "payee not known" in text

    path = write(tmp_path, BALANCE, *unlikely, *twice("c", 4))
    for text in (words(report(tmp_path, path)), payonce("shadow", path).out):
        assert text.index("$4.00 refund") < text.index("$5,000.00 payout")
    assert "Nov 2026 $4.00 may have been paid twice" in words(report(tmp_path, path))
    assert review(path)["totals"]["likely_duplicates"] == {"usd": 400}


def test_the_headline_hides_no_currency(tmp_path):
    rows = *twice("a", 4), *twice("b", 6, currency="eur"), *twice("c", 9000, currency="gbp")
    text = words(report(tmp_path, write(tmp_path, BALANCE, *rows)))
    assert all(sum in text.partition("may have been")[0] for sum in ("$4.00", "€6.00", "£9,000.00"))
    text = words(report(tmp_path, write(tmp_path, BALANCE, *rows, *twice("d", 7, currency="jpy"))))
    assert "4 outflows in 4 currencies may have been paid twice" in text


def test_duplicates_that_could_not_be_looked_for_are_not_counted_as_none(tmp_path):
    header = "balance_transaction_id,reporting_category,charge_id,gross,currency,created_utc"
    nameless = [row.replace("ch_a", "") for row in twice("a", 5)]
    path = write(tmp_path, header, *nameless)
    top = words(report(tmp_path, path)).partition("This history cannot show them")[0]
    assert "Suspected duplicates Not checked" in top
    for text in (top, review(path)["warnings"][0], payonce("shadow", path).out):
        assert "2 refunds could not be checked for duplicates" in text and "charge_id" in text
    partly = write(tmp_path, header, *nameless, twice("b", 5)[0])
    assert "Suspected duplicates 0 2 outflows not checked" in words(report(tmp_path, partly))


def test_a_comparison_begins_with_the_duplicates_that_the_draft_lets_through(tmp_path):
    draft = write_policy(tmp_path, "draft", disable=["DUPLICATE_REFUND_WINDOW"])
    # The larger one is still over the threshold.
    options = write(tmp_path, BALANCE, *twice("a", 5), *twice("b", 300)), "--compare", draft
    headline = "The draft policy lets 1 suspected duplicate through"
    assert payonce("shadow", *options).out.startswith(headline)
    text = words(report(tmp_path, *options))
    assert f"Nov 2026 {headline}" in text
    assert (
        text.index("would change") < text.index("1 likely: $5.00") < text.index("A duplicate rule")
    )
    assert review(*options)["compare"]["duplicates_allowed"] == ["txn_a1"]
    stricter = report(tmp_path, SAMPLES / "balance_history.csv", "--compare", "approve-everything")
    assert "still stop every suspected duplicate" in words(stricter)


@pytest.mark.parametrize("dollars", [150, 250], ids=["a new threshold", "the same threshold"])
def test_with_rates_currencies_share_one_suggestion_which_holds_what_it_says(tmp_path, dollars):
    each_day = [(dollars, "usd")] * 4 + [(dollars // 2, "eur")] * 3 + [(dollars * 100, "jpy")] * 3
    rows = [
        f"txn_{day}_{n},refund,ch_{day}_{n},-{amount},{currency},2026-11-{day} 0{n}:00"
        for day in (10, 12, 14, 16)
        for n, (amount, currency) in enumerate(each_day)
    ]
    # The default's own threshold in euros is above this, and $250 at the rates is below.
    rows += ["txn_e,refund,ch_e,-200,eur,2026-11-20 09:00", *twice("g", 5, 6, "brl")]
    history, policy = write(tmp_path, BALANCE, *rows), write_policy(tmp_path, rates=RATES)
    page = report(tmp_path, history, "--policy", policy)
    settings = suggested_settings(page)
    caps = settings["limits"]["daily_cap"]
    assert (caps["usd"], caps["brl"], "eur" in caps) == (f"{10 * dollars}.00", "15.00", False)

    def holds(policy):
        judged = review(history, "--policy", policy)["decisions"]
        return sum(each["decision"] == "hold" and each["currency"] in RATES for each in judged)

    adopted = holds(write_policy(tmp_path, "adopted", rates=RATES, **settings))
    assert adopted == (dollars == 150)
    text = words(page).replace("holds against", "hold against")
    assert f"for {adopted} hold against {holds(policy)} now. These currencies share" in text


def test_nobody_is_sent_for_an_export_that_would_not_help(tmp_path):
    facts = ["charge.has_transfer", "prior.in_flight", "customer.under_review", "payee.new"]
    busy = {">": [{"var": "customer.count_30d"}, 1]}
    rules = [rule(f"R{n}", {"and": [busy, {"var": fact}]}) for n, fact in enumerate(facts)]
    result = review(
        SAMPLES / "balance_history.csv", "--policy", write_policy(tmp_path, rules=rules)
    )
    why = {each["code"]: each["reason"] for each in result["not_evaluated"]}
    assert why["R0"] == "The history does not show it."
    assert why["R1"] == why["R2"] == why["CUSTOMER_UNDER_REVIEW"] == why["ALREADY_REJECTED"]
    assert "add the payments export" in why["R3"]


def test_finding_nothing_in_no_rows_or_unreadable_ones_is_no_all_clear(tmp_path):
    assert "has a header and no rows" in payonce("shadow", write(tmp_path, BALANCE, "")).out
    path = write(tmp_path, BALANCE, *twice("a", 5, "n/a"))
    page = report(tmp_path, path)
    assert "None was found, but some rows could not be used" in page
    assert '<code class="quoted">-n/a</code> is not an amount' in page and "`" not in page


def test_a_facing_amount_with_no_column_for_its_currency_is_passed_over(tmp_path):
    rows = [f"{row},-4.00" for row in twice("a", 5)]
    result = review(write(tmp_path, f"{BALANCE},Customer Facing Amount", *rows))
    assert result["totals"]["likely_duplicates"] == {"usd": 500}


def test_an_automatic_payout_is_known_however_its_description_is_spaced(tmp_path):
    payout = "txn_1,payout,po_1,-9,usd,2026-11-10 09:00,STRIPE\u00a0PAYOUT"
    result = review(write(tmp_path, f"{BALANCE},Description", payout))
    assert result["totals"]["automatic_payouts"] == {"usd": 900}
