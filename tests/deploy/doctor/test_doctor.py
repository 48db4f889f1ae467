"""A healthy deployment, and then each thing that can be wrong with one."""

import json
import re
from dataclasses import replace

import pytest
from botocore.stub import Stubber
from werkzeug import Request, Response

from chalicelib.deploy.doctor import dkim
from chalicelib.deploy.doctor.stripe_checks import events_of
from chalicelib.domain.actions.base import ACTIONS
from chalicelib.gate.core import records
from chalicelib.gate.core.outbox_records import WebhookHealth
from chalicelib.gate.core.records import HEARTBEAT
from chalicelib.gate.core.urls import STRIPE_WEBHOOK_PATH
from chalicelib.gate.inbound.stripe_events import EVENT_PREFIXES
from chalicelib.gate.operate import admin
from chalicelib.gate.operate.heartbeat import record_heartbeat
from chalicelib.gate.operate.sweep import sweep
from chalicelib.sandbox.dev import Options, Sandbox
from chalicelib.sandbox.loopback import Server
from chalicelib.web.app import WebApp
from tests.deploy.account import url_of
from tests.support.command import payonce
from tests.support.world import OPERATOR, shared_aws

EVENTS = events_of(ACTIONS.values())


class Patient:
    """A stage that is set up and deployed, with a Stripe that answers lists as it is told."""

    def __init__(self, account):
        self.account, self.gate_server = account, Server()
        self.stripe_server = Server().serve(Request.application(self._stripe), threads=1)
        self.refused, self.stripe_methods = {}, set()
        url = self.gate_server.url
        self.endpoint = {
            "url": url + STRIPE_WEBHOOK_PATH,
            "status": "enabled",
            "enabled_events": EVENTS,
        }

        self.api = account.deploy_api()
        self.dkim = {"Status": "SUCCESS", "SigningEnabled": True}
        self.concurrency, self.denied, self.suppressed = 1000, set(), False
        self.quota = {"Max24HourSend": 200.0, "SentLast24Hours": 0.0}
        made = account.set_up("--public-url", url, PAYONCE_WEBHOOK_SECRET="whsec_one")
        self.gate = account.gate
        self.gate_server.serve(WebApp(self.gate), threads=1)
        queue = made["topic"].replace(":sns:", ":sqs:")
        self.subscription = account.client("sns").subscribe(
            TopicArn=f"{made['topic']}_alarms", Protocol="sqs", Endpoint=queue
        )["SubscriptionArn"]
        account.payonce("reviewer", "add", f"reviewer@{account.label}.test")
        account.payonce("agent", "add", "billing")
        sweep(self.gate)
        record_heartbeat(self.gate)

    def _stripe(self, http):
        self.stripe_methods.add(http.method)
        resource = http.path.removeprefix("/v1/")
        if status := self.refused.get(resource):
            return Response(json.dumps({"error": {"message": "No."}}), status)
        data = [self.endpoint] if resource == "webhook_endpoints" else []
        return Response(json.dumps({"object": "list", "data": data}))

    def amend(self, http_response, parsed, model, **_):
        """ministack finishes no DKIM, has fixed limits, and denies and suppresses nothing."""
        if model.name in self.denied:
            http_response.status_code = 403
            parsed["Error"] = {"Code": "AccessDeniedException"}
        elif model.name == "GetSuppressedDestination":
            http_response.status_code = 200 if self.suppressed else 404
            parsed["Error"] = {"Code": "NotFoundException"}
        elif "SendQuota" in parsed:
            parsed["SendQuota"] = self.quota
        elif "DkimAttributes" in parsed:
            parsed["DkimAttributes"] = self.dkim
        elif "AccountLimit" in parsed:
            parsed["AccountLimit"]["ConcurrentExecutions"] = self.concurrency

    def doctor(self, *arguments):
        return self.account.payonce("doctor", *arguments, PAYONCE_STRIPE_URL=self.stripe_server.url)

    def change(self, ref, **changes):
        self.gate.transact(lambda tx: tx.put(ref, replace(tx.get(ref), **changes)))

    def write_policy(self, **settings):
        text = json.dumps({"version": 1, "extends": "default", **settings})
        (self.account.project / "policies" / "team.json").write_text(text)

    def faults(self):
        """What is not ok, as lines; the exit code is checked against it."""
        ran = self.doctor("--json")
        found = [check for check in ran.json["checks"] if check["status"] != "ok"]
        assert ran.code == any(check["status"] == "failed" for check in found) != ran.json["ok"]
        assert all(check["fix"] for check in found if check["status"] != "skipped")
        return [f"{c['check']} {c['status']}: {c['message']} {c['fix']}" for c in found]

    def expect(self, *patterns):
        faults = self.faults()
        assert len(faults) == len(patterns), faults
        assert all(map(re.match, patterns, faults)), faults


