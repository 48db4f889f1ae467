"""The runbook in docs/incidents.md, with a copy of the table's rows for AWS's restore."""

import json
from datetime import UTC, datetime

import pytest

from chalicelib.adapters.dynamodb import table_definition
from chalicelib.domain.text import DAY, MINUTE
from chalicelib.gate.core import records
from chalicelib.gate.core.pending_work import chunks
from chalicelib.sandbox.stripe.api import Answer, Fault
from tests.support import billing
from tests.support.actions import ACTIONS, by_form, by_json, made
from tests.support.command import payonce
from tests.support.world import codes, request_in


@pytest.fixture
def world(world):
    """The command keeps real time, so the story takes place in the last few days."""
    world.clock.advance(int(datetime.now(UTC).timestamp()) - 5 * DAY - world.gate.now())
    world.use_policy(disable=["NEW_PAYEE"], calls={"POST /v1/customers": "hold"})
    return world


class Backup:
    def __init__(self, world):
        world.sweep(after=MINUTE)
        self.world, self.db = world, world.aws.client("dynamodb")
        self.rows = self._scan(world.name)
        self.time = datetime.fromtimestamp(world.gate.now(), UTC).isoformat()
        self.table = f"{world.name}-restored"
        world.clock.advance(MINUTE)

    def restore(self):
        self._fill(self.table, self.rows)

    def catch_up(self, *options):
        options = ("--since", self.time, "--table", self.table, *options)
        return payonce("restore", *options, world=self.world)

    def go_live(self):
        rows = self._scan(self.table)
        for table in (self.table, self.world.name):
            self.db.delete_table(TableName=table)
        self._fill(self.world.name, rows)

    def runbook(self, *, old_table=False):
        """Without `old_table`, it has been deleted, and only Stripe can tell of the gap."""
        payonce("freeze", world=self.world)
        self.restore()
        if not old_table:
            self.db.delete_table(TableName=self.world.name)
        ran = self.catch_up("--json")
        if not old_table:
            self._fill(self.world.name, [])
        self.go_live()
        assert payonce("unfreeze", world=self.world).code == 0
        return ran

    def _scan(self, table):
        pages = self.db.get_paginator("scan").paginate(TableName=table)
        return [item for page in pages for item in page["Items"]]

    def _fill(self, table, rows):
        self.db.create_table(**table_definition(table))
        for some in chunks(rows, 25):
            puts = [{"PutRequest": {"Item": row}} for row in some]
            self.db.batch_write_item(RequestItems={table: puts})


def hold_one_of_each(world):
    held = [world.held(charge=world.new_charge())]
    return held + [by_json(world, action, amount=30000).json["id"] for action in ACTIONS]


def test_holds_that_were_paid_in_the_gap_are_not_paid_again(world):
    held, untouched = hold_one_of_each(world), world.held(charge=world.new_charge())
    pages = [world.page(name) for name in held]
    backup = Backup(world)
    for page in pages:
        world.click(page, "approve")
    world.clock.advance(2 * DAY)

    ran = backup.runbook()
    for page in pages:
        world.click(page, "approve")
    world.sweep(after=MINUTE, times=2)

    assert ran.json["carried_over"] is None and sorted(
        r["id"] for r in ran.json["settled"]
    ) == sorted(held)
    assert len(world.stripe.writes) == 5
    assert {world.status(name) for name in held} == {"executed"}
    assert world.status(untouched) == "held"
    assert world.gate.read(records.usage("billing-agent")).open_holds == 1


def test_forgotten_requests_are_recorded_so_that_retries_are_held_and_reconcile_has_them(world):
    backup = Backup(world)
    world.refund(100, key="refund")
    for action in ACTIONS:
        by_form(world, action, key=action)
    world.clock.advance(2 * DAY)

    backup.runbook()
    retries = [world.refund(100, key="refund"), *(by_form(world, a, key=a) for a in ACTIONS)]

    assert all(codes(reply)[0].startswith("DUPLICATE") for reply in retries)
    assert len(world.stripe.writes) == 5
    days = ("--from", backup.time[:10], "--to", f"{datetime.now(UTC):%F}")
    lines = payonce("reconcile", *days, "--json", world=world).json["lines"]
    assert sorted((line["action"], line["finding"]) for line in lines) == sorted(
        (action, "matched") for action in ("refund", *ACTIONS)
    )


def test_a_send_that_was_waiting_is_settled_before_the_sweeper_can_repeat_it(world):
    world.stripe.faults.extend([Fault.RATE_LIMIT] * 8)
    waiting = by_json(world, "transfer").json["id"]
    backup = Backup(world)
    world.sweep(after=MINUTE)

    backup.runbook()

    assert world.status(waiting) == "executed" and len(made(world, "transfer")) == 1


