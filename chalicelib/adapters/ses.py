"""Mail through SES, as text and HTML."""

import time
from contextlib import suppress
from email.message import EmailMessage
from typing import TYPE_CHECKING

from botocore.exceptions import ClientError

from chalicelib.adapters.aws import Aws, calling, error_code
from chalicelib.gate.core.ports import Mail, UnavailableError

if TYPE_CHECKING:
    from mypy_boto3_sesv2 import SESV2Client

_LONGEST_LINE = 998
# SES answers only one such question a second.
_TRUSTED_SECONDS = 300


class SesMailer:
    def __init__(self, aws: Aws) -> None:
        self._aws = aws
        self._checked_at: dict[str, float] = {}

    def send(self, mail: Mail) -> None:
        # Every cold start builds this adapter, and few send mail.
        from email.policy import SMTP

        self._check_reachable(mail.to)
        message = EmailMessage(policy=SMTP.clone(cte_type="7bit"))
        message["From"] = mail.sender
        message["To"] = mail.to
        message["Subject"] = mail.subject
        # Keeps out-of-office replies, which would quote the link, from being sent.
        message["Auto-Submitted"] = "auto-generated"
        message.set_content(mail.text)
        message.add_alternative(mail.html, subtype="html")
        # Folding would move a whole subject to the next line, and some readers then show a space.
        width = _LONGEST_LINE if mail.subject.isascii() else SMTP.max_line_length
        raw = message.as_bytes(policy=message.policy.clone(max_line_length=width))
        with calling("SES"):
            client: SESV2Client = self._aws.client("sesv2")
            client.send_email(
                FromEmailAddress=mail.sender,
                Destination={"ToAddresses": [mail.to]},
                Content={"Raw": {"Data": raw}},
            )

    def is_suppressed(self, address: str) -> bool:
        """After a bounce or a complaint, SES accepts mail for an address and never sends it."""
        with calling("SES"):
            try:
                self._aws.client("sesv2").get_suppressed_destination(EmailAddress=address)
            except ClientError as error:
                if error_code(error) != "NotFoundException":
                    raise
                return False
        return True

    def _check_reachable(self, address: str) -> None:
        """If SES will not say, the mail goes. No emulator keeps such a list."""
        if self._aws.endpoint or time.time() < self._checked_at.get(address, 0) + _TRUSTED_SECONDS:
            return
        suppressed = False
        with suppress(UnavailableError):
            suppressed = self.is_suppressed(address)
        if suppressed:
            raise UnavailableError("The address is on SES's suppression list. Run: payonce doctor")
        self._checked_at[address] = time.time()