@pytest.fixture
def patient(account):
    made = Patient(account)
    emitters = [account.client(service).meta.events for service in ("sesv2", "lambda")]
    for events in emitters:
        events.register("after-call", made.amend)
    yield made
    for events in emitters:
        events.unregister("after-call", made.amend)
    made.gate_server.close()
    made.stripe_server.close()


def test_a_healthy_deployment_passes_and_is_left_as_it_was(patient):
    def items():
        return patient.account.client("dynamodb").scan(TableName=patient.account.name)["Items"]

    before = items()

    ran = patient.doctor()

    assert ran.code == 0 and ran.out.endswith("0 failures, 0 warnings.\n"), ran.out
    assert "in test mode" in ran.out
    assert not [secret for secret in patient.account.secret().values() if secret in ran.out]
    assert (items(), patient.stripe_methods) == (before, {"GET"})


def test_before_setup_it_says_so_once(account):
    ran = account.payonce("doctor", "--json")

    [finding] = ran.json["checks"]
    assert ran.code == 1 and "payonce setup" in finding["message"]


def test_when_aws_cannot_be_reached_it_says_so_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    ran = payonce("doctor")

    assert ran.code == 1 and ran.out.count("could not be reached") == 1


def test_a_sandbox_is_not_blamed_for_what_only_aws_has(sandbox_in_process, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Sandbox(Options()) as sandbox:
        ran = payonce("doctor", "--json", **sandbox.environment)

    statuses = {check["check"]: check["status"] for check in ran.json["checks"]}
    assert (ran.code, statuses["public_url"], statuses["alarms"]) == (0, "ok", "skipped")


def test_between_setup_and_deploy_it_says_what_is_left(account):
    account.set_up()

    checks = account.payonce("doctor", "--json").json["checks"]

    fixes = {check["check"]: check["fix"] for check in checks if check["status"] == "failed"}
    assert set(fixes) == {"stripe_key", "reviewers", "public_url", "sweeper"}
    assert fixes["public_url"].startswith(f"chalice deploy --stage {account.label}")


def test_safeguards_that_were_turned_off_are_found_and_setup_mends_them(patient):
    dynamodb, name = patient.account.client("dynamodb"), patient.account.name
    dynamodb.update_table(TableName=name, DeletionProtectionEnabled=False)
    dynamodb.update_continuous_backups(
        TableName=name, PointInTimeRecoverySpecification={"PointInTimeRecoveryEnabled": False}
    )
    patient.expect("table failed: .* point-in-time recovery and deletion protection. payonce setup")

    patient.account.payonce("setup")

    patient.expect()


def test_a_table_that_was_restored_from_before_the_index_is_given_it(patient):
    dynamodb, name = patient.account.client("dynamodb"), patient.account.name
    for index in ("gate", "summary"):
        without = [{"Delete": {"IndexName": index}}]
        dynamodb.update_table(TableName=name, GlobalSecondaryIndexUpdates=without)
    patient.expect("table failed: .* lacks the index gate and the index summary. payonce setup")

    patient.account.payonce("setup")

    patient.expect()


def test_the_secret(patient):
    patient.account.change_secret(signing_key="ab" * 32, stripe_key="pk_test_1", webhook_secret="")
    patient.expect(
        "secrets failed: .* not the key that signed the log.* on purpose, keep it",
        "stripe_key failed: .* --replace stripe-key",
        f"webhook failed: No signing secret.*{STRIPE_WEBHOOK_PATH}",
    )

    patient.account.change_secret(link_secret="")
    patient.expect("secrets failed: .* link_secret")


def test_the_stripe_key(patient):
    patient.refused = {"charges": 401}
    patient.expect("stripe_key failed: Stripe refuses the test key")

    patient.account.change_secret(stripe_key="sk_test_1")
    patient.refused = {"disputes": 403, "payouts": 403, "account": 403, "webhook_endpoints": 403}
    patient.expect(
        "stripe_key failed: The test key may not read disputes",
        "stripe_key warning: .* payouts",
        "stripe_key warning: .* cannot name a payee",
        "stripe_key warning: .* can do anything",
        "webhook skipped",
    )


def test_the_webhook_at_stripe(patient):
    assert all(event.startswith(EVENT_PREFIXES) for event in EVENTS)
    patient.endpoint["enabled_events"] = [event for event in EVENTS if event != "refund.failed"]
    patient.expect("webhook warning: Stripe does not send refund.failed")

    patient.endpoint["status"] = "disabled"
    patient.expect("webhook failed: Stripe has no enabled endpoint")


def test_the_sender_and_the_ses_sandbox(patient):
    ses, account = patient.account.client("sesv2"), patient.account
    details = {"MailType": "TRANSACTIONAL", "WebsiteURL": "https://example.com"}
    ses.put_account_details(**details, ProductionAccessEnabled=False)
    try:
        patient.change(records.SETTINGS, sender="new@unverified.example")
        unheard = f"ses_sandbox failed: .*reviewer@{account.label}.test"
        patient.expect("sender failed", "dkim warning", unheard)

        patient.change(records.SETTINGS, sender=account.sender)
        ses.create_email_identity(EmailIdentity=f"{account.label}.test")
        patient.expect("ses_sandbox warning")
    finally:
        ses.put_account_details(**details, ProductionAccessEnabled=True)


def test_a_new_account_is_warned_of_unsigned_mail_and_of_ten_lambdas(patient):
    patient.dkim, patient.concurrency = {"Status": "NOT_STARTED", "SigningEnabled": False}, 10

    patient.expect(
        f"dkim warning: .*create-email-identity --email-identity {patient.account.label}.example",
        "concurrency warning: .* only 10 Lambdas .*L-B99A9384.* keep reserved_concurrency out",
    )


def test_what_the_operator_may_not_read_of_the_account_is_skipped(patient):
    patient.denied = {"GetEmailIdentity", "GetAccount", "GetAccountSettings"}

    checks = ("sender", "dkim", "ses_sandbox", "concurrency")
    patient.expect(*(f"{check} skipped: .*AccessDeniedException" for check in checks))


ADDRESS_ALONE = {"Status": "NOT_STARTED", "SigningEnabled": False}
SIGNED = {"Status": "SUCCESS", "SigningEnabled": True}
TURNED_OFF = {"Status": "SUCCESS", "SigningEnabled": False}
PENDING = {"Status": "PENDING", "SigningEnabled": True, "Tokens": ["t1", "t2"]}
IN_A_ZONE = PENDING | {"SigningHostedZone": "zone.example"}


@pytest.mark.parametrize(
    ("address", "subdomain", "domain", "fix"),
    [
        (None, SIGNED, None, None),
        (ADDRESS_ALONE, None, SIGNED, None),
        (ADDRESS_ALONE, None, None, "create-email-identity --email-identity pay.example.com"),
        (TURNED_OFF, None, SIGNED, "--email-identity gate@pay.example.com --signing-enabled"),
        (None, TURNED_OFF, SIGNED, "--email-identity pay.example.com --signing-enabled"),
        (ADDRESS_ALONE, None, IN_A_ZONE, "t2._domainkey.example.com CNAME t2.zone.example"),
        (ADDRESS_ALONE, None, PENDING, "the SES console shows for example.com"),
        (None, None, ADDRESS_ALONE, "example.com --signing-attributes-origin AWS_SES"),
        (None, None, IN_A_ZONE | {"Status": "FAILED"}, "--signing-attributes-origin AWS_SES"),
        (None, None, PENDING | {"SigningAttributesOrigin": "EXTERNAL"}, "TXT record"),
    ],
)
def test_each_state_of_dkim_has_its_own_fix(moto, address, subdomain, domain, fix):
    aws = shared_aws(moto)
    states = {"gate@pay.example.com": address, "pay.example.com": subdomain, "example.com": domain}
    # A Stubber refuses a reply that botocore's model of SES does not allow.
    with Stubber(aws.client("sesv2")) as ses:
        for name, state in states.items():
            if state:
                reply = {"DkimAttributes": state}
                ses.add_response("get_email_identity", reply, {"EmailIdentity": name})
            else:
                ses.add_client_error("get_email_identity", "NotFoundException")

        finding = dkim.examine(aws, "gate@pay.example.com")

    assert finding.level == ("warning" if fix else "ok")
    assert fix is None or fix in finding.fix


def test_policies_and_the_reviewers_that_they_need(patient):
    rule = {"code": "LARGE", "outcome": "hold", "when": {">": [{"var": "amount"}, 1]}}
    patient.write_policy(rules=[rule | {"approvals": 2}])
    assert "not deployed" in patient.account.payonce("agent", "set", "billing", "--policy=team").out
    patient.expect(
        "reviewers failed: .* LARGE in the policy team. It needs 2 approvals, and only 1",
        "policies failed: .* differs from what is here: team",
        "policies failed: billing is under team",
    )

    patient.write_policy(rules=[rule | {"escalate": {"after": "4h", "to": ["@finance"]}}])
    patient.expect(
        "reviewers warning: Nobody who decides is in @finance",
        "policies failed: .* differs from what is here: team",
        "policies failed: billing is under team",
    )

    patient.write_policy(extnds="default")
    patient.expect("reviewers skipped", "policies failed: .*team.json: extnds")


def test_an_edit_to_a_deployed_policy_is_found(patient):
    path = patient.account.project / "policies" / "default.json"
    path.write_text(path.read_text().replace('"usd": "250.00"', '"usd": "251.00"'))

    patient.expect("policies failed: .* differs from what is here: .*default")


def test_the_public_url_and_the_api_behind_it(patient):
    account = patient.account
    patient.change(records.SETTINGS, public_url=patient.stripe_server.url)
    patient.endpoint["url"] = patient.stripe_server.url + STRIPE_WEBHOOK_PATH
    account.set_gateway_response(patient.api, "INTEGRATION_TIMEOUT", {"message": "Timed out"})
    account.client("apigateway").delete_gateway_response(
        restApiId=patient.api, responseType="DEFAULT_4XX"
    )
    patient.expect(
        "public_url failed: .* not as a gate does",
        "gateway_responses failed: .*DEFAULT_4XX, INTEGRATION_TIMEOUT",
    )

    api = account.deploy_api()
    patient.change(records.SETTINGS, public_url=url_of(api))
    patient.endpoint["url"] = url_of(api) + STRIPE_WEBHOOK_PATH
    account.deployed_file.unlink()
    patient.expect("public_url warning: This folder has no record", "public_url skipped")

    account.client("apigateway").delete_rest_api(restApiId=api)
    patient.expect("public_url failed: .* is gone", "gateway_responses skipped")


def test_the_sweeper_a_freeze_and_the_alarms(patient):
    patient.change(HEARTBEAT, stuck_requests=2)
    admin.set_freeze(patient.gate, True, OPERATOR)
    patient.account.client("sns").unsubscribe(SubscriptionArn=patient.subscription)
    patient.account.client("cloudwatch").set_alarm_state(
        AlarmName=f"{patient.account.name}_Errors", StateValue="ALARM", StateReason="A test."
    )
    rest = ("freeze warning", "alarms warning: .*_Errors is in alarm", "alarms warning: Nobody")
    patient.expect("sweeper failed: 2 requests without an outcome", *rest)

    patient.change(HEARTBEAT, at=patient.gate.now() - 3600)
    patient.expect("sweeper failed: It last ran 1 hour ago", *rest)


def test_a_worker_that_cannot_be_woken_or_is_not_yet_deployed(patient):
    record_heartbeat(patient.gate, "Lambda answered AccessDeniedException.")
    patient.expect("worker warning: .*AccessDeniedException.*the statement Worker")

    patient.change(HEARTBEAT, wake_problem=None)
    patient.expect("worker warning: What is deployed has no worker.*chalice deploy")


def test_an_agents_webhook_that_fails(patient):
    agent = admin.set_agent(patient.gate, "billing", OPERATOR, webhook="https://agent.example/a")
    health = WebhookHealth(agent.webhook.id, "answered 500", patient.gate.now())
    patient.change(records.endpoint("billing"), health=health)

    patient.expect("agent_webhooks warning: billing: The webhook at agent.example answered 500")


def test_billings_events_are_wanted_once_an_agent_has_its_actions(patient):
    patient.endpoint["enabled_events"] = [event for event in EVENTS if event != "invoice.voided"]
    patient.expect()

    patient.account.payonce("agent", "add", "support", "--policy", "billing")
    patient.expect("webhook warning: Stripe does not send invoice.voided")


def test_mail_that_ses_would_accept_or_count_and_not_send(patient):
    patient.quota["SentLast24Hours"] = 160.0
    patient.expect("ses_sandbox warning: SES has sent 160 of the 200")

    patient.quota["SentLast24Hours"], patient.suppressed = 200.0, True
    patient.expect(
        "ses_sandbox failed: .* No more can go",
        "suppressed failed: .* delete-suppressed-destination --email-address reviewer@",
    )