def test_what_stripe_cannot_speak_for_goes_to_a_person(world):
    call = request_in(world.call("POST", "/v1/customers", data={"name": "A"}))["id"]
    decision = world.held(execute=False)
    payout = by_json(world, "payout", amount=30000).json["id"]
    page, backup = world.page(call), Backup(world)
    world.click(page, "approve")
    world.clock.advance(2 * DAY)
    world.stripe.refuse_key(403, "GET /v1/payouts")

    ran = backup.runbook()
    world.click(page, "approve")
    world.clock.advance(3 * DAY)
    world.sweep(after=MINUTE, times=2)

    assert (ran.code, ran.json["unlisted"]) == (1, ["payout"])
    assert sorted(r["id"] for r in ran.json["in_doubt"]) == sorted([call, decision, payout])
    assert len(world.books.all("customer", name="A")) == 1
    assert sum("table was restored" in mail.text for mail in world.mail) == 3
    assert payonce("requests", "resolve", call, "executed", world=world).code == 0


def test_it_will_not_run_while_the_old_table_is_paying(world):
    backup = Backup(world)
    backup.restore()

    ran = backup.catch_up()

    assert ran.code == 2 and "payonce freeze" in ran.err


def test_if_it_is_cut_short_the_freeze_stays_until_it_is_run_again(world):
    backup = Backup(world)
    world.books.refund(world.charge, metadata={"payonce_request": world.gate.new_id("gr")})
    payonce("freeze", world=world)
    backup.restore()
    answer, world.standin.answer = world.standin.answer, lambda call: Answer(401, '{"error": {}}')
    assert backup.catch_up().code == 1
    backup.go_live()
    world.standin.answer = answer

    assert "payonce restore" in payonce("unfreeze", world=world).err
    first, again = (payonce("restore", "--since", backup.time, world=world) for _ in range(2))
    assert "Settled 1 request " in first.out and "Settled 0 requests" in again.out
    assert payonce("unfreeze", world=world).code == 0


@pytest.mark.parametrize("since", ["2026-11-30T14:05:00", "yesterday", "2999-01-01T00:00:00Z"])
def test_a_time_that_could_be_misread_is_refused(world, since):
    assert payonce("restore", "--since", since, world=world).code == 2
    assert world.gate.read(records.FREEZE) is None


def test_verify_passes_the_new_log_except_against_a_checkpoint_from_the_gap(world, tmp_path):
    def checkpoint():
        return json.dumps(world.gate.read(records.LOG_HEAD).as_json())

    backup, before = Backup(world), checkpoint()
    world.refund()
    world.sweep(after=MINUTE)
    in_the_gap, log = checkpoint(), tmp_path / "log.jsonl"
    backup.runbook()
    payonce("receipts", "export", "--output", log, world=world)

    assert '"gate.restored"' in log.read_text()
    assert payonce("receipts", "verify", log, "--checkpoint", before).code == 0
    assert (
        "The log was rewritten"
        in payonce("receipts", "verify", log, "--checkpoint", in_the_gap).out
    )


@pytest.mark.parametrize("faults", [[Fault.RATE_LIMIT] * 8, [Fault.LOSE] * 2])
def test_a_send_that_a_person_settled_in_the_gap_is_not_sent_after_it(world, faults):
    world.stripe.faults.extend(faults)
    stuck = world.submit().json["id"]
    backup = Backup(world)
    payonce("requests", "resolve", stuck, "failed", world=world)
    world.refund()

    ran = backup.runbook()
    world.sweep(after=10 * MINUTE, times=3)

    assert [request["id"] for request in ran.json["in_doubt"]] == [stuck]
    assert world.refunded() == 24000


def test_a_retry_that_was_held_in_the_gap_is_still_a_duplicate(world):
    world.refund()
    backup = Backup(world)
    world.refund(key="retry")
    world.clock.advance(2 * DAY)

    backup.runbook()

    assert codes(world.refund(key="retry")) == ["DUPLICATE_REFUND_WINDOW", "CUSTOMER_VELOCITY"]


def test_a_forgotten_refund_is_in_its_customers_history(world):
    backup = Backup(world)
    world.refund(5000)

    backup.runbook()

    assert codes(by_json(world, "credit")) == ["DUPLICATE_CUSTOMER_AMOUNT"]


@pytest.mark.parametrize("arrange", [billing.note, billing.item, billing.reversal, billing.fee])
def test_a_forgotten_billing_action_is_not_done_again(world, arrange):
    billing.use_billing(world)
    ask, backup = arrange(world.books, world.customer), Backup(world)
    ask.by_json(world, key="k")

    assert backup.runbook().json["in_doubt"] == []
    world.clock.advance(3 * DAY)

    assert (ask.by_json(world, key="k").json["status"], len(world.stripe.writes)) == ("held", 1)


def test_a_forgotten_refund_is_found_on_a_connected_account(world):
    billing.use_billing(world, accounts=["*"])
    seller = world.books.connect(billing.SELLER)
    refund = {"charge": seller.add_charge(60000)["id"], "account": billing.SELLER, "key": "k"}
    world.submit(**refund | {"amount": 100, "key": "earlier"})
    world.clock.advance(2 * DAY)
    backup = Backup(world)
    world.submit(**refund)

    (found,) = json.loads(backup.runbook().out)["settled"]

    assert (found["account"], world.submit(**refund).json["status"]) == (billing.SELLER, "held")


@pytest.mark.parametrize("way", ["refund_amount", "credit_amount"])
def test_a_forgotten_note_that_stripe_would_no_longer_preview_is_learnt(world, way):
    billing.use_billing(world)
    invoice = world.books.add_invoice(world.customer, 5000)["id"]
    ask, backup = billing.note(world.books, world.customer, way=way, invoice=invoice), Backup(world)
    ask.by_json(world)

    (found,) = json.loads(backup.runbook().out)["settled"]

    assert (found["status"], found["amount"]) == ("executed", 5000)
    assert codes(world.submit(amount=5000)) == ["DUPLICATE_CUSTOMER_AMOUNT"]
    assert len(world.stripe.writes) == 1


@pytest.mark.parametrize("live", [False, True])
def test_a_time_that_is_an_hour_late_forgets_nothing(world, live):
    backup = Backup(world)
    world.approve(by_json(world, "payout", amount=200000).json["id"])
    late = datetime.fromtimestamp(world.gate.now() + 3600, UTC).isoformat()
    world.clock.advance(30 * MINUTE)
    backup.restore()
    backup.db.delete_table(TableName=world.name)
    backup._fill(world.name, backup.rows if live else [])
    world.submit(amount=100) if live else payonce("freeze", world=world)

    table = () if live else ("--table", backup.table)
    ran = payonce("restore", "--since", late, "--json", *table, world=world)

    assert [request["amount"] for request in ran.json["settled"]] == [200000]


def test_what_only_the_old_table_knew_is_carried_over(world):
    billing.use_billing(world)
    earlier, coupon = world.held(), billing.coupon(world.books, world.books.add_customer()["id"])
    revoked, rotated = (world.add_agent(name) for name in ("revoked", "rotated"))
    world.add_reviewer("leaver@example.com")
    backup, other = Backup(world), world.new_charge()
    world.reject(earlier)
    world.reject(world.held(charge=other))
    waiting = world.held(charge=world.new_charge())
    coupon.by_json(world, key="coupon")
    payonce("agent", "revoke", "revoked", world=world)
    new_key = payonce("agent", "rotate", "rotated", "--json", world=world).json["key"]
    payonce("reviewer", "remove", "leaver@example.com", world=world)
    world.clock.advance(2 * DAY)

    ran = backup.runbook(old_table=True)

    assert (ran.code, ran.json["lost"], world.status(earlier)) == (0, [], "rejected")
    assert "REJECTED_BEFORE" in codes(world.submit(charge=other, amount=24000))
    assert coupon.by_json(world, key="coupon").json["status"] == "held"
    assert len(world.stripe.writes) == 1
    statuses = [
        world.call("GET", "/v1/charges", as_agent=key).status_code
        for key in (revoked, rotated, new_key)
    ]
    assert statuses == [401, 401, 200]
    assert "leaver" not in payonce("reviewer", "list", world=world).out
    world.approve(waiting)
    assert world.status(waiting) == "executed"


def test_carrying_over_twice_changes_nothing_and_repeats_an_erasure(world):
    named = world.submit(note="For Ana Example.").json["id"]
    backup = Backup(world)
    world.stripe.faults.append(Fault.DROP)
    lost_reply = world.submit(charge=world.new_charge()).json["id"]
    payonce("erase", "--customer", world.customer, "--yes", world=world)
    payonce("freeze", world=world)
    backup.restore()

    first, second = (
        payonce("restore", "--table", backup.table, "--json", world=world) for _ in range(2)
    )
    backup.go_live()

    assert (first.json["carried_over"], second.json["carried_over"]) == ([lost_reply], [])
    assert (world.status(lost_reply), world.request(named)["note"]) == ("executed", None)
    assert payonce("receipts", "export", "--output", world.directory / "log", world=world).code == 0
    assert payonce("receipts", "verify", world.directory / "log").code == 0
